package setup

import (
	"bytes"
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
	"terrace/vcs/github"
)

type promptWriter chan string

func (p promptWriter) Write(text []byte) (int, error) {
	p <- string(text)
	return len(text), nil
}

func TestGitHubApp_PrintsWorkingSettings(t *testing.T) {
	t.Parallel()
	fakeGitHub, err := fakegithub.Start(fakegithub.Options{App: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, fakeGitHub.Close()) })
	prompts, done := make(promptWriter, 2), make(chan error, 1)
	var settingsOutput bytes.Buffer
	go func() {
		done <- GitHubApp{
			Manifest:      github.Manifest{URL: fakeGitHub.URL(), Org: "acme", Name: `Terrace "<acme>"`, PublicURL: "https://terrace.example.com/"},
			ListenAddress: "127.0.0.1:0", Dir: filepath.Join(t.TempDir(), "app"), Prompts: prompts, Settings: &settingsOutput,
		}.Run(t.Context())
	}()

	startURL := regexp.MustCompile(`http://\S+`).FindString(<-prompts)
	baseURL, _, _ := strings.CutLast(startURL, "/")
	status, _ := sendRequest(t, http.MethodGet, baseURL+"/", nil)
	assert.Equal(t, http.StatusNotFound, status)
	status, _ = sendRequest(t, http.MethodGet, baseURL+"/created?code=1&state=other", nil)
	assert.Equal(t, http.StatusForbidden, status)

	_, page := sendRequest(t, http.MethodGet, startURL, nil)
	getAttribute := func(name string) string {
		return html.UnescapeString(regexp.MustCompile(name + `="([^"]*)"`).FindStringSubmatch(page)[1])
	}
	assert.Contains(t, getAttribute("action"), "/organizations/acme/settings/apps/new")
	assert.Contains(t, getAttribute("value"), `"url":"https://terrace.example.com/webhooks/github"`)
	sendRequest(t, http.MethodPost, getAttribute("action"), url.Values{"manifest": {getAttribute("value")}})
	require.NoError(t, <-done)
	assert.Contains(t, <-prompts, "/installations/new")

	settings := map[string]string{}
	for line := range strings.Lines(settingsOutput.String()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if baseName, isFile := strings.CutSuffix(name, "_FILE"); isFile {
			info, err := os.Stat(value)
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), info.Mode())
			secret, err := os.ReadFile(value)
			require.NoError(t, err)
			name, value = baseName, string(secret)
			assert.NotContains(t, settingsOutput.String(), value)
		}
		settings[strings.TrimPrefix(name, "TERRACE_GITHUB_")] = value
	}
	id, err := strconv.ParseInt(settings["APP_ID"], 10, 64)
	require.NoError(t, err)
	forge, err := github.New(github.Config{URL: settings["URL"], AppID: id, AppKey: settings["APP_KEY"], WebhookSecret: settings["WEBHOOK_SECRET"]})
	require.NoError(t, err)
	findings, err := forge.CheckCredentials(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []vcs.Finding{{Text: "Signed in as App 4242. Installations: 1."}}, findings)

	repo, err := fakeGitHub.CreateRepo(t.Context(), forgetest.RepoSpec{})
	require.NoError(t, err)
	remote, err := forge.GetRemote(t.Context(), repo)
	require.NoError(t, err)
	assert.Equal(t, "read", fakeGitHub.GetTokenPermissions(remote.Login.Token)["contents"], "the App must not have push access by default")
}

func sendRequest(t *testing.T, method, rawURL string, form url.Values) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, rawURL, strings.NewReader(form.Encode()))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(body)
}

func TestGitHubApp_FailureLeavesFilesUnchanged(t *testing.T) {
	t.Parallel()
	flow := GitHubApp{
		Manifest:      github.Manifest{URL: "http://127.0.0.1", PublicURL: "https://terrace.example.com"},
		ListenAddress: "127.0.0.1:0", Dir: t.TempDir(), Prompts: io.Discard,
	}
	require.ErrorIs(t, flow.Run(t.Context()), os.ErrExist)

	flow.Dir = filepath.Join(flow.Dir, "new")
	cancelledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, flow.Run(cancelledCtx), context.Canceled)
	assert.NoDirExists(t, flow.Dir)

	flow.Manifest.PublicURL = "terrace.example.com"
	require.ErrorContains(t, flow.Run(t.Context()), "must look like https://")
}
