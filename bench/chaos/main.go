// Command chaos sends events through faults, while a mock of the outside world keeps its own count of
// what Pollen does. It fails if anything is lost, stuck, out of order or done under a second key.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

type settings struct {
	events, faults int
	seed           uint64
	binary         string
}

func main() {
	var s settings
	flag.IntVar(&s.events, "events", 1_000_000, "how many events to send, with their duplicates")
	flag.IntVar(&s.faults, "faults", 100, "how many faults to send them through")
	flag.Uint64Var(&s.seed, "seed", rand.Uint64N(1e9), "decides the load, the faults and their order")
	flag.StringVar(&s.binary, "pollen", "", "the binary to try; by default it is built from this checkout")
	on := flag.String("on", "sqlite,postgres,kafka", "sqlite is one instance; postgres is three on PostgreSQL; kafka adds Kafka to those")
	flag.Parse()
	names := strings.Split(*on, ",")
	isUnknown := func(name string) bool {
		_, known := stacks[name]
		return !known
	}
	if flag.NArg() > 0 || s.events < 1 || s.faults < 0 || slices.ContainsFunc(names, isUnknown) {
		flag.Usage()
		os.Exit(2)
	}
	if err := tryAll(s, names); err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe seed was %d.\n", err, s.seed)
		os.Exit(1)
	}
}

func tryAll(s settings, names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, name := range names {
		fmt.Printf("## %s: %d events, %d faults, seed %d\n", name, s.events, s.faults, s.seed)
		folder, err := os.MkdirTemp("", "pollen-chaos-")
		if err != nil {
			return err
		}
		// PostgreSQL runs as a user of its own.
		if err := errors.Join(os.Chmod(folder, 0o755), try(ctx, s, folder, stacks[name])); err != nil {
			return fmt.Errorf("%s: %w\nthe logs and data are in %s", name, err, folder)
		}
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
	}
	return nil
}
