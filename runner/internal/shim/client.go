package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"terrace/runner/internal/providers/protocol"
)

// Main is the shim's entry point. It returns the exit code.
func Main() int {
	dir, err := syscall.Getwd()
	if err != nil {
		return reportError(err)
	}
	resp, err := sendRequest(context.Background(), request{Call: &Call{Args: os.Args[1:], Dir: dir, Env: os.Environ()}})
	if err != nil {
		return reportError(err)
	}
	reply := resp.Reply
	if reply.ExecPath != "" {
		return reportError(syscall.Exec(reply.ExecPath, append([]string{reply.ExecPath}, os.Args[1:]...), os.Environ()))
	}
	if _, err := os.Stdout.WriteString(reply.Stdout); err != nil {
		return reportError(err)
	}
	fmt.Fprint(os.Stderr, reply.Stderr)
	return reply.ExitCode
}

// RequestProviders is the protocol.FetchFunc for a run's processes.
func RequestProviders(ctx context.Context, providerRequest protocol.Request) (protocol.Response, error) {
	resp, err := sendRequest(ctx, request{Providers: &providerRequest})
	return resp.Providers, err
}

func sendRequest(ctx context.Context, req request) (response, error) {
	token, address, _ := strings.Cut(os.Getenv(AddressVariable), "@")
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return response{}, fmt.Errorf("connect to Terrace through $%s: %w", AddressVariable, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var resp response
	if _, err = io.WriteString(conn, token); err == nil {
		err = json.NewEncoder(conn).Encode(req)
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&resp)
	}
	if err != nil {
		return response{}, fmt.Errorf("send the shim request to Terrace: %w", err)
	}
	if resp.Error != "" {
		return response{}, errors.New(resp.Error)
	}
	return resp, nil
}

func reportError(err error) int {
	fmt.Fprintln(os.Stderr, "Error:", err)
	return 1
}
