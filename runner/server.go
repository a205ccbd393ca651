package runner

import (
	"context"
	"io"
	"math"
	"time"

	"terrace/internal/git"
	"terrace/internal/git/lfs"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner/bundle"
)

// Server is everything that one run requests from the server that started it. The run initiates every call, so a remote
// run can implement Server as a client that only connects outward. Its methods may be called concurrently. An error
// fails the run, which returns it wrapped.
type Server interface {
	// FetchSource returns a repository on the run's machine that contains RunSpec.Commit.
	FetchSource(ctx context.Context) (git.Repo, error)
	// OpenLFSObject opens a Git LFS object of that repository, or returns an [*lfs.UnavailableError].
	OpenLFSObject(ctx context.Context, pointer lfs.Pointer) (io.ReadCloser, error)
	// OpenBlob opens a blob of RunSpec.Manifest.
	OpenBlob(ctx context.Context, digest bundle.Digest) (io.ReadCloser, error)

	// BeginEvaluation is called after RunSpec.BeforeHooks and RunSpec.SensitivityProbes, before the unit's configuration
	// is evaluated and can log a secret.
	BeginEvaluation(ctx context.Context) error
	// ResolveOutputs returns the outputs to use for an upstream. It is called at most once per upstream and Terragrunt
	// invocation. Only the run can read an upstream's state, so ResolveOutputs calls read, before it returns, if the
	// server needs the actual outputs. Over a network, that is a second request that carries the result of read.
	ResolveOutputs(ctx context.Context, request OutputsRequest, read OutputReader) (OutputsResponse, error)
	// GetUpstreamCredentials returns the credentials with which to read the outputs of upstream.
	GetUpstreamCredentials(ctx context.Context, upstream unit.ID) (Credentials, error)
	// BeginApply requests permission to change the state. An ApplyRun calls it once, after ResolveOutputs and `init`,
	// immediately before the change. If it fails, nothing is changed.
	BeginApply(ctx context.Context) error

	// WriteLog receives the run's masked output in complete lines. It must not block on the network.
	WriteLog(lines string)
	// BufferLog is called before the run logs text that may contain a secret which only its result shows. It must not
	// block on the network.
	BufferLog()
	// LeaseRemaining returns how long the run's processes may continue if this process stalls, or [NoLease]. It must not
	// block on the network.
	LeaseRemaining() time.Duration
}

// NoLease is the remaining time of a run that never expires.
const NoLease time.Duration = math.MaxInt64

// OutputsRequest is Terragrunt's request for the outputs of an upstream.
type OutputsRequest struct {
	Upstream unit.ID `json:"upstream"`
	// IsSensitivityProbe means that RunSpec.SensitivityProbes caused the request. The response is not an input of the
	// unit, and an error does not fail the run.
	IsSensitivityProbe bool `json:"sensitivityProbe,omitempty"`
}

// OutputsResponse is the response to an OutputsRequest.
type OutputsResponse struct {
	// Outputs, if empty, make Terragrunt use its mocks.
	Outputs tfplan.Outputs `json:"outputs,omitempty"`
	// ProbeMocks requests the upstream's entry in Result.DeclaredMocks. All of a run's mock probes together cost one more
	// Terragrunt invocation.
	ProbeMocks bool `json:"probeMocks,omitempty"`
	// HasSecrets means that the unit may read a secret in Outputs, so that Terragrunt's errors must not quote values.
	HasSecrets bool `json:"hasSecrets,omitempty"`
}

// OutputReader reads an upstream's actual outputs from its state. If there are none, they are non-nil only if the state
// proves that the upstream is applied.
type OutputReader func(context.Context) (tfplan.Outputs, error)
