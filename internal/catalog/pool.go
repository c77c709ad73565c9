package catalog

import (
	"github.com/pollen-flow/pollen/internal/access"
	"github.com/pollen-flow/pollen/internal/diag"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// DefaultSlots is the size of a workflow's own pool.
const DefaultSlots = 16

// A Pool bounds how many runs of the workflows that name it are running.
type Pool struct{ Slots int }

func (in *compiler) pool() *Pool {
	in.keys("name", "slots")
	in.name("name", anyName)
	return &Pool{Slots: in.Int(in.require(in.root, "slots", "a pool"), "slots", 0)}
}

// Slots is the size of a pool.
func (c *Catalog) Slots(pool string) int {
	if shared := specOf[*Pool](c.Get(KindPool, access.Admin, pool)); shared != nil {
		return shared.Slots
	}
	return DefaultSlots
}

// OwnPools describes, as if they were definitions, the pools of the workflows that name none.
func (c *Catalog) OwnPools() (pools []*Entry) {
	for _, entry := range c.List(KindWorkflow, "") {
		if w := specOf[*Workflow](entry); w != nil && w.poolAt == (diag.Position{}) {
			pools = append(pools, &Entry{Spec: &Pool{DefaultSlots}, Definition: &store.Definition{
				Name: store.Name{Kind: KindPool, Owner: w.Owner, Name: w.Pool}, Revision: w.Revision,
				Source: value.Marshal(value.ObjectOf("slots", DefaultSlots)),
			}})
		}
	}
	return pools
}
