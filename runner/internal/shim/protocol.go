// Package shim replaces OpenTofu or Terraform inside a run. It forwards its invocation to the runner and executes the
// reply.
package shim

import "terrace/runner/internal/providers/protocol"

// AddressVariable is the environment variable that contains the runner's authentication token and listen address.
const AddressVariable = "TF_SHIM_ADDRESS"

// Call is one invocation of the shim.
type Call struct {
	// Args exclude the program name.
	Args []string `json:"args"`
	Dir  string   `json:"dir"`
	Env  []string `json:"env"`
}

// Reply is the output and the exit code for the shim.
type Reply struct {
	Stdout   string `json:"stdout,omitempty"`
	Stderr   string `json:"stderr,omitempty"`
	ExitCode int    `json:"exitCode,omitempty"`
	// ExecPath, if set, is a program that the shim execs with its own arguments.
	ExecPath string `json:"become,omitempty"`
}

// request has one of its fields set. A connection carries one request.
type request struct {
	Call      *Call             `json:"call,omitempty"`
	Providers *protocol.Request `json:"providers,omitempty"`
}

type response struct {
	Reply     Reply             `json:"reply,omitzero"`
	Providers protocol.Response `json:"offer,omitzero"`
	Error     string            `json:"error,omitempty"`
}
