// Command bench prints Pollen beside its peers. It is a module of its own, so that
// the peers stay out of Pollen's go.mod.
//
//	go run .                 every section
//	go run . -only matching  one section
//
// A section is one file that calls [register].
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

// A section measures one part of Pollen and prints its tables. It returns an
// error if Pollen and a peer disagree about a result.
type section struct {
	name string
	run  func() error
}

var sections []section

// register adds a section: var _ = register("flows", benchFlows).
func register(name string, run func() error) bool {
	sections = append(sections, section{name, run})
	return true
}

func main() {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	only := flag.String("only", "", "run one section: "+strings.Join(names, ", "))
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()
	if flag.NArg() > 0 || *only != "" && !slices.Contains(names, *only) {
		flag.Usage()
		os.Exit(2)
	}
	if err := runSections(*only, *profile); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSections(only, profile string) (err error) {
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
		if only != "" && s.name != only {
			continue
		}
		fmt.Printf("\n## %s\n", s.name)
		if err := s.run(); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}
