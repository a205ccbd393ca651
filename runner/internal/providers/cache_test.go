package providers_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeregistry"
	"terrace/runner/internal/providers"
	"terrace/runner/internal/providers/protocol"
)

func isZip(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/zip") }

func TestFetchProviders_FailedDownloadIsNotCached(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	zipContent := r.server.GetZip(alpha1)
	writeTruncated := func(w http.ResponseWriter) {
		w.Header().Set("Content-Length", strconv.Itoa(len(zipContent)))
		_, _ = w.Write(zipContent[:len(zipContent)/2])
	}
	for cause, respond := range map[string]func(http.ResponseWriter){
		"was interrupted":             writeTruncated,
		"does not match the checksum": func(w http.ResponseWriter) { _, _ = w.Write(r.server.GetZip(alpha2)) },
		"502 Bad Gateway":             func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
	} {
		r.server.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
			if isZip(request) {
				respond(w)
			}
			return isZip(request)
		})
		response := r.fetchProviders(r.openLease(), newLockedRequirement(alpha1))
		require.Len(t, response.Errors, 1)
		assert.Contains(t, response.Errors[0], cause)
		leftovers, _ := filepath.Glob(filepath.Join(r.options.Dir, "*", "*"))
		assert.Empty(t, leftovers)
	}

	var hasFailed atomic.Bool
	r.server.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		isFirstZip := isZip(request) && hasFailed.CompareAndSwap(false, true)
		if isFirstZip {
			writeTruncated(w)
		}
		return isFirstZip
	})
	assert.Len(t, r.fetchProviders(r.openLease(), newLockedRequirement(alpha1)).Packages, 1, "a transient error is retried")
}

func TestFetchProviders_SlowDownloadRunsIndependently(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	started, resume := make(chan struct{}), make(chan struct{})
	r.server.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		if strings.HasSuffix(request.URL.Path, "/1.0.0/zip") {
			close(started)
			<-resume
		}
		return false
	})
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := r.openLease().FetchProviders(ctx, protocol.Request{Requirements: []protocol.Requirement{newLockedRequirement(alpha1)}})
		result <- err
	}()
	<-started
	assert.Len(t, r.fetchProviders(r.openLease(), newLockedRequirement(alpha2)).Packages, 1)
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
	close(resume)
	assert.Len(t, r.fetchProviders(r.openLease(), newLockedRequirement(alpha1)).Packages, 1)
	assert.Equal(t, 1, r.server.CountDownloads(alpha1))
}

func TestEvict_SkipsPinnedPackages(t *testing.T) {
	t.Parallel()
	r := newReplica(t, func(r *replica) { r.options.MaxBytes = 50 }) // Fits one package.
	longLease, shortLease := r.openLease(), r.openLease()
	olderDir := r.fetchProviders(longLease, newLockedRequirement(alpha1)).Packages[0].Dir
	newerDir := r.fetchProviders(shortLease, newLockedRequirement(alpha2), newLockedRequirement(alpha1)).Packages[0].Dir
	assert.DirExists(t, newerDir)
	shortLease.Close()
	assert.NoDirExists(t, newerDir)
	assert.DirExists(t, olderDir)
	longLease.Close()
	assert.DirExists(t, olderDir)
	r.fetchProviders(r.openLease(), newLockedRequirement(gamma))
	assert.NoDirExists(t, olderDir)
	assert.NotEmpty(t, r.fetchProviders(longLease, newLockedRequirement(gamma)).Errors, "a closed lease cannot pin packages")
}

func TestCache_SurvivesRestartAndCorruption(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	dir := r.fetchProviders(r.openLease(), newLockedRequirement(alpha1)).Packages[0].Dir
	var err error
	r.Cache, err = providers.Open(r.options)
	require.NoError(t, err)
	r.fetchProviders(r.openLease(), newLockedRequirement(alpha1))
	assert.Equal(t, 1, r.server.CountDownloads(alpha1))

	license := filepath.Join(dir, "registry.opentofu.org/hashicorp/alpha/1.0.0", fakeregistry.Platform, "LICENSE")
	for _, deletedPath := range []string{license, r.options.Dir} {
		require.NoError(t, os.RemoveAll(deletedPath))
		r.fetchProviders(r.openLease(), newLockedRequirement(alpha1))
		assert.FileExists(t, license)
	}
	require.NoError(t, os.Chmod(license, 0))
	r.fetchProviders(r.openLease(), newLockedRequirement(alpha1))
	assert.Equal(t, 4, r.server.CountDownloads(alpha1))
}

