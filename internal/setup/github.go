// Package setup creates the forge resources that Terrace needs and prints the corresponding settings.
package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"terrace/vcs/github"
)

const (
	// manifestFlowTimeout is GitHub's time limit for the manifest flow.
	manifestFlowTimeout = time.Hour
	// signInPath is the server's OAuth callback path.
	signInPath = "/auth/github/callback"
)

const startPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Create Terrace's GitHub App</title>
<form method="post" action="{{.Action}}">
<p>GitHub will ask you to confirm the App, and then send you back here.</p>
<input type="hidden" name="manifest" value="{{.Manifest}}">
<button autofocus>Continue to GitHub</button>
</form>
`

// GitHubApp registers a GitHub App through the user's browser.
type GitHubApp struct {
	Manifest github.Manifest
	// ListenAddress is the address of the page that starts the flow.
	ListenAddress string
	// Dir is the directory to create for the App's secrets.
	Dir string
	// Prompts receives the instructions for the user, and Settings the TERRACE_* assignments.
	Prompts, Settings io.Writer
}

// Run waits for the user to confirm the App, then saves its secrets and prints the settings.
func (g GitHubApp) Run(ctx context.Context) (err error) {
	g.Manifest.PublicURL = strings.TrimRight(strings.TrimSpace(g.Manifest.PublicURL), "/")
	if publicURL, err := url.Parse(g.Manifest.PublicURL); err != nil || publicURL.Host == "" || !strings.HasPrefix(publicURL.Scheme, "http") {
		return fmt.Errorf("the public URL %q must look like https://terrace.example.com", g.Manifest.PublicURL)
	}
	g.Manifest.SignInURL = g.Manifest.PublicURL + signInPath
	if g.Dir, err = filepath.Abs(g.Dir); err != nil {
		return err
	}
	// GitHub returns the secrets only once, so create their directory first.
	if err := os.Mkdir(g.Dir, 0o700); err != nil {
		return fmt.Errorf("create the directory for the App's secrets: %w", err)
	}
	app, err := g.register(ctx)
	if err != nil {
		return errors.Join(err, os.Remove(g.Dir))
	}
	return g.saveCredentials(app)
}

func (g GitHubApp) register(ctx context.Context) (github.App, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", g.ListenAddress)
	if err != nil {
		return github.App{}, fmt.Errorf("serve the setup page: %w", err)
	}
	defer listener.Close()
	// Starting or completing the flow requires the random state in the printed URL.
	state, baseURL := rand.Text(), "http://"+listener.Addr().String()
	form, err := g.Manifest.BuildForm(baseURL+"/created", state)
	if err != nil {
		return github.App{}, err
	}
	apps := make(chan github.App, 1)
	server := &http.Server{Handler: g.newHandler(form, state, apps), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // Serve returns ErrServerClosed after shutdown.
	defer shutDownServer(ctx, server)

	fmt.Fprintf(g.Prompts, "Open this address in a browser that is signed in to GitHub:\n\n  %s/%s\n\n", baseURL, state)
	select {
	case app := <-apps:
		return app, nil
	case <-time.After(manifestFlowTimeout):
		return github.App{}, fmt.Errorf("no App was confirmed within %s", manifestFlowTimeout)
	case <-ctx.Done():
		return github.App{}, ctx.Err()
	}
}

// shutDownServer stops server gracefully, so that the last response reaches the browser.
func shutDownServer(ctx context.Context, server *http.Server) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		server.Close()
	}
}

func (g GitHubApp) newHandler(form github.Form, state string, apps chan<- github.App) http.Handler {
	page := template.Must(template.New("start").Parse(startPage))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /"+state, func(w http.ResponseWriter, _ *http.Request) { _ = page.Execute(w, form) })
	mux.HandleFunc("GET /created", func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Query().Get("state") != state {
			http.Error(w, "The state parameter does not match this setup session.", http.StatusForbidden)
			return
		}
		// The code is single-use, so a browser disconnect must not cancel the exchange and lose the secrets.
		app, err := g.Manifest.ExchangeCode(context.WithoutCancel(req.Context()), req.URL.Query().Get("code"))
		if err != nil {
			http.Error(w, err.Error()+"\nReload this page to try again.", http.StatusBadGateway)
			return
		}
		select {
		case apps <- app:
			http.Redirect(w, req, buildInstallURL(app), http.StatusSeeOther) //nolint:gosec // The URL comes from GitHub's response.
		default:
			http.Error(w, "Another App was confirmed first. Delete this one on GitHub.", http.StatusConflict)
		}
	})
	return mux
}

func buildInstallURL(app github.App) string { return app.URL + "/installations/new" }

func (g GitHubApp) saveCredentials(app github.App) error {
	settings := []string{
		"TERRACE_PUBLIC_URL=" + g.Manifest.PublicURL,
		"TERRACE_GITHUB_URL=" + g.Manifest.URL,
		fmt.Sprint("TERRACE_GITHUB_APP_ID=", app.ID),
		"TERRACE_GITHUB_OAUTH_CLIENT_ID=" + app.ClientID,
	}
	for _, secret := range []struct{ envSuffix, file, value string }{
		{"APP_KEY", "key.pem", app.Key},
		{"WEBHOOK_SECRET", "webhook-secret", app.WebhookSecret},
		{"OAUTH_CLIENT_SECRET", "client-secret", app.ClientSecret},
	} {
		path := filepath.Join(g.Dir, secret.file)
		if err := os.WriteFile(path, []byte(secret.value), 0o600); err != nil {
			return fmt.Errorf("the App was created, but saving its secrets failed (regenerate them at %s): %w", app.URL, err)
		}
		settings = append(settings, "TERRACE_GITHUB_"+secret.envSuffix+"_FILE="+path)
	}
	fmt.Fprintf(g.Prompts, "The App is created. Install it on your repositories at\n\n  %s\n\nand give the server these settings:\n\n",
		buildInstallURL(app))
	_, err := fmt.Fprintln(g.Settings, strings.Join(settings, "\n"))
	return err
}
