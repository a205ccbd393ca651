// Package config defines the server's settings. Each is a flag and a TERRACE_* environment variable, and a secret can
// also be read from a file.
//
// Embed Server or Storage in a kong command and call its Load method before use. After Load, each secret's field holds
// its value regardless of the source.
package config

import (
	"log/slog"
	"time"

	"terrace/vcs"
)

// Storage locates Terrace's state. Operator commands need no other settings.
type Storage struct {
	DataDir           string `env:"TERRACE_DATA_DIR" group:"Storage" default:"~/.local/share/terrace" help:"Directory for checkouts, caches and the embedded database. Every replica needs the same path."`
	DatabaseURL       string `env:"TERRACE_DATABASE_URL" group:"Storage" help:"PostgreSQL connection URL, such as postgres://user:password@host/terrace. Without it, Terrace runs an embedded PostgreSQL in the data directory."`
	DatabaseURLFile   string `env:"TERRACE_DATABASE_URL_FILE" group:"Storage" help:"File that contains the database URL."`
	EncryptionKey     string `env:"TERRACE_ENCRYPTION_KEY" group:"Storage" help:"Encrypts plans and logs: 32 or more random characters. To rotate, list several with commas, newest first. Required with a database URL, and otherwise generated in the data directory."`
	EncryptionKeyFile string `env:"TERRACE_ENCRYPTION_KEY_FILE" group:"Storage" help:"File that contains the encryption key."`
}

// Server holds the settings of `terrace server`.
type Server struct {
	Listen            string     `env:"TERRACE_LISTEN" group:"Server" default:":8080" help:"Address and port to serve HTTP on."`
	PublicURL         string     `env:"TERRACE_PUBLIC_URL" group:"Server" help:"External URL of this server, for links in comments and for sign-in."`
	RepoAllowlist     []string   `env:"TERRACE_REPO_ALLOWLIST" group:"Server" help:"Repositories to serve, as comma-separated globs on host/owner/name, such as github.com/acme/*. A final /* covers subgroups too. Required."`
	RulesFile         string     `env:"TERRACE_RULES_FILE" group:"Server" help:"YAML file with the server's rules for approvals, policies and hooks."`
	CommandWord       string     `env:"TERRACE_COMMAND_WORD" group:"Server" default:"terrace" help:"Prefix of commands in comments."`
	OperatorToken     string     `env:"TERRACE_OPERATOR_TOKEN" group:"Server" help:"Token that grants view, unlock and cancel access to every repository in the web UI: 16 or more random characters."`
	OperatorTokenFile string     `env:"TERRACE_OPERATOR_TOKEN_FILE" group:"Server" help:"File that contains the operator token."`
	RunLogAccess      string     `env:"TERRACE_RUN_LOG_ACCESS" group:"Server" default:"write" enum:"write,read" help:"Repository access that a run's log requires in the web UI: write or read. Anyone has read access to a public repository."`
	LogLevel          slog.Level `env:"TERRACE_LOG_LEVEL" group:"Server" default:"info" help:"One of debug, info, warn and error."`
	LogFormat         string     `env:"TERRACE_LOG_FORMAT" group:"Server" default:"text" help:"Either text or json."`

	Storage `embed:""`

	GitHub    Forge     `embed:"" prefix:"github-" envprefix:"TERRACE_GITHUB_" group:"GitHub" set:"url_help=Defaults to https://github.com."`
	GitHubApp GitHubApp `embed:"" prefix:"github-app-" envprefix:"TERRACE_GITHUB_APP_" group:"GitHub"`
	GitLab    Forge     `embed:"" prefix:"gitlab-" envprefix:"TERRACE_GITLAB_" group:"GitLab" set:"url_help=Defaults to https://gitlab.com."`
	Gitea     Forge     `embed:"" prefix:"gitea-" envprefix:"TERRACE_GITEA_" group:"Gitea" set:"url_help=Required when Gitea is enabled."`

	Parallelism          int      `env:"TERRACE_PARALLELISM" group:"Runs" help:"Maximum concurrent runs on this replica. Defaults to four per CPU, limited to one per 768 MiB of memory and to 32."`
	Tool                 string   `env:"TERRACE_TOOL" group:"Runs" help:"Either tofu or terraform, for units that do not specify one. Defaults to whichever is on PATH, tofu first."`
	ToolMirror           string   `env:"TERRACE_TOOL_MIRROR" group:"Runs" help:"URL to download pinned versions of Terragrunt, OpenTofu and Terraform from, instead of the official release sites."`
	ProviderCacheSize    Bytes    `env:"TERRACE_PROVIDER_CACHE_SIZE" group:"Runs" default:"10GiB" help:"Disk space for providers that no run is using."`
	Sandbox              Sandbox  `env:"TERRACE_SANDBOX" group:"Runs" default:"on" help:"Either on or off. When on, Landlock isolates runs from Terrace's secrets and from each other."`
	SandboxWritable      []string `env:"TERRACE_SANDBOX_WRITABLE" group:"Runs" help:"Comma-separated additional directories that runs may write to."`
	ModuleSSHKeyFile     string   `env:"TERRACE_MODULE_SSH_KEY_FILE" group:"Runs" help:"Private key with which Terrace fetches modules over SSH. Runs cannot read it."`
	ModuleKnownHostsFile string   `env:"TERRACE_MODULE_KNOWN_HOSTS_FILE" group:"Runs" help:"The known_hosts file for fetching modules over SSH."`

	PlanTimeout   Duration `env:"TERRACE_PLAN_TIMEOUT" group:"Time" default:"30m" help:"Timeout for one unit's plan."`
	ApplyTimeout  Duration `env:"TERRACE_APPLY_TIMEOUT" group:"Time" default:"2h" help:"Timeout for one unit's apply."`
	GracePeriod   Duration `env:"TERRACE_GRACE_PERIOD" group:"Time" default:"2m" help:"Time that an interrupted OpenTofu or Terraform has to save its state before it is killed."`
	Lease         Duration `env:"TERRACE_LEASE" group:"Time" default:"30s" help:"Lease duration. A run counts as lost if its replica does not renew the lease within this time."`
	SweepInterval Duration `env:"TERRACE_SWEEP_INTERVAL" group:"Time" default:"5m" help:"Interval between checks for missed webhooks and expired data."`
	Retention     Duration `env:"TERRACE_RETENTION" group:"Time" default:"90d" help:"Retention period for the runs and logs of a closed pull request."`
}