func TestSelectVersion_RefreshesWhenNoVersionMatches(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	requirement := protocol.Requirement{Source: newLockedRequirement(gamma).Source}
	r.fetchProviders(r.openLease(), requirement)
	require.NoError(t, r.server.AddStub(fakeregistry.Release{Namespace: "hashicorp", Type: "gamma", Version: "1.10.0"}))
	requirement.Constraints = []string{"> 1.9"}
	assert.Equal(t, "1.10.0", r.fetchProviders(r.openLease(), requirement).Packages[0].Version)
}

func TestFetchProviders_RejectsInvalidRequests(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	source := newLockedRequirement(alpha1).Source
	requirements := []protocol.Requirement{
		{Source: "../hashicorp/alpha", LockedVersion: "1.0.0"},
		{Source: "registry.opentofu.org/../alpha"},
		{Source: "alpha"},
		{},
		{Source: source, LockedVersion: "../../1.0.0"},
		{Source: source, LockedVersion: "1.0.0-/../x"},
		{Source: source, LockedVersion: strings.Repeat("9", 30)},
		{Source: source, Constraints: []string{"> " + strings.Repeat("9", 30)}},
		{Source: source, Constraints: []string{"~>"}},
	}
	response := r.fetchProviders(r.openLease(), requirements...)
	assert.Len(t, response.Errors, len(requirements))
	assert.Empty(t, response.Packages)
	_, err := r.openLease().FetchProviders(t.Context(), protocol.Request{Requirements: make([]protocol.Requirement, 201)})
	require.ErrorContains(t, err, "200 providers at most")

	require.NoError(t, r.server.AddRelease(beta, fstest.MapFS{"AAAAAAAAAAAAAAAAAAAAAA": {}}))
	traversalZip := strings.ReplaceAll(string(r.server.GetZip(beta)), "AAAAAAAAAAAAAAAAAAAAAA", "../../../../../../../x")
	mirror := writeTempFiles(t, files{
		"registry.opentofu.org/acme/beta/terraform-provider-beta_1.0.0_" + fakeregistry.Platform + ".zip": traversalZip,
	})
	r = newReplica(t, withConfig(fmt.Sprintf("provider_installation { filesystem_mirror { path = %q } }", mirror)))
	assert.Contains(t, r.fetchProviders(r.openLease(), newLockedRequirement(beta)).Errors[0], "escapes")
}

func TestFetchProviders_AppliesMethodOrderAndPatterns(t *testing.T) {
	t.Parallel()
	zipServer := newReplica(t).server
	formatZipPath := func(release fakeregistry.Release) string {
		return fmt.Sprintf("registry.opentofu.org/hashicorp/%[1]s/terraform-provider-%[1]s_%s_%s.zip", release.Type, release.Version,
			fakeregistry.Platform)
	}
	mirror := writeTempFiles(t, files{formatZipPath(alpha1): string(zipServer.GetZip(alpha1)), formatZipPath(gamma): "excluded"})
	r := newReplica(t, withConfig("\uFEFF"+strings.ReplaceAll(fmt.Sprintf(`provider_installation {
		filesystem_mirror {
			path    = %q
			exclude = ["hashicorp/gamma"]
		}
		network_mirror {
			url     = "URL/mirror/"
			include = ["registry.opentofu.org/HashiCorp/*"]
		}
	}`, mirror), "\n", "\r\n")))

	response := r.fetchProviders(r.openLease(), newLockedRequirement(alpha1), protocol.Requirement{
		Source: newLockedRequirement(alpha1).Source,
	}, newLockedRequirement(gamma), newLockedRequirement(beta))
	require.Len(t, response.Packages, 3)
	assert.Equal(t, zipServer.GetZipHash(alpha1), response.Packages[0].ZipHash)
	assert.Equal(t, []int{0, 1, 1}, []int{r.server.CountDownloads(alpha1), r.server.CountDownloads(alpha2), r.server.CountDownloads(gamma)})
	assert.Contains(t, response.Errors[0], "acme/beta: no source has version 1.0.0")
	assert.Contains(t, r.ListReadablePaths(), mirror)
}

