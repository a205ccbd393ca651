package planner

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// runParallel calls work concurrently for each index in [0, count).
func runParallel(ctx context.Context, count int, work func(i int)) error {
	var group errgroup.Group
	var nextIndex atomic.Int64
	// Use one goroutine more than GOMAXPROCS, because one is often blocked on git.
	for range min(count, runtime.GOMAXPROCS(0)+1) {
		group.Go(func() (err error) {
			// cty panics on unexpected values. A repository must not be able to crash the server.
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("internal error: panic during evaluation: %v\n%s", cause, debug.Stack())
				}
			}()
			for i := int(nextIndex.Add(1) - 1); i < count && ctx.Err() == nil; i = int(nextIndex.Add(1) - 1) {
				work(i)
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// runConcurrently runs first and second concurrently. The error of first takes precedence.
func runConcurrently(ctx context.Context, first, second func() error) error {
	jobs, errs := [...]func() error{first, second}, [2]error{}
	err := runParallel(ctx, len(jobs), func(i int) { errs[i] = jobs[i]() })
	return cmp.Or(errs[0], errs[1], err)
}
