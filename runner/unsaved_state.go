package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"terrace/runner/bundle"
)

// stateQueryTimeout limits a read of the backend after an apply, when the run may already be cancelled.
const stateQueryTimeout = 15 * time.Second

// runStateChange runs the apply with args, and records whether its state may not have reached the backend.
// erroredStatePath is the repository path of the file to which OpenTofu or Terraform writes such a state.
func (a *applyRun) runStateChange(ctx context.Context, t tool, args []string, erroredStatePath string) (err error) {
	if a.startTime, err = a.readFileSystemTime(); err != nil {
		return err
	}
	a.tool = t
	var hasWriteFailed bool
	t.onStderr = func(lines string) {
		hasWriteFailed = hasWriteFailed || strings.Contains(lines, "Failed to persist state") || strings.Contains(lines, "Failed to save state")
	}
	stdout := &excerptBuffer{limit: maxTextBytes}
	exitCode, err := t.runCommand(ctx, args, a.log.newWriter(stdout.add))
	a.result.Text = strings.Trim(a.masker.sanitize(stdout.String()), "\n")
	if err == nil {
		return nil
	}
	a.result.Apply.ErroredState = readRegularFile(a.root, erroredStatePath, bundle.MaxBytes)
	// Any other exit code is a signal or a crash. Without a code, the launcher was lost or stopped the program.
	hasExited := exitCode == 1 || exitCode == 0 && errors.Is(err, ctx.Err())
	a.result.Apply.IsStateUnsaved = !hasExited || hasWriteFailed || len(a.result.Apply.ErroredState) > 0
	return err
}

// writtenState is a state file in the run's directories.
type writtenState struct {
	stateFile

	root    *os.Root
	name    string
	content []byte
}

// rescueStates adds to the result each state that was written since the apply began and would be deleted with the
// checkout. It returns applyErr, or a Failure if that is nil and there is such a state. All processes must have exited.
func (a *applyRun) rescueStates(ctx context.Context, applyErr error) error {
	if a.startTime.IsZero() {
		return applyErr
	}
	runDir, err := os.OpenRoot(a.checkout.Dir)
	if err != nil {
		return cmp.Or(applyErr, err)
	}
	defer runDir.Close()
	changedPaths, err := a.checkout.ListChangedPaths()
	if err != nil {
		changedPaths = []string{"."}
	}
	result := &a.result.Apply
	states := slices.Concat(a.findWrittenStates(a.root, changedPaths), a.findWrittenStates(runDir, []string{"home", "tmp"}))
	if len(states)+len(result.ErroredState) == 0 {
		return applyErr
	}

	// If the backend itself is one of these files, it must not vouch for them.
	for _, state := range states {
		if !bytes.Equal(state.content, result.ErroredState) {
			_ = state.root.Remove(state.name) // The sandbox gives a run no means to make a file immutable.
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stateQueryTimeout)
	defer cancel()
	current, _, err := a.tool.pullState(ctx)
	if err == nil {
		result.BackendSerial = &current.Serial
	}
	erroredState, _ := parseStateFile(result.ErroredState)
	var names []string
	for _, state := range selectUnsavedStates(states, current, erroredState) {
		names, result.ErroredState = append(names, state.name), append(result.ErroredState, state.content...)
	}
	if len(names) == 0 {
		return applyErr
	}
	result.IsStateUnsaved = true
	return cmp.Or[error](applyErr, &Failure{
		Summary: "The run wrote a state inside its checkout, which is deleted. Configure a remote backend for it.",
		Detail:  a.masker.sanitize(strings.Join(names, "\n")),
	})
}

// selectUnsavedStates returns the newest of states for each lineage, unless one of savedStates is at least as new. That
// excludes backups, and the output of a hook's `state pull`.
func selectUnsavedStates(states []writtenState, savedStates ...stateFile) (unsaved []writtenState) {
	slices.SortStableFunc(states, func(a, b writtenState) int { return cmp.Compare(b.Serial, a.Serial) })
	for _, state := range states {
		supersedes := func(saved stateFile) bool { return saved.Lineage == state.Lineage && saved.Serial >= state.Serial }
		if !slices.ContainsFunc(savedStates, supersedes) {
			unsaved, savedStates = append(unsaved, state), append(savedStates, state.stateFile)
		}
	}
	return unsaved
}

// findWrittenStates returns the states under paths that were modified since the apply began, whatever their names.
func (a *applyRun) findWrittenStates(root *os.Root, paths []string) (states []writtenState) {
	visit := func(name string, entry fs.DirEntry, walkErr error) error {
		if walkErr != nil {
			return fs.SkipDir
		}
		if entry.IsDir() && path.Base(path.Dir(name)) == ".terraform" && (entry.Name() == "modules" || entry.Name() == "providers") {
			return fs.SkipDir // A state in a downloaded package is a fixture.
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !info.ModTime().Before(a.startTime) {
			if content := readJSONWithLineage(root, name); content != nil {
				if state, isState := parseStateFile(content); isState {
					states = append(states, writtenState{stateFile: state, root: root, name: name, content: content})
				}
			}
		}
		return nil
	}
	for _, name := range paths {
		_ = fs.WalkDir(root.FS(), name, visit) // visit returns no error.
	}
	return states
}

// readJSONWithLineage returns the file name, or nil if its first bytes show that it is not a state.
func readJSONWithLineage(root *os.Root, name string) []byte {
	if !bytes.Contains(readRegularFile(root, name, stateHeaderSize), []byte(`"lineage"`)) {
		return nil
	}
	return readRegularFile(root, name, bundle.MaxBytes)
}

// readRegularFile returns at most limit bytes of the file name, or nil if it is not a readable regular file.
func readRegularFile(root *os.Root, name string, limit int64) []byte {
	file, err := bundle.OpenRegular(root, name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	return content
}
