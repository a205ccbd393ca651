package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"terrace/internal/unit"
	"terrace/runner/internal/shim"
)

func (r *run) runTerragrunt(ctx context.Context, dir string, t task) error {
	s := r.newSession(t, r.log, r.server.ResolveOutputs)
	code, err := s.exec(ctx, dir)
	if err != nil {
		return err
	}
	if !s.isDone && ctx.Err() != nil {
		return ctx.Err()
	}
	r.lastSession = s
	return s.determineError(code, dir)
}

func (r *run) newSession(t task, log *runLog, resolve outputResolver) *session {
	return &session{
		run: r, task: t, log: newTerragruntLog(log), resolveOutputs: resolve,
		upstreams: map[unit.Dir]*upstreamResult{}, deferredInits: map[string]shim.Call{},
	}
}

// exec runs Terragrunt in dir, and serves shim calls until it exits.
func (s *session) exec(ctx context.Context, dir string) (int, error) {
	r, t := s.run, s.task
	shimServer, err := shim.Listen(ctx, shim.Handler{Call: s.handleCall, Providers: r.providers.FetchProviders})
	if err != nil {
		return 0, err
	}
	defer shimServer.Close()
	s.mutex.Lock()
	s.env = r.access.env.merge(r.buildTerragruntEnv(t.allowBootstrap), environment{
		shim.AddressVariable: shimServer.Address(),
		// Terragrunt probes the tofu on PATH regardless of its settings, and hooks call the binary by name.
		"PATH": r.runPath("bin") + ":" + r.access.env["PATH"],
	})
	if r.spec.ReportBlocks && !r.tools.Terragrunt.IsLegacy {
		s.env["TG_LOG_LEVEL"] = "debug" // Only the debug log shows which file requests outputs.
	}
	s.mutex.Unlock()
	return r.exec(ctx, process{
		path: r.tools.Terragrunt.Path, args: append([]string{"terragrunt"}, t.args...), dir: dir, access: r.access.withEnv(s.env),
		stdout: s.log.newWriter(), stderr: s.log.newWriter(),
	})
}

func (r *run) buildTerragruntEnv(allowBootstrap bool) environment {
	bootstrapEnabled, bootstrapDisabled := strconv.FormatBool(allowBootstrap), strconv.FormatBool(!allowBootstrap)
	if r.tools.Terragrunt.IsLegacy {
		return environment{
			"TERRAGRUNT_TFPATH": r.shimPath(), "TERRAGRUNT_NON_INTERACTIVE": "true", "TERRAGRUNT_NO_COLOR": "true",
			// Only the debug log maps a temporary directory to its upstream.
			"TERRAGRUNT_JSON_LOG": "true", "TERRAGRUNT_LOG_LEVEL": "debug", "TERRAGRUNT_LOG_SHOW_ABS_PATHS": "true",
			"TERRAGRUNT_FAIL_ON_STATE_BUCKET_CREATION": bootstrapDisabled, "TERRAGRUNT_DISABLE_BUCKET_UPDATE": bootstrapDisabled,
			"TERRAGRUNT_NO_DESTROY_DEPENDENCIES_CHECK": "true",
		}
	}
	return environment{
		"TG_TF_PATH": r.shimPath(), "TG_NON_INTERACTIVE": "true", "TG_NO_COLOR": "true", "TG_NO_TIPS": "true",
		"TG_LOG_FORMAT": "json", "TG_LOG_SHOW_ABS_PATHS": "true", "TG_BACKEND_BOOTSTRAP": bootstrapEnabled,
		"TG_NO_ENGINE": "true", "TG_NO_DEPENDENCY_FETCH_OUTPUT_FROM_STATE": "true", "TG_NO_AUTO_PROVIDER_CACHE_DIR": "true",
	}
}

// generateStack generates the directory of a stack's unit, which Terragrunt does not do when running a single unit.
func (r *run) generateStack(ctx context.Context) error {
	stack := r.spec.Unit.Stack
	if stack == "" {
		return nil
	}
	if r.tools.Terragrunt.IsLegacy {
		return &Failure{Summary: "This version of Terragrunt has no stacks.", File: filepath.Join(string(stack), "terragrunt.stack.hcl")}
	}
	return r.runTerragrunt(ctx, r.resolveDir(stack), task{args: []string{"stack", "generate"}})
}

