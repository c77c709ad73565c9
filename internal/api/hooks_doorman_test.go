package api

import (
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/routing"
)

func strangerAt(address, body string) *request {
	r := httptest.NewRequest("POST", "/hooks/in", iotest.OneByteReader(strings.NewReader(body)))
	r.RemoteAddr = address
	return &request{Request: r}
}

func TestRefusalsArePacedForEachAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoorman(nil)
		took := func(address string, refusals, bodyBytes int) time.Duration {
			started, r := time.Now(), strangerAt(address, "")
			for range refusals {
				d.holdBack(r, bodyBytes)
			}
			return time.Since(started)
		}
		if burst, paced := took("[2001:db8::1]:1", 1000, 0), took("[2001:db8::2]:2", 500, 0); burst != 0 || paced != time.Second {
			t.Errorf("a burst took %v, and 500 more from its network %v", burst, paced)
		}
		// Addresses share an allowance if their hashes meet, which all three of these will not.
		if other := min(took("192.0.2.1:1", 1, 0), took("192.0.2.2:1", 1, 0), took("192.0.2.3:1", 1, 0)); other != 0 {
			t.Errorf("another address waited %v", other)
		}
		if large := took("192.0.2.4:1", 1, 32<<20); large != longestHoldBack {
			t.Errorf("a large forgery waited %v", large)
		}
	})
}

func TestBehindATrustedProxyEachSenderHasItsOwnAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proxies, err := routing.ParseProxies([]string{"192.0.2.1"})
		if err != nil {
			t.Fatal(err)
		}
		d := newDoorman(proxies)
		took := func(peer, forwardedFor string, bodyBytes int) time.Duration {
			started, r := time.Now(), strangerAt(peer+":1", "")
			r.Header.Set("X-Forwarded-For", forwardedFor)
			d.holdBack(r, bodyBytes)
			return time.Since(started)
		}
		const huge, large = 32 << 20, 4 << 20
		if took("192.0.2.1", "198.51.100.1", huge); took("192.0.2.1", "198.51.100.1", large) == 0 {
			t.Error("the forger was not held back")
		}
		// Addresses share an allowance if their hashes meet, which both of these will not.
		if other := min(took("192.0.2.1", "198.51.100.2", large), took("192.0.2.1", "198.51.100.3", large)); other != 0 {
			t.Errorf("another sender behind the proxy waited %v", other)
		}
		if took("192.0.2.9", "198.51.100.4", huge); took("192.0.2.9", "198.51.100.5", large) == 0 {
			t.Error("a stranger got a new allowance by a header of its own")
		}
	})
}

func TestUnprovenBodiesAreBoundedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoorman(nil)
		read := func(text string) (*unprovenBody, error) {
			body := d.watch(strangerAt("192.0.2.1:1", text), 5)
			_, err := io.ReadAll(body)
			return body, err
		}
		var last *unprovenBody
		for range largeBodies {
			last, _ = read("a large one")
		}
		if _, err := read("a large one"); !errors.Is(err, memory.ErrBusy) {
			t.Errorf("one large body too many gave %v", err)
		}
		if _, err := read("usual"); err != nil {
			t.Errorf("large bodies locked out a usual one: %v", err)
		}
		last.leave()
		if _, err := read("a large one"); err != nil {
			t.Errorf("a place that was left gave %v", err)
		}

		slow := d.watch(strangerAt("192.0.2.1:1", "slow"), 5)
		time.Sleep(unprovenTime + time.Second)
		if _, err := io.ReadAll(slow); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a slow body gave %v", err)
		}
	})
}
