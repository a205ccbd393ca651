package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terrace/runner/internal/cliflags"
	"terrace/runner/internal/toolchain"
)

// OperationKind is a command that changes state without a plan.
type OperationKind string

// Operation kinds.
const (
	Import      OperationKind = "import"
	StateRemove OperationKind = "state rm"
	StateMove   OperationKind = "state mv"
	ForceUnlock OperationKind = "force-unlock"
	// Bootstrap lets Terragrunt create the state bucket.
	Bootstrap OperationKind = "bootstrap"
	// StateRestore and StateDiscard act on RunSpec.Recovery.
	StateRestore OperationKind = "state restore"
	StateDiscard OperationKind = "state discard"
)

// Operation is a state command with its arguments.
type Operation struct {
	Kind OperationKind `json:"kind"`
	// Args are resource addresses and IDs, never flags.
	Args []string `json:"args,omitempty"`
}

func (op Operation) validate() error {
	argCount := len(op.Args)
	isValidArgCount := map[OperationKind]bool{
		Import: argCount == 2, StateRemove: argCount > 0, StateMove: argCount == 2, ForceUnlock: argCount == 1, Bootstrap: argCount == 0,
		StateRestore: argCount == 0, StateDiscard: argCount == 0,
	}
	if !isValidArgCount[op.Kind] {
		return &Failure{Summary: fmt.Sprintf("`%s` cannot be run with %d arguments.", op.Kind, argCount)}
	}
	if slices.ContainsFunc(op.Args, func(arg string) bool { return arg == "" || strings.HasPrefix(arg, "-") }) {
		return &Failure{Summary: fmt.Sprintf("`%s` takes no flags and no empty arguments.", op.Kind)}
	}
	return nil
}

func (r *run) runOperation(ctx context.Context) error {
	op := r.spec.Operation
	if err := op.validate(); err != nil {
		return err
	}
	switch {
	case op.Kind == Bootstrap:
		return r.bootstrapBackend(ctx)
	case op.Kind == StateRestore:
		return r.restoreState(ctx)
	case op.Kind == StateDiscard:
		return r.discardState(ctx)
	case r.spec.Kind == PlanRun:
		return r.runInspection(ctx, func(ctx context.Context, t tool, args []string) (err error) {
			if r.spec.RequirePersistentState {
				if err := t.checkStateIsPersistent(nil); err != nil {
					return err
				}
			}
			r.result.Text, err = t.previewOperation(ctx, op, args)
			return err
		})
	}
	return r.withCheckout(ctx, func(ctx context.Context) error {
		if err := r.runHooks(ctx, r.spec.BeforeHooks); err != nil {
			return err
		}
		return r.runTask(ctx, task{
			args:    slices.Concat(strings.Fields(string(op.Kind)), op.Args),
			matches: op.matchesCall, execute: r.executeOperation, isSingleAttempt: true,
		})
	})
}

func (op Operation) matchesCall(args []string) bool {
	isMissing := func(operand string) bool { return !slices.Contains(args, operand) }
	return parseCommand(args) == string(op.Kind) && !slices.ContainsFunc(op.Args, isMissing)
}

func (r *run) executeOperation(ctx context.Context, t tool, args []string) (err error) {
	if err := t.checkStateIsPersistent(nil); err != nil {
		return err
	}
	if err := r.beginApply(ctx); err != nil {
		return err
	}
	r.result.Text, err = t.runForText(ctx, r.spec.Operation.buildArgs(t, args))
	return err
}

// buildArgs takes the variables and the lock timeout from Terragrunt's call and the operands from op, so that only what
// was approved is run.
func (op Operation) buildArgs(t tool, terragruntArgs []string, extraFlags ...string) []string {
	flags := slices.Concat([]string{"-no-color"}, extraFlags)
	if op.Kind == Import || t.run.tools.Engine.Name == toolchain.OpenTofu {
		flags = append(flags, t.variableArgs...)
	}
	if op.Kind == ForceUnlock {
		flags = append(flags, "-force")
	} else {
		timeoutFlags := cliflags.Select(terragruntArgs, "lock-timeout")
		flags = append(flags, timeoutFlags...)
	}
	return slices.Concat(strings.Fields(string(op.Kind)), flags, op.Args)
}

// previewOperation describes the effect of op. planArgs are the arguments of Terragrunt's `plan` call.
func (t tool) previewOperation(ctx context.Context, op Operation, planArgs []string) (string, error) {
	switch op.Kind {
	case Import:
		return t.previewImport(ctx, op.Args[0], op.Args[1], planArgs)
	case ForceUnlock:
		return t.describeLock(ctx, op.Args[0])
	default:
		text, err := t.runForText(ctx, op.buildArgs(t, nil, "-dry-run", "-lock=false"))
		if err == nil && !strings.Contains(text, "Would remove ") && !strings.Contains(text, "Would move ") {
			addresses := op.Args
			if op.Kind == StateMove {
				addresses = op.Args[:1]
			}
			summary := fmt.Sprintf("The state contains nothing at the address %s.", strings.Join(addresses, " or "))
			err = &Failure{Summary: summary, Detail: takeLastLines(text)}
		}
		return text, err
	}
}

func (t tool) previewImport(ctx context.Context, address, id string, planArgs []string) (string, error) {
	block, err := json.Marshal(map[string][]map[string]string{"import": {{"to": address, "id": templateEscaper.Replace(id)}}})
	if err != nil {
		return "", fmt.Errorf("encode the import block: %w", err)
	}
	if err := t.writeFile("terrace-import.tf.json", block); err != nil {
		return "", err
	}
	text, isEmpty, err := t.runPlan(ctx, appendFlags(planArgs, "-target="+address))
	if err == nil && isEmpty {
		err = &Failure{Summary: fmt.Sprintf("The state already contains a resource at the address %s.", address)}
	}
	text, _, _ = strings.Cut(text, "\n\nWarning: Resource targeting is in effect")
	if err == nil && !strings.Contains(text, " 0 to add, 0 to change, 0 to destroy.") {
		text += "\n\nThis operation only imports. The other changes are planned afterwards and need their own approval."
	}
	return text, err
}

// describeLock tries to acquire the state lock, because OpenTofu and Terraform print lock details only when acquisition
// fails. A lock that was free is released immediately.
func (t tool) describeLock(ctx context.Context, id string) (string, error) {
	probe := Operation{Kind: StateRemove, Args: []string{"terraform_data.terrace_lock_probe"}}
	_, err := t.runForText(ctx, probe.buildArgs(t, nil, "-dry-run", "-lock=true", "-lock-timeout=0s"))
	lockErr, ok := errors.AsType[*toolError](err)
	if err != nil && !ok {
		return "", err
	}
	var lockInfo string
	if ok {
		_, lockInfo, _ = strings.Cut(lockErr.stderr, "Lock Info:\n")
		lockInfo, _, _ = strings.Cut(t.run.masker.sanitize(lockInfo), "\n\n")
	}
	switch {
	case lockInfo == "" && ok && strings.Contains(lockErr.stderr, "state lock"):
		return "", err
	case lockInfo == "":
		return "", &Failure{Summary: fmt.Sprintf("The state is not locked, so the lock %s cannot be removed.", id)}
	case !slices.Contains(strings.Fields(lockInfo), id):
		return "", &Failure{Summary: fmt.Sprintf("The state lock has a different ID than %s.", id), Detail: lockInfo}
	}
	return "Would remove this lock:\n" + lockInfo, nil
}