// Forge holds the settings common to all forges.
type Forge struct {
	Kind vcs.Kind `kong:"-"`

	URL                   string `env:"URL" help:"Base URL of the forge's web UI. ${url_help}"`
	Token                 string `env:"TOKEN" help:"Access token of the account that Terrace acts as. Setting it enables this forge."`
	TokenFile             string `env:"TOKEN_FILE" help:"File that contains the token."`
	WebhookSecret         string `env:"WEBHOOK_SECRET" help:"The secret in the forge's webhook settings. Required when this forge is enabled."`
	WebhookSecretFile     string `env:"WEBHOOK_SECRET_FILE" help:"File that contains the webhook secret."`
	ModuleToken           string `env:"MODULE_TOKEN" help:"Read-only token for modules in this forge's private repositories."`
	ModuleTokenFile       string `env:"MODULE_TOKEN_FILE" help:"File that contains the module token."`
	OAuthClientID         string `env:"OAUTH_CLIENT_ID" name:"oauth-client-id" help:"Client ID of the OAuth application for signing in to the web UI."`
	OAuthClientSecret     string `env:"OAUTH_CLIENT_SECRET" name:"oauth-client-secret" help:"Client secret of the OAuth application."`
	OAuthClientSecretFile string `env:"OAUTH_CLIENT_SECRET_FILE" name:"oauth-client-secret-file" help:"File that contains the OAuth secret."`
}

// GitHubApp configures authentication as a GitHub App instead of with a token.
type GitHubApp struct {
	ID      int64  `env:"ID" help:"ID of the GitHub App that Terrace authenticates as, instead of using a token."`
	Key     string `env:"KEY" help:"The App's private key, in PEM."`
	KeyFile string `env:"KEY_FILE" help:"File that contains the App's private key."`
}

// Duration is a time.Duration that also accepts days, such as 90d.
type Duration struct{ time.Duration }

// ListEnabledForges returns the forges that have credentials.
func (s *Server) ListEnabledForges() []Forge {
	var enabledForges []Forge
	for _, forge := range s.listForges() {
		if s.hasCredentials(forge) {
			enabledForges = append(enabledForges, *forge)
		}
	}
	return enabledForges
}

func (s *Server) listForges() []*Forge {
	return []*Forge{&s.GitHub, &s.GitLab, &s.Gitea}
}

func (s *Server) hasCredentials(forge *Forge) bool {
	return forge.Token != "" || forge == &s.GitHub && (s.GitHubApp.ID != 0 || s.GitHubApp.Key != "")
}
