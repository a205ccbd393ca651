// Package modules clones each remote git module once, and serves it to runs.
//
// A run's git is redirected to a proxy on loopback. The proxy lists the remote's refs with that run's credentials, and
// then serves from a mirror. Runs have neither the credentials nor the SSH key, and need no access to the cache
// directory.
package modules

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"terrace/internal/git/mirror"
)

// Options configure a Cache.
type Options struct {
	// Dir is used exclusively by the cache. Runs must not be able to read it.
	Dir string
	// SSHKeyFile and KnownHostsFile are optional: without them ssh uses its own settings.
	SSHKeyFile     string
	KnownHostsFile string
}

// Credentials give read-only access to one forge. The zero value means no credentials.
type Credentials struct {
	// URL is any URL on the forge, such as the repository's. The credentials are sent to its scheme, host and port.
	URL   string `json:"url"`
	User  string `json:"user"`
	Token string `json:"token"`
}

// Cache is a replica's cache of remote modules. It is safe for concurrent use.
type Cache struct {
	mirrors    *mirror.Mirrors
	sshEnv     []string
	server     *http.Server
	url        string
	serverDone chan struct{}
	// leases maps a lease token to its *Lease.
	leases sync.Map
}

// Open starts the proxy.
func Open(options Options) (*Cache, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	sshEnv, err := options.buildSSHEnv()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the module proxy: %w", err)
	}
	c := &Cache{mirrors: mirror.New(dir), sshEnv: sshEnv, url: "http://" + listener.Addr().String() + "/", serverDone: make(chan struct{})}
	c.server = &http.Server{Handler: http.HandlerFunc(c.handleRequest), ReadHeaderTimeout: time.Minute}
	go func() {
		defer close(c.serverDone)
		_ = c.server.Serve(listener) // Serve returns after Close.
	}()
	return c, nil
}

// Close stops the proxy.
func (c *Cache) Close() error {
	err := c.server.Close()
	<-c.serverDone
	return err
}

// Stats returns the number of clones served without and with a fetch.
func (c *Cache) Stats() (hits, misses int64) { return c.mirrors.SyncStats() }

// Prune removes the modules that have been unused for maxIdle. Call it about once an hour.
func (c *Cache) Prune(ctx context.Context, maxIdle time.Duration) error {
	return c.mirrors.Prune(ctx, maxIdle)
}

// Lease is one run's access to the proxy.
type Lease struct {
	cache       *Cache
	token       string
	credentials Credentials
	// authorizedURLs is the set of remote URLs that granted this run read access.
	authorizedURLs sync.Map
}

// NewLease gives a run access to the proxy. Close the lease after the run's last process has exited.
func (c *Cache) NewLease(credentials Credentials) *Lease {
	lease := &Lease{cache: c, token: rand.Text(), credentials: credentials}
	c.leases.Store(lease.token, lease)
	return lease
}

// BuildEnv returns environ with the git configuration for the proxy. It preserves existing GIT_CONFIG_COUNT entries.
func (l *Lease) BuildEnv(environ []string) []string {
	proxyURL := l.cache.url
	settings := []mirror.Setting{
		{Key: "http." + proxyURL + ".extraHeader", Value: leaseTokenHeader + ": " + l.token},
		{Key: "http." + proxyURL + ".proxy", Value: ""},
	}
	for route, prefix := range routes {
		settings = append(settings,
			mirror.Setting{Key: "url." + proxyURL + route + "/.insteadOf", Value: prefix},
			// Pushes, for example from hooks, bypass the proxy.
			mirror.Setting{Key: "url." + prefix + ".pushInsteadOf", Value: prefix})
	}
	return slices.Concat(environ, mirror.BuildConfigEnv(environ, settings...))
}

// Close revokes the run's access.
func (l *Lease) Close() { l.cache.leases.Delete(l.token) }