// terragruntLog converts Terragrunt's JSON log to plain text. Interleaved hook output is passed through.
type terragruntLog struct {
	runLog                 *runLog
	allOutput, errorOutput *excerptBuffer

	mutex sync.Mutex
	// upstreamByTempDir maps a temporary directory to its upstream's directory.
	upstreamByTempDir map[string]string
	updated           chan struct{}
	// requests are the output requests, and unmergedIncludes the files included with no_merge.
	requests         map[loggedRequest]bool
	unmergedIncludes map[string]bool
}

func newTerragruntLog(log *runLog) *terragruntLog {
	return &terragruntLog{
		runLog: log, allOutput: &excerptBuffer{limit: maxExcerptBytes}, errorOutput: &excerptBuffer{limit: maxExcerptBytes},
		upstreamByTempDir: map[string]string{}, updated: make(chan struct{}),
		requests: map[loggedRequest]bool{}, unmergedIncludes: map[string]bool{},
	}
}

func (l *terragruntLog) newWriter() *lineWriter {
	return &lineWriter{masker: l.runLog.masker, emit: l.add}
}

func (l *terragruntLog) add(lines string) {
	if !strings.Contains(lines, `"level":`) {
		l.allOutput.add(l.runLog.writeLines(lines))
		return
	}
	for line := range strings.Lines(lines) {
		l.addLine(line)
	}
}

func (l *terragruntLog) addLine(line string) {
	var entry struct {
		Level      string `json:"level"`
		Message    string `json:"msg"`
		Prefix     string `json:"prefix"`
		WorkingDir string `json:"working-dir"`
	}
	if json.Unmarshal([]byte(line), &entry) != nil || entry.Level == "" {
		// A debug line may contain an upstream's outputs, and fails to parse if it was truncated.
		if !strings.Contains(line, `"level":"debug"`) {
			l.allOutput.add(l.runLog.writeLines(line))
		}
		return
	}
	switch entry.Level {
	case "debug", "trace":
		if dir, ok := strings.CutPrefix(entry.Message, "Setting dependency working directory to "); ok {
			l.recordTempDir(strings.TrimSpace(dir), cmp.Or(entry.Prefix, entry.WorkingDir))
		}
		l.recordConfigMessage(strings.TrimSpace(entry.Message), cmp.Or(entry.Prefix, entry.WorkingDir))
	case "stderr": // The stderr of OpenTofu or Terraform is already logged.
	default:
		if (entry.Level == "error" || entry.Level == "warn") && l.runLog.masker.hasConfigSecrets.Load() {
			entry.Message = removeQuotedValues(entry.Message)
		}
		message := l.runLog.writeLines(strings.TrimRight(entry.Message, "\n") + "\n")
		l.allOutput.add(message)
		if entry.Level == "error" {
			l.errorOutput.add(message)
		}
	}
}

func (l *terragruntLog) recordConfigMessage(message, dir string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if rest, ok := strings.CutPrefix(message, "Getting output of dependency "); ok {
		upstream, config, _ := strings.Cut(rest, " for config ")
		l.requests[loggedRequest{config, upstream}] = true
	} else if rest, ok := strings.CutPrefix(message, "Included config "); ok {
		if file, _, isUnmerged := strings.Cut(rest, " has strategy no merge"); isUnmerged {
			l.unmergedIncludes[resolvePath(dir, file)] = true
		}
	}
}

func (l *terragruntLog) recordTempDir(tempDir, upstream string) {
	const maxEntries = 100_000
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.upstreamByTempDir) < maxEntries {
		l.upstreamByTempDir[tempDir] = upstream
	}
	close(l.updated)
	l.updated = make(chan struct{})
}

// waitForUpstreamDir waits up to a minute for the log line that maps tempDir to its upstream. The line is written
// before the shim starts, but may arrive after the shim's call.
func (l *terragruntLog) waitForUpstreamDir(ctx context.Context, tempDir string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		l.mutex.Lock()
		upstream, found := l.upstreamByTempDir[tempDir]
		updated := l.updated
		l.mutex.Unlock()
		if found {
			return upstream
		}
		select {
		case <-updated:
		case <-ctx.Done():
			return ""
		}
	}
}
