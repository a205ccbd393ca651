package test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"terrace/internal/testutil/testtools"
)

// pod runs a rendered Pod under bubblewrap as a kubelet would, with its user, environment, mounts and a read-only root.
// It shares the host network, so TERRACE_LISTEN is the only value that is overridden.
type pod struct {
	spec    gjson.Result
	files   map[string]map[string]string // The data of each Secret and ConfigMap, by object name.
	dir     string
	address string
	process *exec.Cmd
}

func startPod(t *testing.T, objects manifests, files map[string]map[string]string, address string) *pod {
	t.Helper()
	p := &pod{spec: objects.getServerPodTemplate().Get("spec"), files: files, dir: t.TempDir(), address: address}
	for _, object := range objects {
		p.addFiles(t, object)
	}
	for _, volume := range p.spec.Get("volumes").Array() {
		p.createVolume(t, volume)
	}
	for _, container := range p.spec.Get("initContainers").Array() {
		p.runCommand(t, container, toStrings(container.Get("command"))...)
	}
	// The shell writes the server's PID to a file for terminate.
	entrypoint := []string{"sh", "-c", `echo $$ > /tmp/pid && exec terrace "$@"`, "sh"}
	p.process = startProcess(t, "bwrap", p.buildBwrapArgs(t, p.getServerContainer(), append(entrypoint, toStrings(p.getServerContainer().Get("args"))...))...)
	return p
}

func (p *pod) getServerContainer() gjson.Result { return p.spec.Get("containers.0") }

// getProbeURL returns the URL of the server container's probe with the given name.
func (p *pod) getProbeURL(name string) string {
	return "http://" + p.address + p.getServerContainer().Get(name+".httpGet.path").Str
}

func (p *pod) terminate(t *testing.T) {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(readFile(t, filepath.Join(p.dir, "tmp", "pid"))))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
}

// runCommand runs command in container and returns its combined output.
func (p *pod) runCommand(t *testing.T, container gjson.Result, command ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), testtools.FindProgram(t, "bwrap"), p.buildBwrapArgs(t, container, command)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func (p *pod) addFiles(t *testing.T, object gjson.Result) {
	t.Helper()
	keys := map[string]string{}
	for key, value := range object.Get("data").Map() {
		keys[key] = value.Str
		if object.Get("kind").Str == "Secret" {
			decodedValue, err := base64.StdEncoding.DecodeString(value.Str)
			require.NoError(t, err)
			keys[key] = string(decodedValue)
		}
	}
	if len(keys) > 0 {
		p.files[object.Get("metadata.name").Str] = keys
	}
}

// createVolume reproduces the kubelet's layout: symlinks into a directory that is replaced on each update.
func (p *pod) createVolume(t *testing.T, volume gjson.Result) {
	t.Helper()
	dir := filepath.Join(p.dir, volume.Get("name").Str)
	require.NoError(t, os.Mkdir(dir, 0o777))
	require.NoError(t, os.Chmod(dir, 0o777))
	if volume.Get("emptyDir").Exists() {
		return
	}
	mode, sources := fs.FileMode(0o644), []gjson.Result{volume.Get("configMap")}
	if projectedVolume := volume.Get("projected"); projectedVolume.Exists() {
		mode, sources = fs.FileMode(projectedVolume.Get("defaultMode").Uint()), projectedVolume.Get("sources.#.secret").Array()
	}
	require.NoError(t, os.Symlink("..1", filepath.Join(dir, "..data")))
	for _, source := range sources {
		keys := p.files[source.Get("name").Str]
		for path, key := range mapPathsToKeys(source, keys) {
			require.Contains(t, keys, key, "the pod would never start")
			file := writeFile(t, filepath.Join(dir, "..1", path), keys[key])
			require.NoError(t, os.Chmod(file, mode))
			require.NoError(t, os.Symlink(filepath.Join("..data", path), filepath.Join(dir, path)))
			if os.Geteuid() == 0 {
				require.NoError(t, os.Chown(file, 0, int(p.spec.Get("securityContext.fsGroup").Int())))
			}
		}
	}
}

// mapPathsToKeys maps each file path to its key: the items listed in source, or all keys if it lists none.
func mapPathsToKeys(source gjson.Result, keys map[string]string) map[string]string {
	files := map[string]string{}
	for _, item := range source.Get("items").Array() {
		files[item.Get("path").Str] = item.Get("key").Str
	}
	if len(files) == 0 {
		for key := range keys {
			files[key] = key
		}
	}
	return files
}

func (p *pod) buildBwrapArgs(t *testing.T, container gjson.Result, command []string) []string {
	t.Helper()
	uid, gid := p.spec.Get("securityContext.runAsUser").String(), p.spec.Get("securityContext.runAsGroup").String()
	args := buildImageArgs(t, uid, gid)
	for _, variable := range container.Get("env").Array() {
		args = append(args, "--setenv", variable.Get("name").Str, variable.Get("value").Str)
	}
	for _, mount := range container.Get("volumeMounts").Array() {
		bindFlag := "--bind"
		if mount.Get("readOnly").Bool() {
			bindFlag = "--ro-bind"
		}
		args = append(args, bindFlag, filepath.Join(p.dir, mount.Get("name").Str), mount.Get("mountPath").Str)
	}
	args = append(args, "--setenv", "TERRACE_LISTEN", p.address, "--remount-ro", "/", "--chdir", "/", "--die-with-parent")
	if os.Geteuid() != 0 {
		return slices.Concat(args, []string{"--unshare-user", "--uid", uid, "--gid", gid}, command)
	}
	// In a user namespace root would keep its access to the files, so switch to the real UID instead.
	return slices.Concat(args, []string{"setpriv", "--reuid", uid, "--regid", gid, "--clear-groups", "--pdeathsig=KILL"}, command)
}

// buildImageArgs returns bubblewrap arguments that emulate the image: the host's system directories, the pinned tools
// and one user.
func buildImageArgs(t *testing.T, uid, gid string) []string {
	t.Helper()
	passwdFile := writeFile(t, filepath.Join(t.TempDir(), "passwd"), fmt.Sprintf("terrace:x:%s:%s::/home/terrace:/bin/sh\n", uid, gid))
	args := []string{"--clearenv", "--setenv", "PATH", "/usr/local/bin:/usr/bin:/bin", "--proc", "/proc", "--dev", "/dev"}
	for _, dir := range []string{"/etc/terrace", "/home", "/var/lib"} {
		args = append(args, "--dir", dir)
	}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/ssl"} {
		args = append(args, "--ro-bind-try", dir, dir)
	}
	args = append(args, "--ro-bind", passwdFile, "/etc/passwd", "--tmpfs", "/usr/local/bin")
	for _, program := range []string{testtools.BuildTerrace(t), testtools.FindProgram(t, "terragrunt"), testtools.FindProgram(t, "tofu")} {
		args = append(args, "--ro-bind", program, "/usr/local/bin/"+filepath.Base(program))
	}
	return args
}
