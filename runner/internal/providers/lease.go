package providers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/apparentlymart/go-versions/versions"

	"terrace/runner/internal/providers/protocol"
)

// maxPackages is the maximum number of provider versions per run.
const maxPackages = 200

// Lease protects the providers of one run from eviction.
type Lease struct {
	cache *Cache

	mu          sync.Mutex
	pinnedNames map[string]bool // Nil once closed.
}

// NewLease returns a lease for one run. Close it after the run's last process has exited.
func (c *Cache) NewLease() *Lease { return &Lease{cache: c, pinnedNames: map[string]bool{}} }

// Close unpins the run's providers.
func (l *Lease) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name := range l.pinnedNames {
		l.cache.store.unpin(name)
	}
	if len(l.pinnedNames) > 0 {
		l.cache.store.evict()
	}
	l.pinnedNames = nil
}

func (l *Lease) pin(name string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.pinnedNames == nil:
		return errors.New("the run has ended")
	case l.pinnedNames[name]:
		return nil
	case len(l.pinnedNames) == maxPackages:
		return fmt.Errorf("a run may use %d providers at most", maxPackages)
	}
	l.pinnedNames[name] = true
	l.cache.store.pin(name)
	return nil
}

// FetchProviders caches and pins the providers in request. It is safe for concurrent use.
func (l *Lease) FetchProviders(ctx context.Context, request protocol.Request) (protocol.Response, error) {
	if len(request.Requirements) > maxPackages {
		return protocol.Response{}, fmt.Errorf("a run may use %d providers at most", maxPackages)
	}
	settings, err := loadSettings(l.cache.options.Environ)
	if err != nil {
		return protocol.Response{}, err
	}
	if err := l.cache.store.prepare(); err != nil {
		return protocol.Response{}, err
	}
	packages, errs := make([]protocol.Package, len(request.Requirements)), make([]error, len(request.Requirements))
	var group sync.WaitGroup
	for i, required := range request.Requirements {
		group.Go(func() { packages[i], errs[i] = l.resolveRequirement(ctx, settings, required) })
	}
	group.Wait()

	response := protocol.Response{EmptyDir: l.cache.store.emptyDir()}
	for i, fetchErr := range errs {
		if fetchErr == nil {
			response.Packages = append(response.Packages, packages[i])
			continue
		}
		response.IsUncached = response.IsUncached || errors.Is(fetchErr, errUncacheable)
		response.Errors = append(response.Errors, fmt.Sprintf("provider %s: %v", request.Requirements[i].Source, fetchErr))
	}
	return response, ctx.Err()
}

func (l *Lease) resolveRequirement(ctx context.Context, settings *settings, required protocol.Requirement) (protocol.Package, error) {
	provider, err := parseAddress(required.Source, "")
	if err != nil {
		return protocol.Package{}, err
	}
	sources, err := settings.listSources(provider, l.cache.options.Client)
	if err != nil {
		return protocol.Package{}, err
	}
	version, err := l.cache.selectVersion(ctx, provider, sources, required)
	if err != nil {
		return protocol.Package{}, err
	}
	target := release{provider, version}
	if err := l.pin(target.cacheKey()); err != nil {
		return protocol.Package{}, err
	}
	pkg, err := l.cache.getOrDownload(ctx, target, sources)
	if err == nil && len(filterExistingPaths(pkg.Dir)) == 0 {
		// This call joined an abandoned download, whose package was evicted just before the pin.
		return l.cache.getOrDownload(ctx, target, sources)
	}
	return pkg, err
}

// getOrDownload returns the package of target, with at most one download per release in progress. Different releases
// download concurrently.
func (c *Cache) getOrDownload(ctx context.Context, target release, sources []source) (protocol.Package, error) {
	wasFetched := false
	pkg, err := c.downloads.Do(ctx, target.cacheKey(), func(ctx context.Context) (protocol.Package, error) {
		if pkg, ok := c.store.find(target); ok {
			return pkg, nil
		}
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		wasFetched = true
		c.misses.Add(1)
		defer c.store.evict()
		for _, source := range sources {
			pkg, err := c.downloadWithRetry(ctx, target, source)
			if !errors.Is(err, errNotFound) {
				return pkg, err
			}
		}
		return protocol.Package{}, fmt.Errorf("no source has version %s for %s", target.version, platform)
	})
	if err == nil && !wasFetched {
		c.hits.Add(1)
	}
	return pkg, err
}

func (c *Cache) downloadWithRetry(ctx context.Context, target release, source source) (protocol.Package, error) {
	const maxAttempts = 3
	for attempt := 1; ; attempt++ {
		pkg, err := c.store.add(ctx, target, source)
		if _, isTransient := errors.AsType[*transientError](err); !isTransient || attempt == maxAttempts {
			return pkg, err
		}
	}
}

// release is one version of a provider, for this machine's platform.
type release struct {
	provider address
	version  versions.Version
}
