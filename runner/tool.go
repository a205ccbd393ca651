package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terrace/internal/tfplan"
	"terrace/runner/internal/toolchain"
)

// tool runs OpenTofu or Terraform in one working directory.
type tool struct {
	run    *run
	dir    string
	access access
	// variableArgs are the call's -var and -var-file arguments. OpenTofu needs them for every command, because they can
	// configure its backend and encryption.
	variableArgs []string
	// onStderr, if set, receives each command's masked stderr in complete lines.
	onStderr func(lines string)
}

// toolError is a failure of OpenTofu or Terraform, with the stderr that Terragrunt's retry rules match.
type toolError struct {
	failure *Failure
	stderr  string
}

func (e *toolError) Error() string { return e.failure.Error() }

func (e *toolError) Unwrap() error { return e.failure }

// runCommand runs the binary with args. Exit codes other than 0 and successCodes produce a *toolError.
func (t tool) runCommand(ctx context.Context, args []string, stdout io.Writer, successCodes ...int) (int, error) {
	engine := t.run.tools.Engine
	p := process{path: engine.Path, args: append([]string{engine.Path}, args...), dir: t.dir, access: t.access, stdout: stdout}
	p.interruptOnlyLeader = args[0] != "init"
	p.abortStalledConnections = args[0] == "apply"
	if args[0] == "init" {
		p.path, p.args = t.run.runner.options.SelfPath, buildInitArgs(engine.Path, engine.Name == toolchain.OpenTofu, args)
	}
	stderr := &excerptBuffer{limit: maxExcerptBytes}
	p.stderr = t.run.log.newWriter(func(lines string) {
		if stderr.add(lines); t.onStderr != nil {
			t.onStderr(lines)
		}
	})
	var code int
	err := t.runWithoutChecksums(func() (err error) {
		code, err = t.run.exec(ctx, p)
		return err
	})
	if err == nil && code != 0 && !slices.Contains(successCodes, code) {
		fallback := fmt.Sprintf("%s %s exited with code %d.", engine.Name, args[0], code)
		err = &toolError{t.run.parseFailure(stderr.String(), t.dir, fallback), stderr.String()}
	}
	return code, err
}

// runForText runs a command and returns its masked, human-readable output.
func (t tool) runForText(ctx context.Context, args []string) (string, error) {
	stdout := &excerptBuffer{limit: maxTextBytes}
	_, err := t.runCommand(ctx, args, t.run.log.newWriter(stdout.add))
	return strings.Trim(t.run.masker.sanitize(stdout.String()), "\n"), err
}

func (t tool) runInit(ctx context.Context, args []string) error {
	t.clearVerifiedProviders()
	existingPaths := t.listDataEntries()
	defer func() {
		for _, path := range t.listDataEntries() {
			if !slices.Contains(existingPaths, path) {
				t.run.initCreatedPaths.Store(path, true)
			}
		}
	}()
	if _, err := t.runCommand(ctx, appendFlags(args, "-input=false", "-no-color"), t.run.log.newWriter(discardLines)); err != nil {
		return err
	}
	t.recordVerifiedProviders()
	t.recordBackendPresence()
	return nil
}

func (t tool) appendVariableArgs(command []string) []string {
	if t.run.tools.Engine.Name != toolchain.OpenTofu {
		return command
	}
	return slices.Concat(command, t.variableArgs)
}

// runQuery runs an internal command, whose stdout is data and is not logged.
func (t tool) runQuery(ctx context.Context, stdout *dataBuffer, command []string, operands ...string) error {
	_, err := t.withoutCLIArgs().runCommand(ctx, slices.Concat(t.appendVariableArgs(command), operands), stdout)
	return err
}

// withoutCLIArgs returns t without the variables that add arguments to its commands.
func (t tool) withoutCLIArgs() tool {
	t.access = t.access.withEnv(t.access.env.removeIf(func(name string) bool { return strings.HasPrefix(name, "TF_CLI_ARGS") }))
	return t
}

func (t tool) runForJSON(ctx context.Context, command string, operands ...string) ([]byte, error) {
	stdout := &dataBuffer{limit: maxDataBytes}
	if err := t.runQuery(ctx, stdout, []string{command, "-json", "-no-color"}, operands...); err != nil {
		return nil, err
	}
	if stdout.hasOverflowed {
		return nil, &Failure{Summary: fmt.Sprintf("`%s -json` printed more than %d MiB. Split the unit.", command, maxDataBytes>>20)}
	}
	return stdout.data, nil
}

func (t tool) readOutputs(ctx context.Context) (tfplan.Outputs, error) {
	stdout, err := t.runForJSON(ctx, "output")
	if err != nil {
		return nil, err
	}
	outputs, err := parseOutputs(stdout)
	t.run.maskSensitiveOutputs(outputs)
	return outputs, err
}

func parseOutputs(stdout []byte) (tfplan.Outputs, error) {
	outputs := tfplan.Outputs{}
	// Warnings may precede or follow the JSON object.
	if start := bytes.Index(stdout, []byte("\n{")); !bytes.HasPrefix(stdout, []byte("{")) && start >= 0 {
		stdout = stdout[start:]
	}
	if err := json.NewDecoder(bytes.NewReader(stdout)).Decode(&outputs); err != nil {
		return nil, &Failure{Summary: "`output -json` did not print outputs."}
	}
	return outputs, nil
}

func (r *run) maskSensitiveOutputs(outputs tfplan.Outputs) {
	for _, output := range outputs {
		if output.Sensitive {
			r.masker.addJSON(output.Value, true)
		}
	}
}

// getRepoPath returns the repository-relative path of the file name in the working directory.
func (t tool) getRepoPath(name string) string {
	path, _ := t.run.toRepoPath(filepath.Join(t.dir, name))
	return path
}

// writeFile replaces the file name in the working directory.
func (t tool) writeFile(name string, content []byte) error {
	path := t.getRepoPath(name)
	if err := t.run.root.RemoveAll(path); err != nil {
		return err
	}
	file, err := t.run.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// appendFlags adds flags after args, where they take precedence.
func appendFlags(args []string, flags ...string) []string { return slices.Concat(args, flags) }
