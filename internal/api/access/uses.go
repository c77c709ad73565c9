package access

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// usesSavedEvery is how far behind another instance's view of a token's last use may be.
const usesSavedEvery = 30 * time.Second

// uses are the tokens that this instance has seen since it last saved them, so that a request costs no write.
type uses struct {
	mu      sync.Mutex
	unsaved map[auth.Digest]store.TokenUse
}

func (u *uses) note(token *catalog.Token) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.unsaved == nil {
		u.unsaved = map[auth.Digest]store.TokenUse{}
	}
	u.unsaved[token.Digest] = store.TokenUse{Owner: token.Client, Name: token.Name, At: time.Now()}
}

func (u *uses) list() (all []store.TokenUse) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for digest, use := range u.unsaved {
		use.Digest = digest[:]
		all = append(all, use)
	}
	return all
}

// forget drops the uses that have been saved, but not those that have come since.
func (u *uses) forget(saved []store.TokenUse) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, use := range saved {
		if digest := auth.Digest(use.Digest); u.unsaved[digest].At.Equal(use.At) {
			delete(u.unsaved, digest)
		}
	}
}

// KeepUses saves the tokens' last uses until ctx ends, and once more then.
func (d *Door) KeepUses(ctx context.Context, log *slog.Logger) {
	duty.Every(ctx, log, "save when tokens were last used", usesSavedEvery, nil, d.saveUses)

	last, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = d.saveUses(last) // the list then shows an earlier use
}

func (d *Door) saveUses(ctx context.Context) error {
	seen := d.uses.list()
	current := slices.DeleteFunc(slices.Clone(seen), func(use store.TokenUse) bool {
		_, found := d.Catalog.TokenWith(auth.Digest(use.Digest))
		return !found && auth.Digest(use.Digest) != d.admin.Digest
	})
	slices.SortFunc(current, func(a, b store.TokenUse) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Name, b.Name))
	})
	if len(current) > 0 {
		if err := d.Store.Write(ctx, func(tx *store.Tx) error { return tx.SaveTokenUses(current) }); err != nil {
			return err
		}
	}
	d.uses.forget(seen)
	return nil
}

// Tokens lists a client's, the newest first, and says when each was last used.
func (d *Door) Tokens(ctx context.Context, client string) (_ []catalog.Token, lastUse map[auth.Digest]time.Time, err error) {
	tokens := d.Catalog.Tokens(client)
	if client == auth.Admin {
		tokens = append(tokens, d.admin)
	}
	seen := d.uses.list() // before the store's, or a use could be missed on its way there
	saved, err := d.Store.Read(ctx).TokenUses(client)
	for _, use := range saved {
		seen = append(seen, *use)
	}
	lastUse = map[auth.Digest]time.Time{}
	for _, use := range seen {
		if digest := auth.Digest(use.Digest); use.At.After(lastUse[digest]) {
			lastUse[digest] = use.At
		}
	}
	return tokens, lastUse, err
}
