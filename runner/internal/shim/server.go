package shim

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"terrace/runner/internal/providers/protocol"
)

const (
	maxRequestBytes = 16 << 20
	maxConnections  = 256
	// ioTimeout limits reading a request and writing a response.
	ioTimeout = time.Minute
)

// Handler handles requests from a run's processes concurrently.
type Handler struct {
	Call      func(context.Context, Call) Reply
	Providers protocol.FetchFunc
}

// Server serves the shims of one run. It listens on loopback, because Unix socket paths have a short length limit and
// Landlock may not restrict them anyway.
type Server struct {
	listener net.Listener
	token    string
	cancel   context.CancelFunc
	handlers sync.WaitGroup
}

// Listen starts a server. The context passed to handler is canceled with ctx or by Close.
func Listen(ctx context.Context, handler Handler) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for the shim: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	s := &Server{listener: listener, token: rand.Text(), cancel: cancel}
	s.handlers.Go(func() { s.acceptConnections(ctx, handler) })
	return s, nil
}

// Address is the value for AddressVariable.
func (s *Server) Address() string { return s.token + "@" + s.listener.Addr().String() }

// Close cancels the handlers and waits for them. It is idempotent.
func (s *Server) Close() {
	s.cancel()
	s.listener.Close()
	s.handlers.Wait()
}

func (s *Server) acceptConnections(ctx context.Context, handler Handler) {
	slots := make(chan struct{}, maxConnections)
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Temporarily out of file descriptors.
			time.Sleep(10 * time.Millisecond)
			continue
		}
		slots <- struct{}{}
		s.handlers.Go(func() {
			defer func() { <-slots }()
			defer conn.Close()
			s.serveConnection(ctx, conn, handler)
		})
	}
}

func (s *Server) serveConnection(ctx context.Context, conn net.Conn, handler Handler) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(ioTimeout))
	token := make([]byte, len(s.token))
	if _, err := io.ReadFull(conn, token); err != nil || subtle.ConstantTimeCompare(token, []byte(s.token)) != 1 {
		return
	}
	var req request
	var resp response
	err := json.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&req)
	switch {
	case err != nil:
	case req.Call != nil:
		resp.Reply = handler.Call(ctx, *req.Call)
	case req.Providers != nil:
		resp.Providers, err = handler.Providers(ctx, *req.Providers)
	}
	if err != nil {
		resp.Error = err.Error()
	}
	_ = conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	_ = json.NewEncoder(conn).Encode(resp) // The shim may have exited.
}
