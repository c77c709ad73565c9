package main

import (
	"flag"
	"math"
	"runtime"
	"slices"
	"syscall"
	"time"
)

var minTime = flag.Duration("time", time.Second, "least CPU time to spend on each figure")

// cpuTime is the CPU time that work takes, garbage collection included. Unlike
// the time on the clock, it changes little when the machine is busy.
func cpuTime(work func()) time.Duration {
	start := cpuUsed()
	work()
	return cpuUsed() - start
}

func cpuUsed() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// costsOf returns the CPU time of one call of each work. A shared machine has slow spells,
// so they take turns, and each one's best turn counts.
func costsOf(works ...func()) []time.Duration {
	const turns = 10
	runtime.GC()
	best := slices.Repeat([]time.Duration{math.MaxInt64}, len(works))
	for range turns {
		for i, work := range works {
			best[i] = min(best[i], costOver(*minTime/turns, work))
		}
	}
	return best
}

func costOver(span time.Duration, work func()) time.Duration {
	var spent time.Duration
	calls := 0
	for batch := 1; calls == 0 || spent < span; batch = max(1, calls/2) {
		spent += cpuTime(func() {
			for range batch {
				work()
			}
		})
		calls += batch
	}
	return spent / time.Duration(calls)
}

// liveHeap is the number of bytes that are reachable.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // pools let go on the second collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
