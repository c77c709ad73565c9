package main

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
)

var (
	scale = flag.Float64("scale", 1, "multiply the service benchmarks' numbers of events by this")

	scratchRoot    string // made and removed by runSections
	scratchFolders atomic.Int64
)

func scaled(count int) int { return max(1, int(float64(count)**scale)) }

// scratchFolder makes an empty folder, which lasts until the benchmarks end.
func scratchFolder() string {
	folder := filepath.Join(scratchRoot, strconv.FormatInt(scratchFolders.Add(1), 10))
	_ = os.Mkdir(folder, 0o700) // its first use reports the failure
	return folder
}
