package modules_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"terrace/internal/testutil/testtools"
	"terrace/runner/modules"
)

func TestCache_SSHUsesOperatorKey(t *testing.T) {
	t.Parallel()
	testtools.FindProgram(t, "ssh")
	f, dir := newFakeForge(t), filepath.Join(t.TempDir(), "it's a $directory")
	require.NoError(t, os.Mkdir(dir, 0o700))
	_, privateKey, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	key, err := ssh.NewSignerFromKey(privateKey) // Used as both the host key and the client key.
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(privateKey, "")
	require.NoError(t, err)
	address := serveSSH(t, key, f.repo.Dir)
	options := modules.Options{SSHKeyFile: filepath.Join(dir, "key"), KnownHostsFile: filepath.Join(dir, "hosts")}
	require.NoError(t, os.WriteFile(options.SSHKeyFile, pem.EncodeToMemory(block), 0o600))
	require.NoError(t, os.WriteFile(options.KnownHostsFile, nil, 0o600))
	lease, url := openCache(t, options).NewLease(modules.Credentials{}), "ssh://git@"+address+"/net.git"

	assert.Contains(t, cloneModule(t, lease, url), "Host key verification failed")
	require.NoError(t, os.WriteFile(options.KnownHostsFile, []byte(knownhosts.Line([]string{address}, key.PublicKey())+"\n"), 0o600))
	assert.Equal(t, formatModule("one"), cloneModule(t, lease, url))
}

// serveSSH starts an SSH server that runs git upload-pack on repo for every command, and returns its address.
func serveSSH(t *testing.T, key ssh.Signer, repo string) string {
	t.Helper()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, clientKey ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(clientKey.Marshal(), key.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(key)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				for channel := range channels {
					uploadPack(channel, repo)
				}
			}
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func uploadPack(newChannel ssh.NewChannel, repo string) {
	channel, requests, err := newChannel.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for request := range requests {
		_ = request.Reply(request.Type == "exec", nil)
		if request.Type == "exec" {
			cmd := exec.Command("git", "upload-pack", repo)
			stdin, _ := cmd.StdinPipe()
			go func() { _, _ = io.Copy(stdin, channel) }()
			cmd.Stdout = channel
			_ = cmd.Run()
			_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
			return
		}
	}
}
