package testrepo

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// Backend serves the http state backend on loopback, with locking. It keeps every state version, so a test can assert
// that a value was never applied, not only that it was overwritten. States are keyed by unit path.
type Backend struct {
	// URL is the value for Options.State.
	URL string

	server  *httptest.Server
	closing chan struct{}

	mu       sync.Mutex
	states   map[string][]State
	writes   []string
	locks    map[string][]byte
	failures map[request]bool
	blocks   map[string]*writeBlock
}

// State is one version of a state file.
type State []byte

// request is an HTTP method on the state of a unit.
type request struct{ method, unit string }

type writeBlock struct {
	signalArrival func()
	released      chan struct{}
}

// NewBackend starts an empty backend. The caller must call Close.
func NewBackend() *Backend {
	b := &Backend{
		closing:  make(chan struct{}),
		states:   map[string][]State{},
		locks:    map[string][]byte{},
		failures: map[request]bool{},
		blocks:   map[string]*writeBlock{},
	}
	b.server = httptest.NewServer(http.HandlerFunc(b.serveHTTP))
	b.URL = b.server.URL
	return b
}

// Close stops the server, and fails the writes that are blocked.
func (b *Backend) Close() {
	close(b.closing)
	b.server.Close()
}

// Versions returns every state written for a unit, oldest first.
func (b *Backend) Versions(unit string) []State {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.states[unit])
}

// State returns a unit's newest state, or nil if it has none.
func (b *Backend) State(unit string) State {
	if versions := b.Versions(unit); len(versions) > 0 {
		return versions[len(versions)-1]
	}
	return nil
}

// Outputs returns the outputs in a unit's newest state, or nil if it has none.
func (b *Backend) Outputs(unit string) map[string]any {
	return b.State(unit).Outputs()
}

// Writes returns the unit of each accepted write, in order.
func (b *Backend) Writes() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.writes)
}

// IsLocked reports whether the state lock of unit is held.
func (b *Backend) IsLocked(unit string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.locks[unit] != nil
}

// Unlock releases the state lock of unit, like force-unlock.
func (b *Backend) Unlock(unit string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.locks, unit)
}

// FailWrites rejects writes for unit until restore is called, with a status that OpenTofu and Terraform do not retry.
func (b *Backend) FailWrites(unit string) (restore func()) {
	return b.failRequests(request{http.MethodPost, unit})
}

// FailLocks rejects state locks for unit until restore is called, so that an apply fails before it changes anything.
func (b *Backend) FailLocks(unit string) (restore func()) {
	return b.failRequests(request{"LOCK", unit})
}

func (b *Backend) failRequests(target request) (restore func()) {
	setFailing := func(failing bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.failures[target] = failing
	}
	setFailing(true)
	return func() { setFailing(false) }
}

// BlockWrites blocks writes for unit until release is called, which keeps an apply in progress. arrived is closed on
// the first write. A write whose client disconnects before release is discarded.
func (b *Backend) BlockWrites(unit string) (arrived <-chan struct{}, release func()) {
	firstWrite := make(chan struct{})
	blocker := &writeBlock{signalArrival: sync.OnceFunc(func() { close(firstWrite) }), released: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blocks[unit] = blocker
	return firstWrite, sync.OnceFunc(func() { close(blocker.released) })
}

// Outputs returns the value of each output as encoding/json decodes it, or nil if s is not a state.
func (s State) Outputs() map[string]any {
	var file struct {
		Outputs map[string]struct{ Value any }
	}
	if json.Unmarshal(s, &file) != nil {
		return nil
	}
	outputs := map[string]any{}
	for name, output := range file.Outputs {
		outputs[name] = output.Value
	}
	return outputs
}

// Resources returns the type and name of each resource, such as "terraform_data.app".
func (s State) Resources() []string {
	var file struct {
		Resources []struct{ Type, Name string }
	}
	if json.Unmarshal(s, &file) != nil {
		return nil
	}
	var names []string
	for _, resource := range file.Resources {
		names = append(names, resource.Type+"."+resource.Name)
	}
	return names
}

func (b *Backend) serveHTTP(w http.ResponseWriter, r *http.Request) {
	unit := strings.Trim(r.URL.Path, "/")
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method == http.MethodPost && !b.waitForRelease(r, unit) {
		w.WriteHeader(http.StatusGone)
		return
	}
	status, response := b.handleRequest(r.Method, unit, body)
	w.WriteHeader(status)
	_, _ = w.Write(response) // The client may have been killed.
}

func (b *Backend) waitForRelease(r *http.Request, unit string) bool {
	b.mu.Lock()
	blocker := b.blocks[unit]
	b.mu.Unlock()
	if blocker == nil {
		return true
	}
	blocker.signalArrival()
	select {
	case <-blocker.released:
		return true
	case <-r.Context().Done():
	case <-b.closing:
	}
	return false
}

func (b *Backend) handleRequest(method, unit string, body []byte) (int, []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures[request{method, unit}] {
		return http.StatusForbidden, nil
	}
	switch method {
	case http.MethodGet:
		if versions := b.states[unit]; len(versions) > 0 {
			return http.StatusOK, versions[len(versions)-1]
		}
		return http.StatusNotFound, nil
	case http.MethodPost:
		b.states[unit] = append(b.states[unit], body)
		b.writes = append(b.writes, unit)
	case "LOCK":
		if holder := b.locks[unit]; holder != nil {
			return http.StatusLocked, holder
		}
		b.locks[unit] = body
	case "UNLOCK":
		delete(b.locks, unit)
	default:
		return http.StatusMethodNotAllowed, nil
	}
	return http.StatusOK, nil
}
