package execution

import (
	"context"
	"errors"
	"io"
	"time"

	"terrace/internal/git"
	"terrace/internal/git/lfs"
	"terrace/internal/unit"
	"terrace/runner"
	"terrace/runner/bundle"
)

var errNoStoredPlans = errors.New("an apply requires a Terrace server")

// StandaloneServer is the runner.Server of a run without a database: it has no credentials, log or lease, and permits no
// apply. The other servers embed it and override what they provide.
type StandaloneServer struct {
	Source git.Repo
}

// FetchSource returns s.Source.
func (s StandaloneServer) FetchSource(context.Context) (git.Repo, error) { return s.Source, nil }

// OpenLFSObject opens an object that git-lfs has stored in s.Source.
func (s StandaloneServer) OpenLFSObject(ctx context.Context, pointer lfs.Pointer) (io.ReadCloser, error) {
	return lfs.OpenInClone(ctx, s.Source, pointer)
}

// OpenBlob returns an error.
func (StandaloneServer) OpenBlob(context.Context, bundle.Digest) (io.ReadCloser, error) {
	return nil, errNoStoredPlans
}

// BeginEvaluation does nothing.
func (StandaloneServer) BeginEvaluation(context.Context) error { return nil }

// ResolveOutputs responds with the actual outputs.
func (StandaloneServer) ResolveOutputs(ctx context.Context, _ runner.OutputsRequest, read runner.OutputReader,
) (runner.OutputsResponse, error) {
	actual, err := read(ctx)
	return runner.OutputsResponse{Outputs: actual}, err
}

// GetUpstreamCredentials returns no credentials, which leaves the operator's.
func (StandaloneServer) GetUpstreamCredentials(context.Context, unit.ID) (runner.Credentials, error) {
	return runner.Credentials{}, nil
}

// BeginApply returns an error.
func (StandaloneServer) BeginApply(context.Context) error { return errNoStoredPlans }

// WriteLog discards its argument.
func (StandaloneServer) WriteLog(string) {}

// BufferLog does nothing.
func (StandaloneServer) BufferLog() {}

// LeaseRemaining returns runner.NoLease.
func (StandaloneServer) LeaseRemaining() time.Duration { return runner.NoLease }
