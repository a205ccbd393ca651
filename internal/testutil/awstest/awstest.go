// Package awstest runs moto, an AWS emulator, on loopback, and provides the environment
// variables that direct Terragrunt, OpenTofu, Terraform and the AWS provider to it.
package awstest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
)

const (
	// Region is the region of every request that Server makes.
	Region = "us-east-1"
	// DefaultAccountID is the account of the credentials in Server.Env.
	DefaultAccountID = "123456789012"

	accessKeyID  = "dummy-access-key-id"
	startTimeout = 2 * time.Minute
)

// Server is one moto process. Its methods fail the test on any unexpected response.
type Server struct {
	// URL is the endpoint of every AWS service.
	URL string
	// Env contains the NAME=value pairs to append to the environment of a process that uses the server.
	Env []string

	tb        testing.TB
	accountID string
}

// Start starts an empty moto server that stops when the test ends. The test fails
// if moto or a process with Server.Env sends an HTTP request to a host other than loopback.
func Start(tb testing.TB) *Server {
	tb.Helper()
	cliConfig, err := testtools.WriteCLIConfigForMirror(tb.TempDir(), testtools.FindAWSProviderMirror(tb))
	require.NoError(tb, err)
	env := slices.Concat(startRejectingProxy(tb), []string{
		"AWS_ACCESS_KEY_ID=" + accessKeyID, "AWS_SECRET_ACCESS_KEY=dummy-secret-access-key", "AWS_REGION=" + Region,
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
		"TF_CLI_CONFIG_FILE=" + cliConfig,
	})
	url := startMoto(tb, env)
	env = slices.Concat(clearInheritedSettings(), env, []string{"AWS_ENDPOINT_URL=" + url})
	return &Server{URL: url, Env: env, tb: tb, accountID: DefaultAccountID}
}

// isAWSSetting reports whether the NAME=value pair could select a real account or endpoint.
func isAWSSetting(pair string) bool {
	return regexp.MustCompile(`^(AWS_|MOTO_|(TG|TERRAGRUNT)_(IAM|AUTH)_)`).MatchString(pair)
}

// clearInheritedSettings returns an empty assignment for each AWS setting in the environment of this process.
func clearInheritedSettings() []string {
	var env []string
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); isAWSSetting(pair) {
			env = append(env, name+"=")
		}
	}
	return env
}

// startRejectingProxy starts an HTTP proxy that fails the test on any request, and returns the variables that select it.
func startRejectingProxy(tb testing.TB) []string {
	tb.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tb.Errorf("rejected a request to a host other than loopback: %s %s (User-Agent %q)", r.Method, r.RequestURI, r.UserAgent())
		http.Error(w, "requests must stay on loopback", http.StatusForbidden)
	}))
	tb.Cleanup(proxy.Close)
	var env []string
	for name, value := range map[string]string{
		"http_proxy": proxy.URL, "https_proxy": proxy.URL, "all_proxy": proxy.URL, "no_proxy": "127.0.0.1,localhost",
	} {
		env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	return env
}

// startMoto starts moto on a free port with env added to its environment, and returns its URL.
func startMoto(tb testing.TB, env []string) string {
	tb.Helper()
	program := testtools.JoinToolsDir("aws", "bin", "moto_server")
	require.FileExists(tb, program, "run `make tools`")
	log, err := os.Create(filepath.Join(tb.TempDir(), "moto.log"))
	require.NoError(tb, err)
	defer log.Close()

	// The shell stops moto when stdin closes, which also happens if the test binary crashes.
	cmd := exec.Command("sh", "-c", `"$0" --host 127.0.0.1 --port 0 & read -r line; kill $!; wait`, program)
	// Inherited settings are removed rather than cleared, because botocore rejects empty values.
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), isAWSSetting), env, []string{"MOTO_EC2_LOAD_DEFAULT_AMIS=false"})
	cmd.Stdout, cmd.Stderr = log, log
	stdin, err := cmd.StdinPipe()
	require.NoError(tb, err)
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		require.NoError(tb, stdin.Close())
		require.NoError(tb, cmd.Wait())
	})

	url, err := waitForURL(log.Name())
	require.NoError(tb, err)
	return url
}

// waitForURL returns the URL that moto writes to logFile once it is listening.
func waitForURL(logFile string) (string, error) {
	pattern := regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\s`)
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(50 * time.Millisecond) {
		output, err := os.ReadFile(logFile)
		if err != nil {
			return "", fmt.Errorf("read moto's log: %w", err)
		}
		if match := pattern.FindSubmatch(output); match != nil {
			return string(match[1]), nil
		}
		if time.Now().After(deadline) {
			return "", fmt.Errorf("moto did not start listening within %s:\n%s", startTimeout, output)
		}
	}
}
