package config

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"

	"terrace/internal/encryption"
	"terrace/webhook"
)

const minOperatorTokenLength = 16

// problems collects validation errors. No error contains a secret.
type problems []error

func (p *problems) addf(format string, args ...any) {
	*p = append(*p, fmt.Errorf(format, args...))
}

func (s *Storage) check(p *problems) {
	if s.DataDir == "" {
		p.addf("TERRACE_DATA_DIR is empty: set it to a directory, or unset it")
	}
	if s.EncryptionKey != "" {
		if _, err := encryption.Parse(s.EncryptionKey); err != nil {
			p.addf("TERRACE_ENCRYPTION_KEY: %w", err)
		}
	}
	if s.DatabaseURL == "" {
		return
	}
	if _, err := pgconn.ParseConfig(s.DatabaseURL); err != nil {
		p.addf("TERRACE_DATABASE_URL cannot be parsed: write it as postgres://user:password@host:5432/name, " +
			"with special characters in the password percent-encoded, and check any certificate files that it names")
	}
	if s.EncryptionKey == "" {
		p.addf("TERRACE_DATABASE_URL needs TERRACE_ENCRYPTION_KEY, since stored plans outlive this disk: " +
			"generate one with `openssl rand -hex 32`, and use the same key on every replica")
	}
}

func (s *Server) check(p *problems) {
	s.Storage.check(p)
	s.checkServer(p)
	s.checkAllowlist(p)
	s.checkRuns(p)
	s.checkGitHubApp(p)
	if len(s.ListEnabledForges()) == 0 {
		p.addf("no forge is configured: set TERRACE_GITHUB_TOKEN (or TERRACE_GITHUB_APP_ID), TERRACE_GITLAB_TOKEN or TERRACE_GITEA_TOKEN")
	}
	for _, forge := range s.listForges() {
		switch {
		case s.hasCredentials(forge):
			forge.check(p, s.PublicURL)
		case forge.WebhookSecret+forge.ModuleToken+forge.OAuthClientID+forge.OAuthClientSecret != "":
			p.addf("some %s variables are set, but not %s: set it, or unset the others", forge.getEnvName("*"), forge.getEnvName("TOKEN"))
		}
	}
}

func (s *Server) checkServer(p *problems) {
	_, port, _ := net.SplitHostPort(s.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		p.addf("TERRACE_LISTEN is %q: write it as :8080 or 127.0.0.1:8080", s.Listen)
	}
	if s.PublicURL != "" {
		checkURL(p, "TERRACE_PUBLIC_URL", s.PublicURL)
	}
	if s.CommandWord == "" || strings.Trim(s.CommandWord, "abcdefghijklmnopqrstuvwxyz0123456789-_/@") != "" {
		p.addf("TERRACE_COMMAND_WORD is %q: use one word of letters, digits and hyphens, such as terrace-prod", s.CommandWord)
	}
	if s.OperatorToken != "" && len(s.OperatorToken) < minOperatorTokenLength {
		p.addf("TERRACE_OPERATOR_TOKEN needs at least %d characters: generate one with `openssl rand -hex 32`", minOperatorTokenLength)
	}
	if s.LogFormat != "text" && s.LogFormat != "json" {
		p.addf("TERRACE_LOG_FORMAT is %q: use text or json", s.LogFormat)
	}
	checkFile(p, "TERRACE_RULES_FILE", s.RulesFile)
}

func (s *Server) checkRuns(p *problems) {
	if s.Parallelism < 0 {
		p.addf("TERRACE_PARALLELISM is %d: use 1 or more, or unset it", s.Parallelism)
	}
	if !slices.Contains([]string{"", "tofu", "terraform"}, s.Tool) {
		p.addf("TERRACE_TOOL is %q: use tofu or terraform", s.Tool)
	}
	if _, ok := parseURL(s.ToolMirror); s.ToolMirror != "" && !ok {
		p.addf("TERRACE_TOOL_MIRROR must be a URL such as https://host.example.com/tools, with no query, and any credentials percent-encoded")
	}
	checkFile(p, "TERRACE_MODULE_SSH_KEY_FILE", s.ModuleSSHKeyFile)
	checkFile(p, "TERRACE_MODULE_KNOWN_HOSTS_FILE", s.ModuleKnownHostsFile)
	for _, dir := range s.SandboxWritable {
		if !filepath.IsAbs(dir) {
			p.addf("TERRACE_SANDBOX_WRITABLE has %q: use absolute paths", dir)
		}
	}
}

