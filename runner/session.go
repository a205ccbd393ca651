package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"terrace/internal/unit"
	"terrace/runner/shim"
)

// task is the one call of the tool that a run is for.
type task struct {
	// args are what Terragrunt is asked for. It adds its own and passes them on.
	args []string
	// matches tells that call from those of hooks.
	matches func(args []string) bool
	perform func(ctx context.Context, t tool, args []string) error
	// once refuses a second call, even after the first has failed.
	once bool
	// frozen keeps `init` from choosing newer modules or providers.
	frozen bool
	// bootstrap lets Terragrunt create the state's bucket.
	bootstrap bool
	// aside means that the config is Terrace's own, and ends by reporting a result.
	aside bool
}

// session is one start of Terragrunt, and the shim's calls that come of it.
type session struct {
	run  *run
	task task
	log  *terragruntLog
	// source answers requests for outputs. Nil gives the real ones.
	source Feed
	// env is Terragrunt's own.
	env environment

	mutex     sync.Mutex
	upstreams map[unit.Path]*upstream
	// inits are the calls of `init` for upstreams, by folder, which wait until their outputs are read.
	inits         map[string]shim.Call
	started, done bool
	reported      string
	// failed is the tool's last failure, which a retry may mend. Nothing mends fatal.
	failed, fatal error
}

// drive has the task performed, through Terragrunt if the unit has it.
func (r *run) drive(ctx context.Context, t task) error {
	if r.job.Consult != nil {
		if err := r.job.Consult(ctx, r.ask); err != nil {
			return err
		}
	}
	if r.job.Unit.Kind == unit.PlainRoot {
		return r.drivePlainRoot(ctx, t)
	}
	return r.driveTerragrunt(ctx, r.unitDir(), t)
}

func (r *run) drivePlainRoot(ctx context.Context, t task) error {
	server, err := shim.Listen(ctx, shim.Handler{
		Call:      func(context.Context, shim.Call) shim.Reply { return shim.Reply{Become: r.tools.Engine.Path} },
		Providers: r.providers.Supply,
	})
	if err != nil {
		return err
	}
	defer server.Close()

	root := tool{run: r, dir: r.unitDir(), access: r.access.withEnv(r.access.env.with(environment{shim.AddressVariable: server.Address()}))}
	for _, file := range r.job.Unit.VarFiles {
		root.variables = append(root.variables, "-var-file="+filepath.Join(r.checkout.Root, file))
	}
	// With a workspace selected, `init` fails unless it exists already.
	if err := root.init(ctx, append([]string{"init"}, root.variables...)); err != nil {
		return err
	}
	if r.job.Unit.Workspace != "" {
		root.access.env["TF_WORKSPACE"] = r.job.Unit.Workspace
	}
	args := t.args
	if args[0] == "plan" || args[0] == "import" {
		args = slices.Concat(args[:1], root.variables, args[1:])
	}
	return t.perform(ctx, root, args)
}

func (s *session) answer(ctx context.Context, call shim.Call) shim.Reply {
	if len(call.Args) == 1 && (call.Args[0] == "-version" || call.Args[0] == "--version") {
		return shim.Reply{Stdout: s.run.tools.Engine.Probe}
	}
	if s.task.aside && len(call.Args) == 2 && call.Args[0] == reportCommand {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.reported = call.Args[1]
		return shim.Reply{ExitCode: 1}
	}
	reply, err := s.dispatch(ctx, call)
	if err == nil {
		return reply
	}
	failed, ofTool := errors.AsType[*toolError](err)
	_, ofUpstream := errors.AsType[*upstreamError](err)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case ctx.Err() != nil: // The session is over, for a reason that is known already.
	case ofTool && !ofUpstream:
		s.failed = err
		return shim.Reply{Stderr: failed.stderr, ExitCode: 1}
	case s.fatal == nil && s.failed != nil && s.task.once && s.started:
		s.fatal = s.failed // A refused retry is not the cause.
	case s.fatal == nil:
		s.fatal = err
	}
	return shim.Reply{Stderr: "Terrace stopped this call.\n", ExitCode: 1}
}

