package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Pause blocks a hook until the test releases it. Runs need write access to Dir.
type Pause struct {
	Dir string
	tb  testing.TB
}

// NewPause returns a Pause that does not block yet.
func NewPause(tb testing.TB) Pause {
	tb.Helper()
	return Pause{Dir: tb.TempDir(), tb: tb}
}

// Command returns the hook's shell command, which records its working directory for WaitForPause.
func (p Pause) Command() string {
	return fmt.Sprintf("pwd >%[1]s/at; mv %[1]s/at %[1]s/reached; while [ -e %[1]s/hold ]; do sleep 0.1; done", p.Dir)
}

// Block makes the hook wait until release is called.
func (p Pause) Block() (release func()) {
	p.tb.Helper()
	holdFile := filepath.Join(p.Dir, "hold")
	require.NoError(p.tb, os.RemoveAll(filepath.Join(p.Dir, "reached")))
	require.NoError(p.tb, os.WriteFile(holdFile, nil, 0o600))
	release = func() { require.NoError(p.tb, os.RemoveAll(holdFile)) }
	p.tb.Cleanup(release)
	return release
}

// WaitForPause waits for a hook to reach pause, and returns the hook's working directory.
func (e *Env) WaitForPause(pause Pause) string {
	e.TB.Helper()
	var dir []byte
	e.WaitUntil("a hook to pause", func() (bool, string) {
		var err error
		dir, err = os.ReadFile(filepath.Join(pause.Dir, "reached"))
		return err == nil, fmt.Sprint(err)
	})
	return string(dir[:len(dir)-1])
}

// SyncAndWaitForPlan is WaitForPlanSuccess for an event that does not change the head, such as a push to the base
// branch. It first runs a command, which makes Terrace reconcile with the forge.
func (p *PullRequest) SyncAndWaitForPlan() string {
	p.env.TB.Helper()
	p.RunCommand("terrace help")
	return p.WaitForPlanSuccess()
}

// AssertApplyRejected asserts that `terrace apply` writes no state and that the reply contains reason.
func (p *PullRequest) AssertApplyRejected(reason string) {
	p.env.TB.Helper()
	writeCount := len(p.env.Backend.Writes())
	require.Contains(p.env.TB, p.RunCommand("terrace apply"), reason)
	require.Len(p.env.TB, p.env.Backend.Writes(), writeCount)
}
