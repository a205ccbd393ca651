// Package giteatest runs a real Gitea on loopback, as a forgetest.Forge.
package giteatest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"terrace/internal/testutil/forgetest"
	_ "terrace/internal/testutil/testtools" // Puts the pinned Gitea on PATH.
	"terrace/vcs"
)

const (
	pollInterval = 50 * time.Millisecond
	timeout      = 3 * time.Minute
)

// supervisorScript runs Gitea until its stdin closes, which also happens when this process is killed. It then removes
// Gitea's directory.
const supervisorScript = `trap '' INT
exec 3<&0
"$0" web --work-path "$1" --config "$1/app.ini" & gitea=$!
(read -r _ <&3; kill -9 $gitea) >/dev/null 2>&1 & watcher=$!
wait $gitea 2>/dev/null
kill $watcher 2>/dev/null
rm -rf "$1"`

const configTemplate = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[1]d
ROOT_URL = http://127.0.0.1:%[1]d/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = %[2]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
DISABLE_QUERY_AUTH_TOKEN = true
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[api]
; Less than clients ask for, so that their paging is tested.
MAX_RESPONSE_ITEMS = 20
[service]
DISABLE_REGISTRATION = true
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
[queue]
TYPE = channel
LENGTH = 10000
BATCH_LENGTH = 1
MAX_WORKERS = 4
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[packages]
ENABLED = false
[log]
LEVEL = Error
logger.router.MODE =
`

// Server is a running Gitea.
type Server struct {
	url, dir, executable string
	stdin                io.Closer
	exited               chan struct{}
	// output may be read once exited is closed.
	output   bytes.Buffer
	tokens   map[forgetest.User]string
	accounts map[forgetest.User]vcs.User
}

var _ forgetest.Forge = (*Server)(nil)

// Start starts Gitea. This takes seconds, so share one server among a package's tests. Gitea stops and its directory is
// removed on Close or when this process exits. ctx bounds only the startup.
func Start(ctx context.Context) (*Server, error) {
	executable, err := exec.LookPath("gitea")
	if err != nil {
		return nil, fmt.Errorf("find Gitea, which `make tools` installs: %w", err)
	}
	s := &Server{
		executable: executable, exited: make(chan struct{}),
		tokens: map[forgetest.User]string{}, accounts: map[forgetest.User]vcs.User{},
	}
	if err := s.writeConfig(ctx); err != nil {
		return nil, fmt.Errorf("configure Gitea: %w", err)
	}
	if err := s.startProcess(ctx); err != nil {
		return nil, fmt.Errorf("start Gitea: %w", err)
	}
	if err := s.createAccounts(ctx); err != nil {
		return nil, errors.Join(s.Close(), fmt.Errorf("create Gitea accounts: %w\n%s", err, &s.output))
	}
	return s, nil
}

func (s *Server) writeConfig(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	s.url = "http://" + address.String()
	if s.dir, err = os.MkdirTemp("", "gitea-"); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.dir, "app.ini"), fmt.Appendf(nil, configTemplate, address.Port, s.dir), 0o600)
}

func (s *Server) startProcess(ctx context.Context) error {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", supervisorScript, s.executable, s.dir)
	cmd.Env = s.buildEnv()
	cmd.Stdout, cmd.Stderr = &s.output, &s.output
	cmd.WaitDelay = time.Second
	var err error
	if s.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()
	return nil
}

func (s *Server) buildEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "USER=" + os.Getenv("USER"), "GOGC=400"}
}

// waitUntil polls condition until it returns true, for operations that Gitea performs asynchronously.
func (s *Server) waitUntil(ctx context.Context, condition func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		done, err := condition()
		if done {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-s.exited:
			return errors.New("the Gitea server has stopped")
		case <-time.After(pollInterval):
		}
	}
}

// Kind implements forgetest.Server.
func (s *Server) Kind() vcs.Kind { return vcs.Gitea }

// URL implements forgetest.Server.
func (s *Server) URL() string { return s.url }

// Token implements forgetest.Server.
func (s *Server) Token(user forgetest.User) string { return s.tokens[user] }

// Account implements forgetest.Server.
func (s *Server) Account(user forgetest.User) vcs.User { return s.accounts[user] }

// Env implements forgetest.Server.
func (s *Server) Env() []string {
	return []string{
		"TERRACE_GITEA_URL=" + s.url,
		"TERRACE_GITEA_TOKEN=" + s.Token(forgetest.Bot),
		"TERRACE_GITEA_WEBHOOK_SECRET=" + forgetest.WebhookSecret,
	}
}

// Close stops Gitea and removes its directory.
func (s *Server) Close() error {
	_ = s.stdin.Close() // stdin is already closed if Gitea has exited.
	<-s.exited
	http.DefaultClient.CloseIdleConnections()
	return nil
}