func (s *session) dispatch(ctx context.Context, call shim.Call) (shim.Reply, error) {
	env := parseEnvironment(call.Env)
	s.run.maskInputs(env)
	s.run.maskVarFiles(call.Dir)
	owner, err := s.owner(ctx, call.Dir)
	if err != nil {
		return shim.Reply{}, err
	}
	own, command := owner == s.run.job.Unit.Path, commandOf(call.Args)
	switch {
	case own && s.task.matches != nil && s.task.matches(call.Args):
		return shim.Reply{}, s.perform(ctx, call)
	case changesState(command):
		return shim.Reply{}, &Failure{Summary: fmt.Sprintf("A hook or command tried to run `%s`, which nobody has reviewed.", command)}
	case own && command == "init" && call.Args[0] == command:
		return shim.Reply{}, s.init(ctx, call)
	case !own && slices.Equal(slices.DeleteFunc(slices.Clone(call.Args), isNoColor), []string{"output", "-json"}):
		return s.answerOutputs(ctx, owner, call)
	case !own && owner != "" && command == "init" && call.Args[0] == command:
		s.deferInit(call)
		return shim.Reply{}, nil
	}
	// A hook asks for something else, and needs the folder as Terragrunt believes it to be.
	if deferred, ok := s.takeInit(call.Dir); ok {
		if err := s.init(ctx, deferred); err != nil {
			return shim.Reply{}, err
		}
	}
	return shim.Reply{Become: s.run.tools.Engine.Path}, nil
}

func isNoColor(arg string) bool { return arg == "-no-color" }

// commandOf gives the words that name a command, such as "plan" or "state rm".
func commandOf(args []string) string {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if len(words) > 1 && (words[0] == "state" || words[0] == "workspace" || words[0] == "env") {
		return words[0] + " " + words[1]
	}
	return strings.Join(words[:min(len(words), 1)], "")
}

// changesState is true for any command that is not known to be read-only, since a new version may add one that writes.
func changesState(command string) bool {
	return !slices.Contains([]string{
		"", "console", "fmt", "get", "graph", "init", "login", "logout", "metadata", "modules", "output", "plan", "providers",
		"query", "show", "test", "validate", "version",
		"state", "state identities", "state list", "state ls", "state pull", "state show",
		"workspace", "workspace list", "workspace new", "workspace select", "workspace show",
		"env", "env list", "env new", "env select",
	}, command)
}

// toolFor sets the real tool up as Terragrunt called it.
func (s *session) toolFor(call shim.Call) (tool, error) {
	if _, inside := s.run.fromRoot(call.Dir); !inside {
		return tool{}, &Failure{Summary: "Terragrunt works outside the repository. Remove download_dir, or point it inside."}
	}
	env := parseEnvironment(call.Env).with(unattended())
	// A Terragrunt beneath the tool would print its debug log, with outputs in it, past the filter.
	delete(env, "TG_LOG_LEVEL")
	delete(env, "TERRAGRUNT_LOG_LEVEL")
	// What a provisioner runs is part of the plan, and gets the real tool.
	env["PATH"] = strings.TrimPrefix(env["PATH"], s.run.place("bin")+":")
	variables, _ := takeFlags(call.Args, "var", "var-file")
	return tool{run: s.run, dir: call.Dir, access: s.run.access.withEnv(env), variables: variables}, nil
}

func (s *session) init(ctx context.Context, call shim.Call) error {
	t, err := s.toolFor(call)
	if err != nil {
		return err
	}
	args := call.Args
	if s.task.frozen {
		args = withFlags(args, "-upgrade=false")
	}
	if err := t.init(ctx, args); err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.started {
		s.failed = nil
	}
	return nil
}

func (s *session) perform(ctx context.Context, call shim.Call) error {
	t, err := s.toolFor(call)
	if err != nil {
		return err
	}
	if err := s.begin(); err != nil {
		return err
	}
	if err := s.task.perform(ctx, t, call.Args); err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.done, s.failed = true, nil
	return nil
}

func (s *session) begin() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.fatal != nil { // Terragrunt has gone on after an error that it was told to ignore.
		return s.fatal
	}
	if s.started && (s.task.once || s.failed == nil) {
		return &Failure{Summary: fmt.Sprintf("`%s` was called a second time, and refused.", commandOf(s.task.args))}
	}
	s.started, s.failed = true, nil
	return nil
}

// outcome trusts what the tool did over Terragrunt's exit code.
func (s *session) outcome(exitCode int, dir string) error {
	switch {
	case s.fatal != nil:
		return s.fatal
	case s.failed != nil && !s.done:
		return s.failed
	case exitCode != 0:
		return s.run.diagnoseTerragrunt(s.log, dir, exitCode)
	case !s.done && s.task.perform != nil:
		return &Failure{
			Summary: "Terragrunt exited 0 without running the tool. Look for skip, exclude or errors.ignore.",
			Detail:  lastLines(s.run.masker.clean(s.log.all.String())),
		}
	}
	return nil
}

func (r *run) maskInputs(env environment) {
	r.masker.addVariables(env)
	for _, name := range r.job.Unit.SecretInputs {
		value := env["TF_VAR_"+name]
		r.masker.add(value)
		r.masker.addJSON([]byte(value), true)
	}
}