func (s *Server) checkGitHubApp(p *problems) {
	app := s.GitHubApp
	key, _ := pem.Decode([]byte(app.Key))
	switch {
	case app.ID == 0 && app.Key == "":
	case s.GitHub.Token != "":
		p.addf("TERRACE_GITHUB_TOKEN and TERRACE_GITHUB_APP_* are both set: keep one")
	case app.ID <= 0:
		p.addf("TERRACE_GITHUB_APP_KEY needs TERRACE_GITHUB_APP_ID: it is the App ID on the App's settings page")
	case key == nil:
		p.addf("TERRACE_GITHUB_APP_ID needs the App's private key: set TERRACE_GITHUB_APP_KEY_FILE to the .pem file from GitHub")
	}
}

func (f *Forge) check(p *problems, publicURL string) {
	checkURL(p, f.getEnvName("URL"), f.URL)
	if strings.ContainsFunc(f.Token, unicode.IsSpace) {
		p.addf("%s contains whitespace: set it to the token only", f.getEnvName("TOKEN"))
	}
	if f.WebhookSecret == "" {
		p.addf("%s is not set, so anyone could send events: generate one with `openssl rand -hex 32`, and set it in the forge's webhook",
			f.getEnvName("WEBHOOK_SECRET"))
	}
	if f.ModuleToken != "" && f.ModuleToken == f.Token {
		p.addf("%s is the same as %s: make a separate token that can only read", f.getEnvName("MODULE_TOKEN"), f.getEnvName("TOKEN"))
	}
	if (f.OAuthClientID == "") != (f.OAuthClientSecret == "") {
		p.addf("%s and %s depend on each other: set both, or neither", f.getEnvName("OAUTH_CLIENT_ID"), f.getEnvName("OAUTH_CLIENT_SECRET"))
	}
	if f.OAuthClientID != "" && publicURL == "" {
		p.addf("%s needs TERRACE_PUBLIC_URL, the base of the OAuth redirect URL: set it", f.getEnvName("OAUTH_CLIENT_ID"))
	}
}

func (f *Forge) getEnvName(name string) string {
	return envPrefix + strings.ToUpper(string(f.Kind)) + "_" + name
}

func (s *Server) checkAllowlist(p *problems) {
	if len(s.RepoAllowlist) == 0 {
		p.addf("TERRACE_REPO_ALLOWLIST is not set: list the repositories that may run code here, such as github.com/acme/*")
	} else if _, err := webhook.ParseAllowlist(s.RepoAllowlist); err != nil {
		p.addf("TERRACE_REPO_ALLOWLIST: %w", err)
	}
}

// checkURL validates rawURL. The error omits it, because it may contain a password.
func checkURL(p *problems, envName, rawURL string) {
	if parsed, ok := parseURL(rawURL); !ok || parsed.User != nil {
		p.addf("%s must be a URL such as https://host.example.com, without credentials or a query", envName)
	}
}

// parseURL parses rawURL and reports whether it is an HTTP or HTTPS base URL without a query or fragment.
func parseURL(rawURL string) (*url.URL, bool) {
	parsed, err := url.Parse(rawURL)
	return parsed, err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" &&
		parsed.RawQuery == "" && parsed.Fragment == ""
}

func checkFile(p *problems, envName, path string) {
	if path == "" {
		return
	}
	if _, err := os.Stat(path); err != nil {
		p.addf("%s must be the path of a file: %w", envName, stripPath(err))
	}
}
