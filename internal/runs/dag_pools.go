package runs

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/store"
)

// mirrorRefresh bounds how long a pool or a binding that was deleted in Airflow stays away.
const mirrorRefresh = 5 * time.Minute

// A poolMirror keeps in Airflow the pool of each workflow that names a DAG, and the binding of that DAG to it.
type poolMirror struct {
	*Follower
	mirrored  map[string]binding // by DAG
	refreshed time.Time
}

type binding struct {
	pool  string
	slots int
}

func (m *poolMirror) once(ctx context.Context) error {
	if m.mirrored == nil {
		m.mirrored = map[string]binding{}
	}
	refresh := time.Since(m.refreshed) > mirrorRefresh
	if refresh {
		m.refreshed = time.Now()
	}
	naming := m.Catalog.DAGWorkflows()
	var failure error
	for dag, workflows := range naming {
		// A DAG's tasks can be in only one pool, so the oldest workflow has the say.
		want := binding{airflowPool(workflows[0].Pool), m.Catalog.Slots(workflows[0].Pool)}
		if m.mirrored[dag] == want && !refresh {
			continue
		}
		// The pool comes first: tasks bound to a missing one wait without a word.
		err := m.client.PutPool(ctx, want.pool, want.slots)
		if err == nil {
			err = m.client.Bind(ctx, dag, want.pool)
		}
		if m.mirrored[dag] = want; err != nil {
			m.mirrored[dag], failure = binding{}, err
		}
	}
	for dag := range m.mirrored {
		if naming[dag] == nil {
			if err := m.client.Unbind(ctx, dag); err != nil {
				return errors.Join(failure, err)
			}
			delete(m.mirrored, dag)
		}
	}
	return failure
}

// airflowPool is a pool's name in Airflow, where it is part of a path and has at most 256 characters.
func airflowPool(name string) string {
	if len(name) > 256 {
		return "pollen." + IDOf(store.KeyOf(name))
	}
	return strings.Replace(name, "/", ".", 1)
}