func TestRegistry_UsesCredentials(t *testing.T) {
	t.Parallel()
	const hostBlock = `host "tf.my-corp.example" { services = { "providers.v1" = "URL/v1/providers/" } }` + "\n"
	withHomeFiles := func(contents files) func(*replica) {
		return func(r *replica) {
			contents[".terraformrc"] = strings.ReplaceAll(hostBlock+contents[".terraformrc"], "URL", r.server.URL)
			r.options.Environ = []string{"HOME=" + writeTempFiles(t, contents)}
		}
	}
	for name, configure := range map[string]func(*replica){
		"block":    withConfig(hostBlock + `credentials "TF.my-corp.example" { token = "s3cret" }`),
		"variable": withConfig(hostBlock+`credentials "tf.my-corp.example" { token = "old" }`, "TF_TOKEN_tf_my__corp_example=s3cret"),
		"login":    withHomeFiles(files{".terraform.d/credentials.tfrc.json": `{"credentials": {"tf.my-corp.example": {"token": "s3cret"}}}`}),
		"helper": withHomeFiles(files{
			".terraformrc": `credentials_helper "vault" { args = ["s3cret"] }`,
			".terraform.d/plugins/terraform-credentials-vault": "#!/bin/sh\necho \"{\\\"token\\\": \\\"$1\\\"}\"\n",
		}),
		"none": withConfig(hostBlock),
	} {
		r := newReplica(t, configure)
		r.server.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
			// Requests for links must carry no token.
			shouldReject := (request.Header.Get("Authorization") == "Bearer s3cret") != strings.HasPrefix(request.URL.Path, "/v1/")
			if shouldReject {
				w.WriteHeader(http.StatusUnauthorized)
			}
			return shouldReject
		})
		response := r.fetchProviders(r.openLease(), protocol.Requirement{Source: "tf.my-corp.example/acme/beta"})
		assert.Equal(t, name == "none", response.IsUncached, name)
		assert.Equal(t, name != "none", len(response.Packages) == 1, "%s: %s", name, response.Errors)
		if name != "none" {
			secondResponse := r.fetchProviders(r.openLease(), protocol.Requirement{
				Source: "tf.my-corp.example/acme/beta", LockedVersion: beta.Version,
			})
			require.Len(t, secondResponse.Packages, 1, name)
			assert.Equal(t, r.server.GetZipHash(beta), secondResponse.Packages[0].ZipHash, "a lock file from another platform needs the zip hash")
			assert.Equal(t, 1, r.server.CountDownloads(beta), name)
		}
	}
}

func TestRegistry_VerifiesSignature(t *testing.T) {
	t.Parallel()
	r := newReplica(t, withConfig(""))
	requirement := protocol.Requirement{Source: r.server.Listener.Addr().String() + "/hashicorp/alpha", LockedVersion: "1.0.0"}
	for cause, swappedFiles := range map[string][]string{
		"not signed by any key":             {"signature"},
		"not in the author's checksum file": {"signature", "sums"},
	} {
		r.server.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
			for _, file := range swappedFiles {
				request.URL.Path = strings.Replace(request.URL.Path, "1.0.0/"+file, "2.0.0/"+file, 1)
			}
			return false
		})
		assert.Contains(t, r.fetchProviders(r.openLease(), requirement).Errors[0], cause)
	}
	r.server.Intercept(nil)
	assert.Len(t, r.fetchProviders(r.openLease(), requirement).Packages, 1)
}

func TestBuildEnv_DisablesOtherCaches(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	environ, err := r.BuildEnv([]string{
		"A=1", "TF_PLUGIN_CACHE_DIR=/x", "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=1", "TG_PROVIDER_CACHE=1",
		"TERRAGRUNT_PROVIDER_CACHE=1", "TF_CLI_CONFIG_FILE=/y",
	})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"A=1", "TF_CLI_CONFIG_FILE=" + filepath.Join(r.options.Dir, "cli.tfrc"), "TG_NO_AUTO_PROVIDER_CACHE_DIR=true",
	}, environ)
}

func TestOpen_ReportsInvalidConfiguration(t *testing.T) {
	t.Parallel()
	dir := writeTempFiles(t, files{
		"broken": "credentials {", "plain": `provider_installation { network_mirror { url = "http://127.0.0.1/" } }`,
	})
	for name, cause := range map[string]string{"broken": "parse", "plain": "needs an https URL"} {
		path := filepath.Join(dir, name)
		_, err := providers.Open(providers.Options{Dir: t.TempDir(), Environ: []string{"TF_CLI_CONFIG_FILE=" + path}})
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, path)
	}
	_, err := providers.Open(providers.Options{Dir: t.TempDir(), Environ: []string{"TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "absent")}})
	require.NoError(t, err, "a missing configuration file is not an error")
}
