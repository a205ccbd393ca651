// Package outputstest produces real OpenTofu and Terraform plans and outputs for tests.
package outputstest

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
	"terrace/internal/tfplan"
)

// Inputs are the values of a module's variables, as JSON.
type Inputs map[string]string

// RootModule is a root module with local state that uses only the built-in provider.
type RootModule struct {
	t         *testing.T
	tool, dir string
}

// RunWithEachTool runs test in parallel subtests with OpenTofu and with Terraform.
func RunWithEachTool(t *testing.T, test func(t *testing.T, tool string)) {
	t.Helper()
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			test(t, tool)
		})
	}
}

// New creates a root module with code as its main.tf.
func New(t *testing.T, tool, code string) *RootModule {
	t.Helper()
	root := &RootModule{t: t, tool: testtools.FindProgram(t, tool), dir: t.TempDir()}
	root.WriteFile("main.tf", code)
	return root
}

// WriteFile creates or replaces the file name in the module.
func (r *RootModule) WriteFile(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(r.t, os.WriteFile(path, []byte(content), 0o600))
}

// RunTool runs OpenTofu or Terraform with args and returns its standard output.
func (r *RootModule) RunTool(args ...string) []byte {
	r.t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(r.t.Context(), r.tool, args...)
	command.Dir, command.Stderr = r.dir, &stderr
	command.Env = []string{"HOME=" + r.dir, "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color"}
	stdout, err := command.Output()
	require.NoError(r.t, err, stderr.String())
	return stdout
}

func (r *RootModule) writeInputs(inputs Inputs) {
	r.t.Helper()
	values := map[string]json.RawMessage{}
	for name, value := range inputs {
		values[name] = json.RawMessage(value)
	}
	text, err := json.Marshal(values)
	require.NoError(r.t, err)
	r.WriteFile("terraform.tfvars.json", string(text))
}

// Plan creates and parses a plan with inputs and flags.
func (r *RootModule) Plan(inputs Inputs, flags ...string) *tfplan.Plan {
	r.t.Helper()
	r.writeInputs(inputs)
	r.RunTool(append([]string{"plan", "-out=saved"}, flags...)...)
	plan, err := tfplan.Parse(r.RunTool("show", "-json", "saved"))
	require.NoError(r.t, err)
	return plan
}

// Apply plans and applies with inputs and flags.
func (r *RootModule) Apply(inputs Inputs, flags ...string) {
	r.t.Helper()
	r.writeInputs(inputs)
	r.RunTool(append([]string{"apply", "-auto-approve"}, flags...)...)
}

// ReadOutputs returns the outputs in the state.
func (r *RootModule) ReadOutputs() tfplan.Outputs {
	r.t.Helper()
	var outputs tfplan.Outputs
	require.NoError(r.t, json.Unmarshal(r.RunTool("output", "-json"), &outputs))
	return outputs
}
