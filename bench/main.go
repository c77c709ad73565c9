// Command bench prints Pollen beside its peers. It is a module of its own, so that
// the peers stay out of Pollen's go.mod.
//
//	bench/run                       every section, with the services that they need
//	bench/run -only matching,call   some sections
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
)

// A section measures one part of Pollen and prints its tables. A benchmark returns an
// error if Pollen and a peer disagree about a result.
type section struct {
	name       string
	benchmarks []func() error
}

func sectionOf(name string, benchmarks ...func() error) section { return section{name, benchmarks} }

var sections = []section{
	sectionOf("flows", benchFourNodes, benchFlowSizes, benchItemCounts, benchHeavyScripts),
	sectionOf("call", benchCall),
	sectionOf("hooks", benchHooks),
	sectionOf("routes", benchRoutes),
	sectionOf("sql", benchSQL),
	sectionOf("sagas", benchLongRuns),
	sectionOf("sleep", benchSleepingRuns),
	sectionOf("matching", benchMatching),
	sectionOf("shapes", benchShapes),
	sectionOf("durable", benchDurableRates),
	sectionOf("latency", benchIdleLatency),
	sectionOf("instant", benchInstantRuns),
	sectionOf("cluster", benchWAL, benchJoining, benchTakeover, benchInstances),
	sectionOf("kafka", benchKafka),
	sectionOf("backtest", benchBacktest),
	sectionOf("growth", benchStoredRuns),
	sectionOf("search", searchBenchmarks...),
	sectionOf("bulk", bulkBenchmarks...),
	sectionOf("pools", benchFullPool),
	sectionOf("concurrency", benchConcurrency),
	sectionOf("batch", benchBatches),
	sectionOf("keys", benchOpenKeys),
	sectionOf("loads", benchHeavyLoads),
	sectionOf("footprint", benchStartUp, benchWaitingRuns),
	sectionOf("soak", benchSoak),
}

func main() {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	only := flag.String("only", strings.Join(names, ","), "the sections to run")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()
	wanted := strings.Split(*only, ",")
	if flag.NArg() > 0 || slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(names, name) }) {
		flag.Usage()
		os.Exit(2)
	}
	if err := runSections(wanted, *profile); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSections(wanted []string, profile string) (err error) {
	if scratchRoot, err = os.MkdirTemp("", "pollen-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(scratchRoot)
	if profile != "" {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s %s/%s, %d cores\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range sections {
		if !slices.Contains(wanted, s.name) {
			continue
		}
		fmt.Printf("\n## %s\n", s.name)
		for _, benchmark := range s.benchmarks {
			if err := benchmark(); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	if len(summary.rows) > 1 {
		summary.print()
	}
	return nil
}
