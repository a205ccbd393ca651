package runner_test

import (
	"context"
	"io"
	"time"

	"terrace/internal/git"
	"terrace/internal/git/lfs"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
	"terrace/runner/bundle"
)

// fakeServer is a runner.Server. Unless a function overrides it, it responds with actual outputs and permits the apply.
type fakeServer struct {
	source      git.Repo
	log         io.Writer
	credentials map[unit.ID]runner.Credentials
	probeMocks  bool

	openBlob       func(context.Context, bundle.Digest) (io.ReadCloser, error)
	resolveOutputs func(upstream unit.ID) (tfplan.Outputs, error)
	onProbe        func(upstream unit.ID, outputs tfplan.Outputs)
	beginApply     func() error
}

func (s fakeServer) OpenLFSObject(ctx context.Context, pointer lfs.Pointer) (io.ReadCloser, error) {
	return lfs.OpenInClone(ctx, s.source, pointer)
}

func (s fakeServer) FetchSource(context.Context) (git.Repo, error) { return s.source, nil }

func (s fakeServer) OpenBlob(ctx context.Context, digest bundle.Digest) (io.ReadCloser, error) {
	return s.openBlob(ctx, digest)
}

func (s fakeServer) BufferLog() {}

func (s fakeServer) BeginEvaluation(context.Context) error { return nil }

func (s fakeServer) ResolveOutputs(ctx context.Context, request runner.OutputsRequest, read runner.OutputReader,
) (response runner.OutputsResponse, err error) {
	response.ProbeMocks = s.probeMocks
	if s.resolveOutputs != nil {
		response.Outputs, err = s.resolveOutputs(request.Upstream)
	} else {
		response.Outputs, err = read(ctx)
	}
	if request.IsSensitivityProbe {
		s.onProbe(request.Upstream, response.Outputs)
	}
	return response, err
}

func (s fakeServer) GetUpstreamCredentials(_ context.Context, upstream unit.ID) (runner.Credentials, error) {
	return s.credentials[upstream], nil
}

func (s fakeServer) BeginApply(context.Context) error {
	if s.beginApply == nil {
		return nil
	}
	return s.beginApply()
}

func (s fakeServer) WriteLog(lines string) { _, _ = io.WriteString(s.log, lines) }

func (s fakeServer) LeaseRemaining() time.Duration { return runner.NoLease }
