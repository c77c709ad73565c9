package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

func temporalSum(_ context.Context, a, b int) (int, error) { return a + b, nil }
func temporalSquare(_ context.Context, c int) (int, error) { return c * c, nil }

// temporalFourSteps is the four-node flow on local activities, Temporal's fastest recorded steps.
func temporalFourSteps(ctx workflow.Context, n int) (d int, _ error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Minute})
	var a, b, c int
	err := errors.Join(
		workflow.ExecuteLocalActivity(ctx, temporalSum, n, 0).Get(ctx, &a),
		workflow.ExecuteLocalActivity(ctx, temporalSum, 20, 0).Get(ctx, &b),
		workflow.ExecuteLocalActivity(ctx, temporalSum, a, b).Get(ctx, &c),
		workflow.ExecuteLocalActivity(ctx, temporalSquare, c).Get(ctx, &d))
	return d, err
}

// temporalRate is the best of several numbers of callers, on the dev server with a file for its store.
func temporalRate(count int) (best rate, err error) {
	program, err := exec.LookPath("temporal")
	if err != nil {
		return 0, fmt.Errorf("%w; bench/run installs it", err)
	}
	ctx := context.Background()
	server, err := testsuite.StartDevServer(ctx, testsuite.DevServerOptions{
		ExistingPath: program, DBFilename: filepath.Join(scratchFolder(), "temporal.db"), LogLevel: "error", Stdout: io.Discard, Stderr: io.Discard,
		ClientOptions: &client.Options{Logger: errorLog},
	})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	workers := worker.New(server.Client(), "bench", worker.Options{MaxConcurrentWorkflowTaskPollers: 8})
	workers.RegisterWorkflow(temporalFourSteps)
	if err := workers.Start(); err != nil {
		return 0, err
	}
	defer workers.Stop()

	for round, callers := range []int{8, 32} {
		r, err := rateOf(count, callers, 1, func(n, _ int) error {
			options := client.StartWorkflowOptions{ID: fmt.Sprint("m", round*count+n), TaskQueue: "bench", EnableEagerStart: true}
			run, err := server.Client().ExecuteWorkflow(ctx, options, temporalFourSteps, n)
			if err != nil {
				return err
			}
			var result int
			if err = run.Get(ctx, &result); err == nil && result != squaredSum(n) {
				err = fmt.Errorf("the event %d gave %d on Temporal", n, result)
			}
			return err
		}, nil)
		if err != nil {
			return 0, err
		}
		best = max(best, r)
	}
	return best, nil
}
