package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"terrace/internal/notification"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
)

// newEmptyRepoEnv returns an environment without units, for tests that use root modules, the cheapest units to plan.
func newEmptyRepoEnv(t *testing.T, options testenv.Options) *testenv.Env {
	t.Helper()
	options.Omit = []string{"live", "modules"}
	return testenv.New(t, options)
}

// newRootModules returns a root module with code for each of units.
func newRootModules(env *testenv.Env, code string, units ...string) forgetest.Files {
	const backend = "terraform {\n  backend \"http\" {\n    address = %[1]q\n    lock_address = %[1]q\n    unlock_address = %[1]q\n  }\n}\n"
	files := forgetest.Files{}
	for _, unit := range units {
		files[unit+"/main.tf"] = fmt.Sprintf(backend, env.Backend.URL+"/"+unit) + code
	}
	return files
}

// newResourceCode returns the code of one resource whose input is value, and of the output "value".
func newResourceCode(value string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"it\" { input = %[1]q }\noutput \"value\" { value = %[1]q }\n", value)
}

// noApprovalRules is a rules file that requires no approval in any repository.
const noApprovalRules = "repos: [{repo: '**', approvals: 0}]"

// newRulesFile returns a rules file with one entry for all repositories. keys is unindented YAML.
func newRulesFile(keys string) string {
	return "repos:\n- repo: '**'\n  " + strings.ReplaceAll(strings.TrimSpace(keys), "\n", "\n  ") + "\n"
}

func newGiteaTeam(tb testing.TB, members ...forgetest.User) string {
	tb.Helper()
	name := forgetest.GenerateName("team")
	require.NoError(tb, testenv.GetGitea(tb).CreateTeam(tb.Context(), name, members...))
	return forgetest.Org + "/" + name
}

func writeTempFile(tb testing.TB, name, text string) string {
	tb.Helper()
	file := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// listAuditEntries returns each audit entry as "action|unit|actor|approvers|detail".
func listAuditEntries(env *testenv.Env) []string {
	env.TB.Helper()
	ctx := env.TB.Context()
	conn, err := pgx.Connect(ctx, env.DatabaseURL)
	require.NoError(env.TB, err)
	defer conn.Close(ctx)
	rows, err := conn.Query(ctx, "SELECT concat_ws('|', action, unit, actor, array_to_string(approvers, ','), detail) FROM audit ORDER BY id")
	require.NoError(env.TB, err)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(env.TB, err)
	return lines
}

// notificationReceiver is a fake Slack or webhook endpoint.
type notificationReceiver struct {
	*httptest.Server

	mu            sync.Mutex
	notifications []receivedNotification
	// remainingFailures is the number of requests still to reject.
	remainingFailures int
}

type receivedNotification struct {
	header http.Header
	body   string
}

func newNotificationReceiver(tb testing.TB, remainingFailures int) *notificationReceiver {
	tb.Helper()
	receiver := &notificationReceiver{remainingFailures: remainingFailures}
	receiver.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		receiver.mu.Lock()
		defer receiver.mu.Unlock()
		if receiver.remainingFailures--; receiver.remainingFailures >= 0 || err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		receiver.notifications = append(receiver.notifications, receivedNotification{r.Header, string(body)})
	}))
	tb.Cleanup(receiver.Close)
	return receiver
}

// receiverSecret is "receiver-key" in the Standard Webhooks secret format.
const receiverSecret = "whsec_cmVjZWl2ZXIta2V5"

// formatWebhookRule returns the receiver's entry for the notifications list of a rules file.
func (r *notificationReceiver) formatWebhookRule(tb testing.TB) string {
	tb.Helper()
	return fmt.Sprintf("{webhook_url: %q, secret_file: %q}", r.URL, writeTempFile(tb, "secret", receiverSecret+"\n"))
}

func (r *notificationReceiver) findContaining(text string) []receivedNotification {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.notifications), func(n receivedNotification) bool { return !strings.Contains(n.body, text) })
}

func (r *notificationReceiver) waitForNotification(env *testenv.Env, text string) receivedNotification {
	env.TB.Helper()
	env.WaitUntil("a notification with "+text, func() (bool, string) { return len(r.findContaining(text)) > 0, fmt.Sprint(r.findContaining("")) })
	return r.findContaining(text)[0]
}

func (r *notificationReceiver) waitForEvent(env *testenv.Env, kind notification.Kind) (event notification.Event) {
	env.TB.Helper()
	require.NoError(env.TB, json.Unmarshal([]byte(r.waitForNotification(env, fmt.Sprintf(`"kind":%q`, kind)).body), &event))
	return event
}
