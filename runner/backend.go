package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terrace/runner/internal/cliflags"
	"terrace/runner/sandbox"
)

// backendRecordFile is the file in the data directory in which `init` records the backend.
const backendRecordFile = "terraform.tfstate"

const defaultWorkspace = "default"

// backendRecord is the backend that `init` configured. Type is empty for a module that declares none.
type backendRecord struct {
	Type   string `json:"type"`
	Config struct {
		Path         string `json:"path"`
		WorkspaceDir string `json:"workspace_dir"`
	} `json:"config"`
}

func (t tool) dataDir() string {
	return resolvePath(t.dir, cmp.Or(t.access.env["TF_DATA_DIR"], ".terraform"))
}

// readDataFile returns the start of the file name in the data directory, as readFilePrefix does.
func (t tool) readDataFile(name string) []byte {
	repoPath, _ := t.run.toRepoPath(filepath.Join(t.dataDir(), name))
	return t.run.readFilePrefix(repoPath)
}

// checkStateIsPersistent rejects a state that would not outlive the run, such as the local one of a unit without a
// backend. The resources would be created and their state lost. args may contain flags that redirect a local state.
func (t tool) checkStateIsPersistent(args []string) error {
	backend, err := t.readBackend()
	switch {
	case err != nil:
		return err
	case backend.Type == "inmem":
		return &Failure{Summary: "The unit keeps its state in memory, where it would be lost. Configure a remote backend.", IsIndependent: true}
	case (backend.Type == "" || backend.Type == "local") && t.isEphemeralPath(t.findLocalStatePath(backend, args)):
		return &Failure{
			Summary: "The unit stores its state inside the checkout, where it would be lost. Configure a remote backend.", IsIndependent: true,
		}
	}
	return nil
}

// findLocalStatePath returns the path to which an apply with args writes the state of a local backend.
func (t tool) findLocalStatePath(backend backendRecord, args []string) string {
	statePath := backend.Config.Path
	if workspace := t.readWorkspace(); workspace != defaultWorkspace {
		statePath = filepath.Join(backend.Config.WorkspaceDir, workspace)
	}
	args = slices.Concat(strings.Fields(t.access.env["TF_CLI_ARGS"]+" "+t.access.env["TF_CLI_ARGS_apply"]), args)
	for _, flag := range []string{"state", "state-out"} {
		if value, isSet := cliflags.GetString(args, flag); isSet {
			statePath = value
		}
	}
	return resolvePath(t.dir, statePath)
}

// readSelectedWorkspace returns the workspace that the environment or `workspace select` has selected, or "".
func (t tool) readSelectedWorkspace() string {
	return cmp.Or(t.access.env["TF_WORKSPACE"], strings.TrimSpace(string(t.readDataFile("environment"))))
}

// readWorkspace returns the selected workspace, or the default one.
func (t tool) readWorkspace() string {
	return cmp.Or(t.readSelectedWorkspace(), defaultWorkspace)
}

// isEphemeralPath reports whether path is in a checkout, directly or through a symbolic link such as TMPDIR.
func (t tool) isEphemeralPath(path string) bool {
	checkoutsDir := t.run.runner.checkouts.Dir
	for ancestor := path; ; ancestor = filepath.Dir(ancestor) {
		if target, err := filepath.EvalSymlinks(ancestor); err == nil || ancestor == filepath.Dir(ancestor) {
			return sandbox.ContainsPath(checkoutsDir, path) || sandbox.ContainsPath(checkoutsDir, target)
		}
	}
}

// recordBackendPresence must follow a successful `init`: only then does a missing record mean that the module has no backend.
func (t tool) recordBackendPresence() {
	_, err := os.Lstat(filepath.Join(t.dataDir(), backendRecordFile))
	t.run.implicitBackends.Store(t.dir, errors.Is(err, fs.ErrNotExist))
}

// readBackend returns the backend of the working directory, or a Failure if it is unknown.
func (t tool) readBackend() (backendRecord, error) {
	var record struct {
		Backend backendRecord `json:"backend"`
	}
	content := t.readDataFile(backendRecordFile)
	if isImplicit, _ := t.run.implicitBackends.Load(t.dir); len(content) == 0 && isImplicit == true {
		return backendRecord{}, nil
	}
	if json.Unmarshal(content, &record) != nil {
		return backendRecord{}, &Failure{
			Summary: "The unit's backend is unknown: `init` did not run, or its record in the data directory is missing or invalid.",
			Detail:  "Check that no hook deletes .terraform/" + backendRecordFile + ", and that TF_DATA_DIR is inside the repository.",
		}
	}
	return record.Backend, nil
}
