package catalog

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// ETag stands for this version, and is quoted as HTTP wants it. No two versions share a revision. The time
// tells apart those of two installations, and those from before and after a backup was restored.
func (e *Entry) ETag() string {
	d := e.Definition
	if e.shapedBy != nil {
		d = e.shapedBy
	}
	return fmt.Sprintf(`"%d.%s"`, d.Revision, strconv.FormatInt(max(d.UpdatedAt.UnixMicro(), 0), 36))
}

// AnyETag in a [Precondition] stands for whichever version there is.
const AnyETag = "*"

// A Precondition is what its sender believes of the definition that a change replaces. The zero value always holds.
// It is checked against a [Plan], and a plan is saved only if the catalog has not changed since it was made.
type Precondition struct {
	Match     []string // unless nil, the definition must have one of these ETags
	NoneMatch []string // it must have none of these
}

// check takes nil for a definition that does not exist.
func (c Precondition) check(name store.Name, current *Entry) error {
	isAmong := func(etags []string) bool {
		return current != nil && (slices.Contains(etags, AnyETag) || slices.Contains(etags, current.ETag()))
	}
	switch {
	case isAmong(c.NoneMatch):
		return refusal.Stale.Errorf("the %s %q already exists", name.Kind, name.Name)
	case c.Match == nil || isAmong(c.Match):
		return nil
	case current == nil:
		return refusal.Stale.Errorf("the %s %q has been deleted since you read it", name.Kind, name.Name)
	}
	return refusal.Stale.Errorf("the %s %q has been changed since you read it", name.Kind, name.Name)
}
