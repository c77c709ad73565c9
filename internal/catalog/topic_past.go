package catalog

import (
	"context"
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
)

// MaySeePast is [View.MayListen], but answers for a topic that has been deleted as its last version did.
func (c *Catalog) MaySeePast(ctx context.Context, tenant, topic string) (bool, error) {
	if c.Topic(topic) != nil {
		return c.MayListen(tenant, topic), nil
	}
	versions, err := c.config.Store.Read(ctx).Versions(adminName(KindTopic, topic))
	rights := new(auth.Topic)
	for _, version := range slices.Backward(versions) {
		if version.Deleted {
			continue
		}
		// One that no longer compiles has no readers.
		if last, broken := c.compile(Draft{Kind: KindTopic, Name: topic, Source: version.Source, stored: true}, auth.Admin); broken == nil {
			rights = &specOf[*Topic](last).Rights
		}
		break
	}
	return c.May(auth.As(tenant), auth.Read, rights), err
}
