package main

import (
	"flag"
	"runtime"
	"syscall"
	"time"
)

var minTime = flag.Duration("time", 500*time.Millisecond, "least CPU time to spend on each figure")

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

// costOf repeats work for at least -time and returns the CPU time of one call.
func costOf(work func()) time.Duration {
	runtime.GC()
	var spent time.Duration
	calls := 0
	for batch := 1; calls == 0 || spent < *minTime; batch = max(1, calls/2) {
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
