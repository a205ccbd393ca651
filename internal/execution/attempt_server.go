package execution

import (
	"context"
	"io"
	"time"

	"terrace/internal/config/serverrules"
	"terrace/internal/git/lfs"
	"terrace/internal/unit"
	"terrace/runner"
	"terrace/runner/bundle"
)

// attemptServer is the runner.Server of a leased run.
type attemptServer struct {
	StandaloneServer

	attempt *runAttempt
	// log is nil if the run's output is discarded.
	log *runLog
}

func (r *runAttempt) newServer(log *runLog) attemptServer {
	return attemptServer{Source: r.repo.Repo(), attempt: r, log: log}
}

func (s attemptServer) OpenLFSObject(ctx context.Context, pointer lfs.Pointer) (io.ReadCloser, error) {
	return s.attempt.repo.FetchLFSObject(ctx, pointer)
}

func (s attemptServer) OpenBlob(ctx context.Context, digest bundle.Digest) (io.ReadCloser, error) {
	return s.attempt.dispatcher.Store.Artifacts.OpenBlob(ctx, digest)
}

// GetUpstreamCredentials returns those of the plan phase, since reading outputs needs no write access.
func (s attemptServer) GetUpstreamCredentials(ctx context.Context, upstream unit.ID) (runner.Credentials, error) {
	return s.attempt.loadCredentials(ctx, upstream.DefaultDir(), serverrules.PlanPhase)
}

func (s attemptServer) BeginApply(ctx context.Context) error { return s.attempt.BeginApply(ctx) }

func (s attemptServer) WriteLog(lines string) {
	if s.log != nil {
		s.log.write(lines)
	}
}

func (s attemptServer) LeaseRemaining() time.Duration { return s.attempt.LeaseRemaining() }
