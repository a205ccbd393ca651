package providers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// errNotFound makes the search continue with the next source.
	errNotFound = errors.New("not found")
	// errUncacheable delegates installation to OpenTofu or Terraform, which may have the unit's own credentials.
	errUncacheable = errors.New("the cache cannot read this source")
)

// source is a registry or a mirror.
type source interface {
	listVersions(ctx context.Context, provider address) ([]string, error)
	open(ctx context.Context, target release) (artifact, error)
}

// artifact is either a zip or a directory.
type artifact struct {
	zip io.ReadCloser
	// hashes are published by the source. If there are any, one must match.
	hashes []string
	dir    string
}

// listSources returns the sources that may serve provider, in configuration order.
func (s *settings) listSources(provider address, client *http.Client) ([]source, error) {
	var sources []source
	for _, method := range s.methods {
		matchesProvider := func(pattern string) bool { return matchesPattern(pattern, provider) }
		isIncluded := len(method.Include) == 0 || slices.ContainsFunc(method.Include, matchesProvider)
		if !isIncluded || slices.ContainsFunc(method.Exclude, matchesProvider) {
			continue
		}
		switch {
		case method.kind == directMethod && s.isImplicit && len(sources) > 0:
			// A provider in a local plugin directory is never looked up in its registry.
		case method.kind == directMethod:
			sources = append(sources, registry{httpClient{client, s}})
		case method.kind == networkMirror:
			base, _ := url.Parse(method.URL)
			sources = append(sources, httpMirror{httpClient{client, s}, base})
		case method.kind == filesystemMirror && filepath.IsAbs(method.Path):
			if mirror := dirMirror(method.Path); !s.isImplicit || len(filterExistingPaths(mirror.providerDir(provider))) > 0 {
				sources = append(sources, mirror)
			}
		default:
			return nil, fmt.Errorf("%w: %s", errUncacheable, method.kind)
		}
	}
	if len(sources) == 0 {
		return nil, errors.New("the server's provider_installation settings allow no source for it")
	}
	return sources, nil
}

// dirMirror is a filesystem mirror, packed or unpacked.
type dirMirror string

func (m dirMirror) providerDir(provider address) string {
	return filepath.Join(string(m), provider.Hostname.ForDisplay(), provider.Namespace, provider.Type)
}

// listResolvedPaths returns the mirror's directory and the targets of its symlinked packages.
func (m dirMirror) listResolvedPaths() []string {
	paths := filterExistingPaths(string(m))
	packages, _ := fs.Glob(os.DirFS(string(m)), "*/*/*/*/"+platform)
	for _, name := range packages {
		path := filepath.Join(string(m), name)
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			paths = append(paths, target)
		}
	}
	return paths
}

func (m dirMirror) listVersions(_ context.Context, provider address) ([]string, error) {
	entries, err := os.ReadDir(m.providerDir(provider))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNotFound
	}
	var versions []string
	for _, entry := range entries {
		if rest, isZip := strings.CutSuffix(entry.Name(), "_"+platform+".zip"); isZip {
			versions = append(versions, strings.TrimPrefix(rest, "terraform-provider-"+provider.Type+"_"))
		} else if len(filterExistingPaths(filepath.Join(m.providerDir(provider), entry.Name(), platform))) > 0 {
			versions = append(versions, entry.Name())
		}
	}
	return versions, err
}

// open prefers the zip, because only its hash can match a lock file from another platform.
func (m dirMirror) open(_ context.Context, target release) (artifact, error) {
	providerDir := m.providerDir(target.provider)
	name := fmt.Sprintf("terraform-provider-%s_%s_%s.zip", target.provider.Type, target.version, platform)
	zip, err := os.Open(filepath.Join(providerDir, name))
	if !errors.Is(err, fs.ErrNotExist) {
		return artifact{zip: zip}, err
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(providerDir, target.version.String(), platform))
	if errors.Is(err, fs.ErrNotExist) {
		return artifact{}, errNotFound
	}
	return artifact{dir: dir}, err
}

// httpMirror is a client of the provider network mirror protocol.
type httpMirror struct {
	client httpClient
	base   *url.URL
}

func (m httpMirror) buildURL(provider address, name string) *url.URL {
	return m.base.JoinPath(provider.Hostname.String(), provider.Namespace, provider.Type, name)
}

func (m httpMirror) listVersions(ctx context.Context, provider address) ([]string, error) {
	var index struct {
		Versions map[string]struct{} `json:"versions"`
	}
	_, err := m.client.getJSON(ctx, m.buildURL(provider, "index.json"), m.base.Host, &index)
	var versions []string
	for version := range index.Versions {
		versions = append(versions, version)
	}
	return versions, err
}

func (m httpMirror) open(ctx context.Context, target release) (artifact, error) {
	var index struct {
		Archives map[string]struct {
			URL    string   `json:"url"`
			Hashes []string `json:"hashes"`
		} `json:"archives"`
	}
	base, err := m.client.getJSON(ctx, m.buildURL(target.provider, target.version.String()+".json"), m.base.Host, &index)
	if err != nil {
		return artifact{}, err
	}
	archive, ok := index.Archives[platform]
	if !ok {
		return artifact{}, errNotFound
	}
	zip, err := m.client.openLink(ctx, base, archive.URL)
	return artifact{zip: zip, hashes: archive.Hashes}, err
}
