// Package early runs the shim or the launcher from its init function if the process was started as one. Import it for
// its side effect.
//
// A plan starts about a dozen such processes, which would spend most of their startup initializing unused libraries. Go
// initializes a package as soon as its imports are initialized, so this one runs first as long as it has few imports.
package early

import (
	"os"
	"path/filepath"

	"terrace/runner/internal/shim"
	"terrace/runner/sandbox"
)

func init() { //nolint:gochecknoinits // It must run before other packages are initialized.
	switch filepath.Base(os.Args[0]) {
	case "tofu", "terraform":
		os.Exit(shim.Main())
	case sandbox.LauncherName:
		sandbox.Launch()
		os.Exit(0)
	}
}
