package notify

import (
	"context"
	"errors"
	"sync"
)

var errSilent = errors.New("the server has stopped answering")

// silence remembers the servers whose last call timed out. Each gets one call at a time until
// it answers, or its notices would fill every worker and hold up everyone else's.
type silence struct {
	mu     sync.Mutex
	probed map[string]bool // by server: whether that one call is under way
}

// call returns errSilent if it is not send's turn. ctx is the one that send obeys.
func (s *silence) call(ctx context.Context, server string, send func() error) error {
	s.mu.Lock()
	busy, probe := s.probed[server]
	if probe {
		s.probed[server] = true
	}
	s.mu.Unlock()
	if busy {
		return errSilent
	}
	err := send()

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil || ctx.Err() == nil {
		delete(s.probed, server)
	} else {
		s.probed[server] = s.probed[server] && !probe
	}
	return err
}
