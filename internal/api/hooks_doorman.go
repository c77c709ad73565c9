package api

import (
	"hash/maphash"
	"io"
	"os"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/routing"
)

const (
	// Each refusal uses up refusalTime of its address's allowance, and as much again for each chunk of its body.
	// Past the allowance, refusals are answered late.
	refusalTime      = 2 * time.Millisecond
	refusalAllowance = 2 * time.Second
	longestHoldBack  = time.Second

	// A body must have proved itself within unprovenTime. Only so many that have yet to may be larger than any one event.
	unprovenTime = time.Minute
	largeBodies  = 4
)

// A doorman bounds what strangers can cost. It never turns away a request of ordinary size unchecked,
// since behind a proxy that is not trusted the real sender has the same address as a forger.
type doorman struct {
	proxies routing.Proxies
	seed    maphash.Seed
	large   chan struct{}

	mu      sync.Mutex
	clearAt [1024]time.Time // when the addresses of each hash will have their whole allowance again
	asked   time.Time
}

func newDoorman(proxies routing.Proxies) *doorman {
	return &doorman{proxies: proxies, seed: maphash.MakeSeed(), large: make(chan struct{}, largeBodies)}
}

// charge takes cost from the allowance of a request's address, and returns how far that is overdrawn.
func (d *doorman) charge(r *request, cost time.Duration) time.Duration {
	address := d.proxies.AddressOf(r.Request)
	d.mu.Lock()
	defer d.mu.Unlock()
	now, clearAt := time.Now(), &d.clearAt[maphash.String(d.seed, address)%uint64(len(d.clearAt))]
	used := min(max(clearAt.Sub(now), 0)+cost, refusalAllowance+longestHoldBack)
	*clearAt = now.Add(used)
	return used - refusalAllowance
}

// holdBack delays the answer to a request that has proved nothing, if its address has sent many such.
func (d *doorman) holdBack(r *request, bodyBytes int) {
	if late := d.charge(r, refusalTime*time.Duration(1+bodyBytes/chunk)); late > 0 {
		duty.Sleep(r.Context(), late, nil)
	}
}

// mayAskTheStore is true at most ten times a second.
func (d *doorman) mayAskTheStore() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.asked) < 100*time.Millisecond {
		return false
	}
	d.asked = time.Now()
	return true
}

// watch returns a request's body, for reading before its sender is known. Up to usual bytes of it are always read.
func (d *doorman) watch(r *request, usual int) *unprovenBody {
	return &unprovenBody{body: r.Body, doorman: d, usual: usual, began: time.Now()}
}

type unprovenBody struct {
	body        io.Reader
	doorman     *doorman
	usual, size int
	began       time.Time
	isLarge     bool
}

func (b *unprovenBody) Read(buffer []byte) (int, error) {
	if time.Since(b.began) > unprovenTime {
		return 0, os.ErrDeadlineExceeded
	}
	if b.size > b.usual && !b.isLarge {
		select {
		case b.doorman.large <- struct{}{}:
			b.isLarge = true
		default:
			return 0, memory.ErrBusy
		}
	}
	n, err := b.body.Read(buffer)
	b.size += n
	return n, err
}

// leave must be called once the body is no longer read.
func (b *unprovenBody) leave() {
	if b.isLarge {
		<-b.doorman.large
	}
}
