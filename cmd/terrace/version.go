package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kong"
)

// version is set by the linker in a release.
var version string

type versionCommand struct{}

// Run prints the version, the Go version and the platform.
func (versionCommand) Run(cli *kong.Context) error {
	_, err := fmt.Fprintf(cli.Stdout, "terrace %s (%s, %s/%s)\n", getVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

// getVersion returns the release version, or else the version that the go command derived from git, or else "devel".
func getVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}
