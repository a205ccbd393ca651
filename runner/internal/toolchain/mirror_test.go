package toolchain

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/require"
)

// The releases on the fake mirror. Their programs are scripts that print a version.
const (
	terragruntFile = "/terragrunt/v0.67.16/terragrunt_" + platform
	tofuFile       = "/opentofu/v1.8.0/tofu_1.8.0_" + platform + ".tar.gz"
	terraformFile  = "/terraform/1.5.7/terraform_1.5.7_" + platform + ".zip"
)

// fakeMirror serves the releases of all three publishers, and requires basic authentication.
type fakeMirror struct {
	url, key string

	mu            sync.Mutex
	files         map[string][]byte
	requestCounts map[string]int
}

func buildEchoScript(output string) []byte { return []byte("#!/bin/sh\necho '" + output + "'\n") }

func newFakeMirror(t *testing.T) *fakeMirror {
	t.Helper()
	m := &fakeMirror{requestCounts: map[string]int{}, files: map[string][]byte{
		terragruntFile: buildEchoScript("terragrunt version v0.67.16"),
		tofuFile:       buildTarGz(t, "tofu", buildEchoScript("OpenTofu v1.8.0")),
		terraformFile:  buildZip(t, "terraform", buildEchoScript("Terraform v1.5.7")),
		"/terraform/1.5.7/index.json": fmt.Appendf(nil, `{"name": "terraform", "version": "1.5.7",
			"shasums": "terraform_1.5.7_SHA256SUMS", "shasums_signature": "terraform_1.5.7_SHA256SUMS.sig",
			"builds": [{"os": %q, "arch": %q, "filename": %q, "url": %q}]}`,
			runtime.GOOS, runtime.GOARCH, path.Base(terraformFile), terraformFile),
	}}
	signer, err := openpgp.NewEntity("publisher", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	require.NoError(t, err)
	for file, names := range map[string][2]string{
		terragruntFile: {"SHA256SUMS", ".unused"},
		tofuFile:       {"tofu_1.8.0_SHA256SUMS", ".gpgsig"},
		terraformFile:  {"terraform_1.5.7_SHA256SUMS", ".sig"},
	} {
		sums := fmt.Appendf(nil, "%x  %s.other\n%x  %[2]s\n", sha256.Sum256(nil), path.Base(file), sha256.Sum256(m.files[file]))
		var signature bytes.Buffer
		require.NoError(t, openpgp.DetachSign(&signature, signer, bytes.NewReader(sums), nil))
		name := path.Join(path.Dir(file), names[0])
		m.files[name], m.files[name+names[1]] = sums, signature.Bytes()
	}
	var key strings.Builder
	armorWriter, err := armor.Encode(&key, openpgp.PublicKeyType, nil)
	require.NoError(t, err)
	require.NoError(t, errors.Join(signer.Serialize(armorWriter), armorWriter.Close()))

	server := httptest.NewServer(http.StripPrefix("/tools", m))
	t.Cleanup(server.Close)
	m.url, m.key = strings.Replace(server.URL, "//", "//me:s3cret@", 1)+"/tools/", key.String()
	return m
}

func (m *fakeMirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requestCounts[r.URL.Path]++
	content, found := m.files[r.URL.Path]
	switch _, password, _ := r.BasicAuth(); {
	case password != "s3cret":
		w.WriteHeader(http.StatusUnauthorized)
	case !found:
		http.NotFound(w, r)
	case content == nil:
		w.WriteHeader(http.StatusBadGateway)
	default:
		w.Header().Set("Content-Type", "application/"+strings.TrimPrefix(path.Ext(r.URL.Path), "."))
		_, _ = w.Write(content)
	}
}

// replaceFile sets the content of name and returns the previous content. Nil content simulates an outage.
func (m *fakeMirror) replaceFile(name string, content []byte) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	previousContent := m.files[name]
	m.files[name] = content
	return previousContent
}

func (m *fakeMirror) getRequestCount(name string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requestCounts[name]
}

// newToolchain returns a Toolchain that trusts the mirror's key and has the programs in versionOutputs on its PATH.
func (m *fakeMirror) newToolchain(t *testing.T, versionOutputs map[string]string) *Toolchain {
	t.Helper()
	bin := t.TempDir()
	for name, output := range versionOutputs {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), buildEchoScript(output), 0o755))
	}
	toolchain := New(Options{Dir: filepath.Join(t.TempDir(), "tools"), Path: bin, Mirror: m.url})
	toolchain.openTofuKey, toolchain.terraformKey = m.key, m.key
	return toolchain
}

func buildTarGz(t *testing.T, name string, content []byte) []byte {
	t.Helper()
	var archive bytes.Buffer
	gzipWriter := gzip.NewWriter(&archive)
	entries := tar.NewWriter(gzipWriter)
	require.NoError(t, entries.WriteHeader(&tar.Header{Name: "LICENSE"}))
	require.NoError(t, entries.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
	_, err := entries.Write(content)
	require.NoError(t, errors.Join(err, entries.Close(), gzipWriter.Close()))
	return archive.Bytes()
}

func buildZip(t *testing.T, name string, content []byte) []byte {
	t.Helper()
	var archive bytes.Buffer
	entries := zip.NewWriter(&archive)
	entry, err := entries.Create(name)
	require.NoError(t, err)
	_, err = entry.Write(content)
	require.NoError(t, errors.Join(err, entries.Close()))
	return archive.Bytes()
}
