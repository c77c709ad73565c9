package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"
)

// A fault breaks something, and returns once that is whole again.
type fault struct {
	name   string
	strike func(context.Context) error
}

// A faultKind makes a fault, whose victim and length it draws.
type faultKind func(*rand.Rand) fault

// planFaults shuffles the kinds round by round, so that a short trial has each of them too.
func planFaults(random *rand.Rand, kinds []faultKind, count int) (faults []fault) {
	for len(faults) < count {
		for _, i := range random.Perm(len(kinds)) {
			faults = append(faults, kinds[i](random))
		}
	}
	return faults[:count]
}

func (s *site) faults() []faultKind {
	kinds := []faultKind{s.kill(1), s.freeze, s.cutCalls}
	if s.servers == nil {
		return kinds
	}
	kinds = append(kinds, s.kill(2))
	for _, server := range s.servers.names {
		kinds = append(kinds, s.restart(server), s.cut(server))
	}
	return kinds
}

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest))).Round(100 * time.Millisecond)
}

func (s *site) kill(count int) faultKind {
	return func(random *rand.Rand) fault {
		victims, down := random.Perm(len(s.instances))[:count], upTo(random, 4*time.Second)
		return fault{fmt.Sprintf("kill the instances %v for %v", victims, down), func(ctx context.Context) error {
			for _, i := range victims {
				if err := s.instances[i].kill(); err != nil {
					return err
				}
			}
			err := pause(ctx, down)
			for _, i := range victims {
				err = errors.Join(err, s.instances[i].start(ctx))
			}
			return err
		}}
	}
}

// freeze is sometimes shorter and sometimes longer than the silence after which other instances take over.
func (s *site) freeze(random *rand.Rand) fault {
	victim, frozen := random.IntN(len(s.instances)), upTo(random, 14*time.Second)
	return fault{fmt.Sprintf("freeze the instance %d for %v", victim, frozen), func(ctx context.Context) error {
		process := s.instances[victim].cmd.Process
		return errors.Join(process.Signal(syscall.SIGSTOP), pause(ctx, frozen), process.Signal(syscall.SIGCONT))
	}}
}

func (s *site) restart(server string) faultKind {
	return func(random *rand.Rand) fault {
		down := upTo(random, 3*time.Second)
		return fault{fmt.Sprintf("stop %s for %v", server, down), func(ctx context.Context) error {
			return errors.Join(s.servers.do("stop", server), s.awaitReady(ctx, false), pause(ctx, down),
				s.servers.do("start", server), s.awaitReady(ctx, true))
		}}
	}
}

func (s *site) cutCalls(random *rand.Rand) fault {
	return cuts(random, "the mock", s.mock.server.CloseClientConnections)
}

func (s *site) cut(server string) faultKind {
	return func(random *rand.Rand) fault { return cuts(random, server, s.servers.proxies[server].cut) }
}

func cuts(random *rand.Rand, peer string, cut func()) fault {
	times := 1 + random.IntN(5)
	return fault{fmt.Sprintf("cut every connection to %s, %d times", peer, times), func(ctx context.Context) (err error) {
		for range times {
			cut()
			err = pause(ctx, 200*time.Millisecond)
		}
		return err
	}}
}
