package main

var searchBenchmarks []func() error
