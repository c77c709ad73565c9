package main

var bulkBenchmarks []func() error
