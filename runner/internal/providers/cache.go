// Package providers downloads each provider version once, and shares it read-only with runs.
//
// The server has one [Cache], and a [Lease] for each run. Inside the sandbox, [Init] wraps the `init` command. The
// server therefore never reads a file that a run can write.
package providers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apparentlymart/go-versions/versions"

	"terrace/runner/internal/flight"
	"terrace/runner/internal/providers/protocol"
)

// Options configure a Cache.
type Options struct {
	// Dir is used exclusively by the cache.
	Dir string
	// MaxBytes is the size above which unused providers are evicted. Zero means 10 GiB.
	MaxBytes int64
	// Environ is the operator's environment, which locates the CLI configuration and its credentials.
	Environ []string
	// Client is http.DefaultClient if nil.
	Client *http.Client
}

// Cache is a replica's provider cache. It is safe for concurrent use.
type Cache struct {
	options Options
	store   *store

	downloads    flight.Group[protocol.Package]
	listings     flight.Group[versions.List]
	hits, misses atomic.Int64

	mu           sync.Mutex
	versionCache map[address]versionList
}

// Stats counts requests for a provider version since startup. A miss is a request that required a fetch.
type Stats struct {
	Hits, Misses int64
}

// Open validates the operator's CLI configuration and opens the cache. Each run reloads the configuration, so that
// tokens can be rotated.
func Open(options Options) (*Cache, error) {
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	options.Client = cmp.Or(options.Client, http.DefaultClient)
	if _, err := loadSettings(options.Environ); err != nil {
		return nil, err
	}
	store := &store{dir: options.Dir, maxBytes: cmp.Or(options.MaxBytes, 10<<30), pinCounts: map[string]int{}}
	if err := store.prepare(); err != nil {
		return nil, err
	}
	store.evict()
	return &Cache{options: options, store: store, versionCache: map[address]versionList{}}, nil
}

// Stats returns the counters.
func (c *Cache) Stats() Stats { return Stats{Hits: c.hits.Load(), Misses: c.misses.Load()} }

// ListReadablePaths returns the paths that runs must be able to read and execute, but not write.
func (c *Cache) ListReadablePaths() []string {
	paths := []string{c.options.Dir}
	if settings, err := loadSettings(c.options.Environ); err == nil {
		for _, method := range settings.methods {
			if method.kind == filesystemMirror && filepath.IsAbs(method.Path) {
				paths = append(paths, dirMirror(method.Path).listResolvedPaths()...)
			}
		}
	}
	return paths
}

// BuildEnv returns environ adapted for a run. It disables the plugin caches of Terragrunt, OpenTofu and Terraform,
// which would have concurrent writers. The rest of the operator's CLI configuration applies regardless of HOME.
func (c *Cache) BuildEnv(environ []string) ([]string, error) {
	settings, err := loadSettings(c.options.Environ)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.options.Dir, "cli.tfrc")
	if currentConfig, err := os.ReadFile(path); err != nil || !bytes.Equal(currentConfig, settings.runConfig) {
		if err := c.replaceFile(path, settings.runConfig); err != nil {
			return nil, fmt.Errorf("write the CLI configuration for runs: %w", err)
		}
	}
	environ = slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		return slices.ContainsFunc(overriddenVariables, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	return append(environ, "TF_CLI_CONFIG_FILE="+path, "TG_NO_AUTO_PROVIDER_CACHE_DIR=true"), nil
}

var overriddenVariables = []string{
	"TF_CLI_CONFIG_FILE=", "TERRAFORM_CONFIG=", "TF_PLUGIN_CACHE_",
	"TG_PROVIDER_CACHE", "TERRAGRUNT_PROVIDER_CACHE", "TG_NO_AUTO_PROVIDER_CACHE_DIR=",
}

func (c *Cache) replaceFile(path string, content []byte) error {
	stagingDir, err := c.store.createStagingDir()
	if err != nil {
		return err
	}
	tempFile := filepath.Join(stagingDir, "draft")
	if err = os.WriteFile(tempFile, content, 0o600); err == nil {
		err = os.Rename(tempFile, path)
	}
	return errors.Join(err, os.RemoveAll(stagingDir))
}
