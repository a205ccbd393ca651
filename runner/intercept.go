package runner

import (
	"os"

	_ "terrace/runner/early" // It has dealt with the shim and the launcher.
	"terrace/runner/sandbox"
)

// Intercept runs the helper and exits if the runner started this process as a helper. Call it first in main or
// TestMain.
func Intercept() {
	if os.Args[0] == initProcessName {
		os.Exit(runInit())
	}
}

// ProtectProcess prevents runs from reading this process's memory and environment. New calls it if the sandbox is
// enabled.
func ProtectProcess() error { return sandbox.ProtectProcess() }
