package modules

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"terrace/internal/git/mirror"
)

const (
	leaseTokenHeader = "Terrace-Ticket"
	// maxRequestBytes fits a clone's "want" lines for about 600,000 refs.
	maxRequestBytes = 32 << 20
)

// handleRequest implements the read-only part of git's smart HTTP protocol.
func (c *Cache) handleRequest(w http.ResponseWriter, r *http.Request) {
	value, _ := c.leases.Load(r.Header.Get(leaseTokenHeader))
	lease, ok := value.(*Lease)
	if !ok {
		http.Error(w, "This run has ended.", http.StatusForbidden)
		return
	}
	path, isRefsRequest := strings.CutSuffix(r.URL.EscapedPath(), "/info/refs")
	path, isPackRequest := strings.CutSuffix(path, "/git-upload-pack")
	remoteURL, err := parseRoute(path)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case isRefsRequest && !isPackRequest && r.URL.Query().Get("service") == "git-upload-pack":
		lease.advertiseRefs(w, r, remoteURL)
	case isPackRequest && !isRefsRequest && r.Method == http.MethodPost:
		lease.servePack(w, r, remoteURL)
	default:
		http.Error(w, "Terrace serves modules for cloning only.", http.StatusForbidden)
	}
}

// advertiseRefs handles the first request of a clone or fetch. The run is authorized if the remote accepts its
// credentials.
func (l *Lease) advertiseRefs(w http.ResponseWriter, r *http.Request, remoteURL *url.URL) {
	remote := l.buildRemote(*remoteURL)
	repoMirror := l.cache.mirrors.Open(r.Context(), remote.URL)
	err := repoMirror.Sync(r.Context(), remote)
	// Explicit credentials override the operator's git credentials, which may have wider access, so retry without them.
	if err != nil && remote.Token != "" && repoMirror.Sync(r.Context(), mirror.Remote{URL: remote.URL}) == nil {
		err = nil
	}

	w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
	if err != nil {
		// Unlike an HTTP error, an ERR packet does not make git print the proxy's URL.
		const maxErrorLength = 2000
		writePktLine(w, fmt.Sprintf("ERR cannot fetch %s: %.*s", remote.URL, maxErrorLength, err))
		return
	}
	l.authorizedURLs.Store(remote.URL, true)
	if !strings.Contains(r.Header.Get("Git-Protocol"), "version=2") {
		writePktLine(w, "# service=git-upload-pack\n")
		_, _ = io.WriteString(w, "0000")
	}
	uploadPack(w, r, repoMirror, nil, "--advertise-refs")
}

func (l *Lease) servePack(w http.ResponseWriter, r *http.Request, remoteURL *url.URL) {
	key := l.buildRemote(*remoteURL).URL
	if _, ok := l.authorizedURLs.Load(key); !ok {
		http.Error(w, "The remote has not authorized this run.", http.StatusForbidden)
		return
	}
	requestBody, err := readRequest(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
	uploadPack(w, r, l.cache.mirrors.Open(r.Context(), key), requestBody)
}

func readRequest(r *http.Request) ([]byte, error) {
	body := r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if body, err = gzip.NewReader(body); err != nil {
			return nil, fmt.Errorf("decompress the request: %w", err)
		}
	}
	return io.ReadAll(http.MaxBytesReader(nil, body, maxRequestBytes))
}

func uploadPack(w io.Writer, r *http.Request, repoMirror *mirror.Mirror, requestBody []byte, flags ...string) {
	repo := repoMirror.Repo()
	repo.Env = append(repo.Env, "GIT_PROTOCOL="+r.Header.Get("Git-Protocol"))
	cmd := repo.Command(r.Context(), append(append([]string{"upload-pack", "--strict", "--stateless-rpc"}, flags...), ".")...)
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = bytes.NewReader(requestBody), w, time.Second
	if cmd.Run() == nil {
		return
	}
	// Git has reported the error to the run, which may disconnect immediately. Repair any corruption before the next run.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 10*time.Minute)
	defer cancel()
	_, _ = repoMirror.Repair(ctx)
}

// writePktLine writes text in git's length-prefixed pkt-line format.
func writePktLine(w io.Writer, text string) {
	const prefixLength = 4
	_, _ = fmt.Fprintf(w, "%04x%s", prefixLength+len(text), text)
}
