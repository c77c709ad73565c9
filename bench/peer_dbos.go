package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // for sqlite: URLs
)

// A dbosResult also says when the first step began.
type dbosResult struct {
	Value int
	Began time.Time
}

// dbosFourSteps is the four-node flow, with each node a checkpointed step.
func dbosFourSteps(ctx dbos.Context, n int) (result dbosResult, _ error) {
	step := func(compute func() int) (int, error) {
		return dbos.RunAsStep(ctx, func(context.Context) (int, error) { return compute(), nil })
	}
	a, errA := step(func() int {
		result.Began = time.Now()
		return n
	})
	b, errB := step(func() int { return 20 })
	c, errC := step(func() int { return a + b })
	d, errD := step(func() int { return c * c })
	result.Value = d
	return result, errors.Join(errA, errB, errC, errD)
}

// withDBOS gives use a function that runs one event to its end. Workflows start
// directly, which is DBOS's fastest way: no queue, no HTTP and no rule.
func withDBOS(database string, use func(run func(n int) (dbosResult, error)) error) error {
	if database == "" {
		database = "sqlite:" + filepath.Join(scratchFolder(), "dbos.db")
	}
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", DatabaseURL: database, Logger: errorLog})
	if err != nil {
		return err
	}
	dbos.RegisterWorkflow(ctx, dbosFourSteps)
	if err := dbos.Launch(ctx); err != nil {
		return err
	}
	err = use(func(n int) (dbosResult, error) {
		handle, err := dbos.RunWorkflow(ctx, dbosFourSteps, n, dbos.WithWorkflowID(fmt.Sprint("m", n)))
		if err != nil {
			return dbosResult{}, err
		}
		result, err := handle.GetResult()
		if err == nil && result.Value != squaredSum(n) {
			err = fmt.Errorf("DBOS gave %d for the event %d", result.Value, n)
		}
		return result, err
	})
	return errors.Join(err, dbos.Shutdown(ctx, 10*time.Second))
}

// dbosRate is the best of several numbers of callers.
func dbosRate(database string, count int) (best rate, err error) {
	err = withDBOS(database, func(run func(int) (dbosResult, error)) error {
		for round, callers := range []int{1, 8, 32} {
			r, err := rateOf(count, callers, 1, func(n, _ int) error {
				_, err := run(round*count + n)
				return err
			}, nil)
			if err != nil {
				return err
			}
			best = max(best, r)
		}
		return nil
	})
	return best, err
}

func dbosLatencies(database string, count int) (latencies []time.Duration, err error) {
	err = withDBOS(database, func(run func(int) (dbosResult, error)) error {
		for n := range count {
			time.Sleep(idleGap)
			sent := time.Now()
			result, err := run(n)
			if err != nil {
				return err
			}
			latencies = append(latencies, result.Began.Sub(sent))
		}
		return nil
	})
	return latencies, err
}
