package test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"terrace/internal/testutil/testtools"
)

const (
	chartDir     = "../terrace"
	waitTimeout  = 3 * time.Minute
	pollInterval = 100 * time.Millisecond
)

func formatValuesFlag(example string) string {
	return "--values=" + filepath.Join(chartDir, "ci", example+"-values.yaml")
}

// runHelm runs Helm without the developer's configuration, so that it can only reach the cluster in kubeconfig.
func runHelm(t *testing.T, kubeconfig string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testtools.FindProgram(t, "helm"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// manifests maps "Kind/name" to the rendered object.
type manifests map[string]gjson.Result

func renderChart(t *testing.T, args ...string) manifests {
	t.Helper()
	output, err := runHelm(t, filepath.Join(t.TempDir(), "none"), append([]string{"template", "terrace", chartDir}, args...)...)
	require.NoError(t, err, output)
	objects := manifests{}
	for document := range strings.SplitSeq(strings.TrimPrefix(output, "---\n"), "\n---\n") {
		object := parseYAML(t, document)
		objects[object.Get("kind").Str+"/"+object.Get("metadata.name").Str] = object
	}
	return objects
}

func (m manifests) getServerPodTemplate() gjson.Result {
	return m["Deployment/terrace"].Get("spec.template")
}

func parseYAML(t *testing.T, text string) gjson.Result {
	t.Helper()
	jsonBytes, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err, text)
	return gjson.ParseBytes(jsonBytes)
}

func toStrings(list gjson.Result) []string {
	var items []string
	for _, item := range list.Array() {
		items = append(items, item.String())
	}
	return items
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func findFreePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// startProcess runs program until the test ends, and logs the tail of its output if the test fails.
func startProcess(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	cmd := exec.Command(testtools.FindProgram(t, program), args...)
	cmd.Env = []string{}
	cmd.Stdout, cmd.Stderr = log, log
	// Pdeathsig kills the process if the test binary crashes. It is bound to this OS thread, which must outlive the test.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // The process may have exited already.
		_ = cmd.Wait()
		log.Close()
		if text := readFile(t, log.Name()); t.Failed() {
			t.Logf("%s:\n%s", program, text[max(0, len(text)-6000):])
		}
	})
	return cmd
}
