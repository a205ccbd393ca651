package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"

	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner/internal/shim"
)

// outputResolver handles the output requests of a session, with the contract of [Server.ResolveOutputs].
type outputResolver func(context.Context, OutputsRequest, OutputReader) (OutputsResponse, error)

// upstreamResult caches a session's response to all output requests for one unit.
type upstreamResult struct {
	once     sync.Once
	response OutputsResponse
	err      error
}

// upstreamError fails the run, even if Terragrunt ignores it.
type upstreamError struct {
	upstream unit.ID
	cause    error
}

func (e *upstreamError) Error() string { return fmt.Sprintf("outputs of %s: %v", e.upstream, e.cause) }

func (e *upstreamError) Unwrap() error { return e.cause }

func (s *session) deferInit(call shim.Call) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.deferredInits[call.Dir] = call
}

func (s *session) takeDeferredInit(dir string) (shim.Call, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	call, ok := s.deferredInits[dir]
	delete(s.deferredInits, dir)
	return call, ok
}

// handleOutputRequest responds to `output -json` for the upstream in dir. A dependency block names a directory, so it
// always refers to that directory's default unit.
func (s *session) handleOutputRequest(ctx context.Context, dir unit.Dir, call shim.Call) (shim.Reply, error) {
	if dir == "" {
		return shim.Reply{}, newUnknownOwnerError(s.run, call.Dir)
	}
	s.mutex.Lock()
	if s.upstreams[dir] == nil {
		s.upstreams[dir] = &upstreamResult{}
	}
	result := s.upstreams[dir]
	s.mutex.Unlock()

	upstream := dir.DefaultID()
	result.once.Do(func() {
		result.response, result.err = s.resolveOutputs(ctx, OutputsRequest{Upstream: upstream}, s.newOutputReader(ctx, upstream, call))
		s.run.maskSensitiveOutputs(result.response.Outputs)
		if result.response.HasSecrets {
			s.run.masker.hasConfigSecrets.Store(true)
		}
	})
	if result.err != nil {
		return shim.Reply{}, &upstreamError{upstream, result.err}
	}
	if len(result.response.Outputs) == 0 {
		return shim.Reply{Stdout: "{}"}, nil // Terragrunt uses its mocks only for exactly this output.
	}
	outputsJSON, err := json.Marshal(result.response.Outputs)
	if err != nil {
		return shim.Reply{}, &upstreamError{upstream, fmt.Errorf("encode outputs as JSON: %w", err)}
	}
	return shim.Reply{Stdout: string(outputsJSON)}, nil
}

// newOutputReader returns a reader that is also cancelled with callCtx, when the session ends.
func (s *session) newOutputReader(callCtx context.Context, upstream unit.ID, call shim.Call) OutputReader {
	return func(ctx context.Context) (tfplan.Outputs, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(callCtx, cancel)()
		return s.readUpstreamOutputs(ctx, upstream, call)
	}
}

// readUpstreamOutputs runs the deferred `init` and `output -json` of call with the upstream's credentials.
func (s *session) readUpstreamOutputs(ctx context.Context, upstream unit.ID, call shim.Call) (tfplan.Outputs, error) {
	t, err := s.newTool(call)
	if err != nil {
		return nil, err
	}
	if wasSwitched, err := s.switchCredentials(ctx, upstream, &t); err != nil {
		return nil, err
	} else if wasSwitched {
		defer t.access.close()
	}
	if deferredInit, ok := s.takeDeferredInit(call.Dir); ok {
		err = t.runInit(ctx, deferredInit.Args)
	}
	var outputs tfplan.Outputs
	if err == nil {
		outputs, err = t.readAppliedOutputs(ctx)
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		wrappedFailure := *failure
		wrappedFailure.Summary = fmt.Sprintf("Could not read the outputs of %s: %s", upstream, failure.Summary)
		if wrappedFailure.MissingBackend != "" {
			wrappedFailure.MissingBackend = upstream
		}
		return nil, &wrappedFailure
	}
	return outputs, err
}

// switchCredentials replaces the unit's credentials in t with those of upstream, and gives t a home
// directory that the unit's processes cannot read. It reports whether it changed t.
func (s *session) switchCredentials(ctx context.Context, upstream unit.ID, t *tool) (bool, error) {
	r := s.run
	credentials, err := r.server.GetUpstreamCredentials(ctx, upstream)
	if err != nil {
		return false, fmt.Errorf("get the credentials: %w", err)
	}
	if credentials.isZero() && r.spec.Credentials.isZero() {
		return false, nil
	}
	dir, err := os.MkdirTemp(r.checkout.Dir, "u")
	if err != nil {
		return false, err
	}
	a, err := r.newAccess(dir, credentials)
	if err != nil {
		return false, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	terragruntEnv := t.access.env.merge()
	maps.DeleteFunc(terragruntEnv, func(name, value string) bool {
		return name == "PATH" || name != shim.AddressVariable && s.env[name] == value || credentials.IsExclusive && isCredential(name)
	})
	t.access = a.withEnv(terragruntEnv.merge(a.env))
	return true, nil
}
