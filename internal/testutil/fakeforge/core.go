package fakeforge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// Users lists the fixed accounts.
var Users = []forgetest.User{
	forgetest.Author, forgetest.Reviewer, forgetest.SecondReviewer, forgetest.Reader, forgetest.NonMember, forgetest.Renovate, forgetest.Bot,
}

// Core is the state of a fake forge, without its API. Handlers and dialects run under its lock, and may use its fields
// and the methods that take no context. All other methods acquire the lock.
type Core struct {
	Repos []*Repo
	// Teams maps "org/name" to members.
	Teams map[string][]forgetest.User
	// Tokens maps each valid token to its user.
	Tokens map[string]forgetest.User

	mu          sync.Mutex
	dialect     Dialect
	mux         *http.ServeMux
	server      *httptest.Server
	subPath     string
	dir         string
	lastID      int64
	now         time.Time
	clockOffset time.Duration

	faults           []*Fault
	calls            []string
	rateLimitWindows map[string][]time.Time
	errs             []error
	dropDeliveries   bool
	sentDeliveries   []delivery
	inFlight         sync.WaitGroup
	shutdownCtx      context.Context
	shutdown         context.CancelFunc
	transport        http.Transport
}

// Start serves git on loopback, under subPath if that is not empty.
func Start(dialect Dialect, subPath string) (*Core, error) {
	dir, err := os.MkdirTemp("", "fakeforge-")
	if err != nil {
		return nil, err
	}
	c := &Core{
		Teams: map[string][]forgetest.User{}, Tokens: map[string]forgetest.User{}, rateLimitWindows: map[string][]time.Time{},
		dialect: dialect, mux: http.NewServeMux(), subPath: subPath, dir: dir, lastID: 100,
	}
	c.shutdownCtx, c.shutdown = context.WithCancel(context.Background())
	for _, user := range Users {
		c.Tokens[c.Token(user)] = user
	}
	c.mux.HandleFunc("/", c.serveGit)
	c.server = httptest.NewServer(http.StripPrefix(subPath, c.mux))
	return c, nil
}

// URL implements forgetest.Server.
func (c *Core) URL() string { return c.server.URL + c.subPath }

// Token implements forgetest.Server.
func (c *Core) Token(user forgetest.User) string { return "test-token-of-" + string(user) }

// Account implements forgetest.Server.
func (c *Core) Account(user forgetest.User) vcs.User {
	return vcs.User{ID: int64(slices.Index(Users, user) + 1), Login: string(user)}
}

// Close stops the forge. Its error lists each client request that the real forge would have rejected or that would have
// had a harmful effect.
func (c *Core) Close() error {
	c.shutdown()
	c.server.Close()
	c.inFlight.Wait()
	c.transport.CloseIdleConnections()
	return errors.Join(append(c.errs, os.RemoveAll(c.dir))...)
}

// RecordErrorf records an error for Close to return.
func (c *Core) RecordErrorf(format string, args ...any) {
	c.errs = append(c.errs, fmt.Errorf(format, args...))
}

// WithLock calls f while holding the lock.
func (c *Core) WithLock(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// NextID returns an unused ID.
func (c *Core) NextID() int64 {
	c.lastID++
	return c.lastID
}

// Now returns the forge's time, which has millisecond resolution and is strictly increasing.
func (c *Core) Now() time.Time {
	c.now = slices.MaxFunc([]time.Time{c.now.Add(time.Millisecond), time.Now().Add(c.clockOffset).UTC().Truncate(time.Millisecond)}, time.Time.Compare)
	return c.now
}

// AdvanceClock moves the forge's clock forward by duration, for example past a rate limit window. It acquires the lock.
func (c *Core) AdvanceClock(duration time.Duration) {
	c.WithLock(func() { c.clockOffset += duration })
}

// FindRepoByID returns the repository with id, or nil.
func (c *Core) FindRepoByID(id int64) *Repo {
	return Find(c.Repos, func(r *Repo) bool { return r.ID == id })
}

// FindRepoByName returns the repository with name, else one that was renamed from name, else nil.
func (c *Core) FindRepoByName(name string) *Repo {
	return cmp.Or(
		Find(c.Repos, func(r *Repo) bool { return strings.EqualFold(r.Name, name) }),
		Find(c.Repos, func(r *Repo) bool { return slices.Contains(r.oldNames, name) }),
	)
}
