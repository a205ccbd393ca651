// Package fakeregistry serves providers on loopback, as a network mirror and as a registry, and counts downloads. For a
// filesystem mirror, see testtools.WriteCLIConfig.
package fakeregistry

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing/fstest"

	"terrace/internal/testutil/testtools"
)

// Platform is the only platform that the server provides.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

// Server is an HTTPS server that serves each provider under every registry host name.
type Server struct {
	*httptest.Server

	mu        sync.Mutex
	packages  map[Release]archive
	downloads map[Release]int
	intercept func(http.ResponseWriter, *http.Request) bool
}

// Release is one version of a provider.
type Release struct{ Namespace, Type, Version string }

type archive struct {
	zip      []byte
	checksum string
}

// Start starts a server with no releases. The caller must call Close.
func Start() *Server {
	s := &Server{packages: map[Release]archive{}, downloads: map[Release]int{}}
	handler := s.newRouter()
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	return s
}

// Intercept passes each request to handler first. handler returns true if it has written the response.
func (s *Server) Intercept(handler func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = handler
}

// AddRelease publishes files as release.
func (s *Server) AddRelease(release Release, files fs.FS) error {
	var content bytes.Buffer
	writer := zip.NewWriter(&content)
	names, err := fs.Glob(files, "*")
	for _, name := range names {
		header := &zip.FileHeader{Name: name, Method: zip.Store}
		header.SetMode(0o755)
		data, readErr := fs.ReadFile(files, name)
		entry, createErr := writer.CreateHeader(header)
		if err := errors.Join(readErr, createErr); err != nil {
			return err
		}
		if _, err := entry.Write(data); err != nil {
			return err
		}
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.packages[release] = archive{zip: content.Bytes(), checksum: fmt.Sprintf("%x", sha256.Sum256(content.Bytes()))}
	return nil
}

// AddStub publishes a release that works only for `init`, which never starts a provider.
func (s *Server) AddStub(release Release) error {
	return s.AddRelease(release, fstest.MapFS{
		"terraform-provider-" + release.Type + "_v" + release.Version: {Data: fmt.Appendf(nil, "#!/bin/false %v\n", release)},
		"LICENSE": {Data: []byte("none\n")},
	})
}

// AddPinned publishes the real providers that `make tools` installs, and returns them.
func (s *Server) AddPinned() ([]Release, error) { return s.AddUnpacked(testtools.ProviderMirrorDir()) }

// AddUnpacked publishes the providers of an unpacked filesystem mirror, and returns them.
func (s *Server) AddUnpacked(mirror string) ([]Release, error) {
	dirs, err := filepath.Glob(filepath.Join(mirror, "*", "*", "*", "*", Platform))
	var releases []Release
	for _, dir := range dirs {
		getAncestorName := func(relativePath string) string { return filepath.Base(filepath.Join(dir, relativePath)) }
		release := Release{Namespace: getAncestorName("../../.."), Type: getAncestorName("../.."), Version: getAncestorName("..")}
		releases, err = append(releases, release), errors.Join(err, s.AddRelease(release, os.DirFS(dir)))
	}
	return releases, err
}

// GetZip returns the package of release.
func (s *Server) GetZip(release Release) []byte { return s.getArchive(release).zip }

// GetZipHash returns the lock file hash of the package of release.
func (s *Server) GetZipHash(release Release) string { return "zh:" + s.getArchive(release).checksum }

func (s *Server) getArchive(release Release) archive {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.packages[release]
}

// CountDownloads returns the number of requests for the package of release that were not intercepted.
func (s *Server) CountDownloads(release Release) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.downloads[release]
}

// MirrorURL returns the URL for a network_mirror block.
func (s *Server) MirrorURL() string { return s.URL + "/mirror/" }

// WriteClientConfig writes a CLI configuration and a certificate to dir, and returns the environment variables that
// make the server the only provider source.
func (s *Server) WriteClientConfig(dir string) ([]string, error) {
	config, certificate := filepath.Join(dir, "network-mirror.tfrc"), filepath.Join(dir, "network-mirror.pem")
	text := fmt.Sprintf("disable_checkpoint = true\nprovider_installation {\n  network_mirror {\n    url = %q\n  }\n}\n", s.MirrorURL())
	return []string{"TF_CLI_CONFIG_FILE=" + config, "SSL_CERT_FILE=" + certificate}, errors.Join(
		os.WriteFile(config, []byte(text), 0o644),
		os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o644),
	)
}
