package test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/config"
	"terrace/internal/testutil/testtools"
)

// readPinnedVersions returns the tool versions in the Dockerfile, by lower-case tool name.
func readPinnedVersions(t *testing.T) map[string]string {
	t.Helper()
	versions := map[string]string{}
	for _, match := range regexp.MustCompile(`ARG (\w+)_VERSION=(\S+)`).FindAllStringSubmatch(readFile(t, testtools.JoinRoot("Dockerfile")), -1) {
		versions[strings.ToLower(match[1])] = match[2]
	}
	require.Len(t, versions, 3)
	return versions
}

func TestDockerfile_PinsTestedToolVersions(t *testing.T) {
	t.Parallel()
	for tool, version := range readPinnedVersions(t) {
		assert.Regexp(t, `\b`+tool+`(=|@v)`+regexp.QuoteMeta(version)+`\s`, readFile(t, testtools.JoinRoot("Makefile")))
	}
}

func TestCompose_UsesKnownVariables(t *testing.T) {
	t.Parallel()
	compose := parseYAML(t, readFile(t, testtools.JoinRoot("compose.yaml")))
	service := compose.Get("services.terrace")
	require.NotEmpty(t, service.Get("environment").Map())
	for name, file := range service.Get("environment").Map() {
		assert.Contains(t, config.ListVariables(), name)
		assert.Contains(t, toStrings(service.Get("secrets")), strings.TrimPrefix(file.Str, "/run/secrets/"))
	}
}

// Runs the Dockerfile's download step in a local shell against a fake release server.
func TestDockerfile_VerifiesChecksums(t *testing.T) {
	t.Parallel()
	_, script, _ := strings.Cut(readFile(t, testtools.JoinRoot("Dockerfile")), "RUN <<'END'\n")
	script, _, _ = strings.Cut(script, "\nEND\n")
	versions := readPinnedVersions(t)
	runDownloadStep := func(t *testing.T, arch string, assets map[string]string) (dir, output string, err error) {
		t.Helper()
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if assets[r.URL.Path] == "" {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, assets[r.URL.Path])
		}))
		defer server.Close()
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		cmd.Dir = t.TempDir()
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "RELEASES=" + server.URL, "TARGETARCH=" + arch}
		for tool, version := range versions {
			cmd.Env = append(cmd.Env, strings.ToUpper(tool)+"_VERSION="+version)
		}
		text, err := cmd.CombinedOutput()
		return cmd.Dir, string(text), err
	}

	for _, arch := range []string{"amd64", "arm64"} {
		dir, output, err := runDownloadStep(t, arch, buildReleaseAssets(t, versions))
		require.NoError(t, err, output)
		for _, program := range []string{"terragrunt", "tofu", "conftest"} {
			assert.Equal(t, program+" for "+arch, readFile(t, filepath.Join(dir, "bin", program)))
		}
	}
	for path := range buildReleaseAssets(t, versions) {
		if strings.Contains(path, "arm64") {
			continue
		}
		assets := buildReleaseAssets(t, versions)
		assets[path] = "something else"
		_, output, err := runDownloadStep(t, "amd64", assets)
		require.Error(t, err, path)
		assert.Contains(t, output, "sha256sum: ", path)
	}
}

// buildReleaseAssets returns small fake assets, keyed by the URL paths of the real releases.
func buildReleaseAssets(t *testing.T, versions map[string]string) map[string]string {
	t.Helper()
	assets := map[string]string{}
	addAsset := func(repo, version, checksums, name, content string) {
		dir := "/" + repo + "/releases/download/v" + version + "/"
		assets[dir+name] = content
		assets[dir+checksums] += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(content)), name)
	}
	tofu, conftest := versions["opentofu"], versions["conftest"]
	for arch, archAlias := range map[string]string{"amd64": "x86_64", "arm64": "arm64"} {
		addAsset("gruntwork-io/terragrunt", versions["terragrunt"], "SHA256SUMS", "terragrunt_linux_"+arch, "terragrunt for "+arch)
		addAsset("opentofu/opentofu", tofu, "tofu_"+tofu+"_SHA256SUMS", "tofu_"+tofu+"_linux_"+arch+".tar.gz", buildArchive(t, "tofu", arch))
		addAsset("open-policy-agent/conftest", conftest, "checksums.txt", "conftest_"+conftest+"_Linux_"+archAlias+".tar.gz", buildArchive(t, "conftest", arch))
	}
	return assets
}

func buildArchive(t *testing.T, program, arch string) string {
	t.Helper()
	content := program + " for " + arch
	var buffer bytes.Buffer
	gzipWriter := gzip.NewWriter(&buffer)
	tarWriter := tar.NewWriter(gzipWriter)
	require.NoError(t, tarWriter.WriteHeader(&tar.Header{Name: program, Mode: 0o755, Size: int64(len(content))}))
	_, err := io.WriteString(tarWriter, content)
	require.NoError(t, err)
	require.NoError(t, tarWriter.Close())
	require.NoError(t, gzipWriter.Close())
	return buffer.String()
}
