package policy_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/policy"
	"terrace/internal/testutil/testtools"
	"terrace/runner"
)

const (
	plan           = `{"resource_changes": [{"address": "random_pet.a", "type": "random_pet", "change": {"actions": ["delete"]}}]}`
	denyDeleteRule = "package main\ndeny contains msg if {\n some r in input.resource_changes\n" +
		" \"delete\" in r.change.actions\n msg := r.address\n}\n"
)

func newConftestRunner(t *testing.T) policy.RunFunc {
	t.Helper()
	return func(ctx context.Context, spec runner.CheckSpec) (runner.CheckResult, error) {
		fsys := fstest.MapFS{}
		for name, content := range spec.Files {
			fsys[name] = &fstest.MapFile{Data: content}
		}
		var stdout, stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, testtools.FindProgram(t, spec.Program), spec.Args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &stdout, &stderr
		require.NoError(t, os.CopyFS(cmd.Dir, fsys))
		if err := cmd.Run(); cmd.ProcessState == nil {
			return runner.CheckResult{}, err
		}
		return runner.CheckResult{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), ExitCode: cmd.ProcessState.ExitCode()}, nil
	}
}

func newRegoPolicy(name, text string) policy.Policy {
	return policy.New(name, map[string][]byte{"main.rego": []byte(text)})
}

func TestCheck_ReturnsFindings(t *testing.T) {
	t.Parallel()
	deniedResult := policy.Result{Denials: []policy.Finding{{Policy: "p", Message: "random_pet.a"}}}
	for name, tc := range map[string]struct {
		policy   policy.Policy
		expected policy.Result
	}{
		"denial": {newRegoPolicy("p", denyDeleteRule), deniedResult},
		"pass":   {newRegoPolicy("p", "package main\ndeny contains \"no\" if input.nothing\n"), policy.Result{}},
		"warning": {newRegoPolicy("p", "package main\nwarn contains \"hm\" if input.resource_changes\n"), policy.Result{
			Warnings: []policy.Finding{{Policy: "p", Message: "hm"}},
		}},
		"old syntax in another namespace, with a BOM": {newRegoPolicy("p",
			"\uFEFFpackage acme.tags\r\ndeny[msg] {\r\n msg := input.resource_changes[_].address\r\n}\r\n"), deniedResult},
		"data": {policy.New("p", map[string][]byte{
			"main.rego":        []byte("package main\ndeny contains r.address if {\n some r in input.resource_changes\n r.type in data.banned\n}\n"),
			"data/banned.yaml": []byte("banned: [random_pet]"),
			"fixture.json":     []byte("not JSON"),
		}), deniedResult},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, tc.expected, policy.Check(t.Context(), newConftestRunner(t), []policy.Policy{tc.policy}, []byte(plan)))
		})
	}
}

func TestCheck_InvalidPolicyBlocksPlan(t *testing.T) {
	t.Parallel()
	for cause, brokenPolicy := range map[string]policy.Policy{
		"rego_parse_error":  newRegoPolicy("p", "package main\ndeny contains {{"),
		"checked nothing":   newRegoPolicy("p", "package main\ndenny contains \"no\" if true\n"),
		"no .rego file":     policy.New("p", map[string][]byte{"README.md": nil}),
		"could not be read": policy.LoadFromFS("p", fstest.MapFS{}, "policy"),
		"at most":           policy.LoadFromFS("p", fstest.MapFS{"a.rego": {Data: make([]byte, 17<<20)}}, "."),
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			result := policy.Check(t.Context(), newConftestRunner(t), []policy.Policy{brokenPolicy}, []byte(plan))
			require.Len(t, result.Failures, 1)
			assert.Contains(t, result.Failures[0].Message, cause)
			assert.Equal(t, []string{"p"}, result.ListBlockingPolicies())
		})
	}
}

func TestCheck_MissingConftestBlocksPlan(t *testing.T) {
	t.Parallel()
	runMissingProgram := func(context.Context, runner.CheckSpec) (runner.CheckResult, error) {
		return runner.CheckResult{}, errors.New("not on PATH")
	}
	result := policy.Check(t.Context(), runMissingProgram, []policy.Policy{newRegoPolicy("p", denyDeleteRule)}, []byte(plan))
	assert.Equal(t, []policy.Finding{{Policy: "p", Message: "conftest could not be run: not on PATH"}}, result.Failures)
}

func TestCheck_IsolatesPolicyExceptions(t *testing.T) {
	t.Parallel()
	exception := newRegoPolicy("repo", "package main\nexception contains [\"\"] if true\ndeny contains \"no\" if input.nothing\n")
	result := policy.Check(t.Context(), newConftestRunner(t), []policy.Policy{
		newRegoPolicy("server", denyDeleteRule), exception,
	}, []byte(plan))
	assert.Equal(t, []string{"server"}, result.ListBlockingPolicies())
}

func TestLoadFromDisk_ReadsConfigMapOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{"..2027/main.rego": {Data: []byte(denyDeleteRule + "default limit := 1\n")}}))
	require.NoError(t, os.Symlink("..2027", filepath.Join(dir, "..data")))
	require.NoError(t, os.Symlink("..data/main.rego", filepath.Join(dir, "main.rego")))

	policies := []policy.Policy{policy.LoadFromDisk("directory", dir), policy.LoadFromDisk("file", filepath.Join(dir, "main.rego"))}
	expected := []policy.Finding{{Policy: "directory", Message: "random_pet.a"}, {Policy: "file", Message: "random_pet.a"}}
	assert.Equal(t, policy.Result{Denials: expected}, policy.Check(t.Context(), newConftestRunner(t), policies, []byte(plan)))
}
