package config

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/vcs"
)

const (
	encryptionKey = "0123456789abcdef0123456789abcdef"
	appKey        = "-----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY-----"
	minimalFlags  = "--repo-allowlist=*/acme/* --gitlab-token=the-token --gitlab-webhook-secret=the-secret "
)

func loadServer(flags string, extraArgs ...string) (*Server, error) {
	var s Server
	if _, err := kong.Must(&s).Parse(append(strings.Fields(flags), extraArgs...)); err != nil {
		return nil, err
	}
	return &s, s.Load(nil)
}

func writeSecretFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestLoad_Defaults(t *testing.T) {
	t.Parallel()
	s, err := loadServer(minimalFlags)
	require.NoError(t, err)
	assert.Equal(t, []Forge{{Kind: vcs.GitLab, URL: "https://gitlab.com", Token: "the-token", WebhookSecret: "the-secret"}}, s.ListEnabledForges())
	assert.True(t, s.Sandbox.Enabled())
	assert.True(t, filepath.IsAbs(s.DataDir))
	assert.Positive(t, s.Parallelism)
	assert.Equal(t, 90*24*time.Hour, s.Retention.Duration)
	assert.Equal(t, Bytes(10<<30), s.ProviderCacheSize)
}

func TestLoad_NormalizesVariables(t *testing.T) { //nolint:paralleltest // The test sets environment variables.
	for name, value := range map[string]string{
		"TERRACE_REPO_ALLOWLIST": " GitHub.com/Acme/* , gitlab.com/acme/**,", "TERRACE_SANDBOX": "Off", "TERRACE_TOOL": "Terraform ",
		"TERRACE_GITHUB_URL": "https://git.example.com/", "TERRACE_GITHUB_APP_ID": "7", "TERRACE_GITHUB_APP_KEY": appKey + "\n",
		"TERRACE_GITHUB_WEBHOOK_SECRET": "the-secret\n", "TERRACE_LEASE": " 1M ", "TERRACE_PROVIDER_CACHE_SIZE": "2Gi",
		"TERRACE_LOG_FORMAT": "JSON", "TERRACE_LOG_LEVEL": "WARN", "TERRACE_LISTEN": ":1", "TERRACE_DATABASE_URL": "",
	} {
		t.Setenv(name, value)
	}
	s, err := loadServer("--listen=:2")
	require.NoError(t, err)
	assert.Equal(t, []Forge{{Kind: vcs.GitHub, URL: "https://git.example.com", WebhookSecret: "the-secret"}}, s.ListEnabledForges())
	assert.Equal(t, []any{":2", false, "terraform", time.Minute, Bytes(2 << 30)},
		[]any{s.Listen, s.Sandbox.Enabled(), s.Tool, s.Lease.Duration, s.ProviderCacheSize})

	assert.Equal(t, []string{"GitHub.com/Acme/*", "gitlab.com/acme/**"}, s.RepoAllowlist)

	var log bytes.Buffer
	s.NewLogger(&log).Info("quiet")
	s.NewLogger(&log).Warn("loud")
	assert.Regexp(t, `^\{.*"msg":"loud"\}\n$`, log.String())
}

func TestLoad_ReadsSecretFiles(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"t0ken", "t0ken\n", "t0ken\r\n", "\ufefft0ken \r\n\r\n"} {
		path := writeSecretFile(t, text)
		s, err := loadServer(minimalFlags+"--gitlab-token=", "--gitlab-token-file="+path)
		require.NoError(t, err)
		assert.Equal(t, "t0ken", s.GitLab.Token)
		assert.Equal(t, []string{path}, s.ListSecretFiles())
	}
	for text, expected := range map[string]string{"\n": "is empty", "\xff\xfet\x000\x00": "save it as UTF-8", strings.Repeat("x", 1<<17): "over 64 KiB"} {
		_, err := loadServer(minimalFlags, "--operator-token-file="+writeSecretFile(t, text))
		require.ErrorContains(t, err, expected)
	}
}

func TestListSecretFiles_ReturnsKubernetesVolume(t *testing.T) {
	t.Parallel()
	volume := t.TempDir()
	require.NoError(t, os.Symlink(filepath.Dir(writeSecretFile(t, encryptionKey)), filepath.Join(volume, "..data")))
	require.NoError(t, os.Symlink("..data/secret", filepath.Join(volume, "secret")))
	s, err := loadServer(minimalFlags, "--encryption-key-file="+filepath.Join(volume, "secret"))
	require.NoError(t, err)
	assert.Equal(t, []string{volume}, s.ListSecretFiles())
}

func TestListSecrets_CoversEveryFileSetting(t *testing.T) {
	t.Parallel()
	var s Server
	s.normalize()
	var listedSecrets, variablesWithFile []string
	for _, secret := range s.listSecrets() {
		listedSecrets = append(listedSecrets, secret.envName)
	}
	for _, name := range ListVariables() {
		if isSecret(name) {
			variablesWithFile = append(variablesWithFile, name)
		}
	}
	assert.ElementsMatch(t, variablesWithFile, listedSecrets)
}

func TestListSecretValues(t *testing.T) {
	t.Parallel()
	const databaseURL = "postgres://terrace:p%40ssword@db/terrace"
	s, err := loadServer(minimalFlags + "--database-url=" + databaseURL + " --encryption-key=" + encryptionKey + ",old" + encryptionKey)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{databaseURL, "p@ssword", encryptionKey, "old" + encryptionKey, encryptionKey + ",old" + encryptionKey, "the-token", "the-secret"}, s.ListSecretValues())
}

func TestLoad_AcceptsToolMirrorCredentials(t *testing.T) {
	t.Parallel()
	s, err := loadServer(minimalFlags + "--tool-mirror=https://me:p%40ssword@mirror.example.com/tools/")
	require.NoError(t, err)
	assert.Contains(t, s.ListSecretValues(), "p@ssword")

	_, err = loadServer(minimalFlags + "--tool-mirror=https://me:pass/word@mirror.example.com")
	require.ErrorContains(t, err, "any credentials percent-encoded")
	assert.NotContains(t, err.Error(), "pass/word")
}

func TestLoad_ErrorsIncludeFix(t *testing.T) {
	t.Parallel()
	for flags, expected := range map[string]string{
		"--repo-allowlist=https://github.com/acme/*":     "write host/owner/name, not a URL",
		"--repo-allowlist=acme/*":                        `TERRACE_REPO_ALLOWLIST: allowlist entry "acme/*": write host/owner/name`,
		"--gitlab-webhook-secret=":                       "TERRACE_GITLAB_WEBHOOK_SECRET is not set",
		"--gitlab-token=":                                "but not TERRACE_GITLAB_TOKEN",
		"--gitlab-url=gitlab.example.com":                "TERRACE_GITLAB_URL must be a URL",
		"--gitlab-url=https://me:hunter2@gitlab.example": "without credentials",
		"--gitlab-module-token=the-token":                "make a separate token",
		"--gitlab-token-file=/dev/null":                  "TERRACE_GITLAB_TOKEN and TERRACE_GITLAB_TOKEN_FILE are both set",
		"--gitlab-oauth-client-id=1":                     "TERRACE_GITLAB_OAUTH_CLIENT_SECRET depend on each other",
		"--gitlab-oauth-client-id=2":                     "needs TERRACE_PUBLIC_URL",
		"--gitea-token=hunter2 --gitea-webhook-secret=s": "TERRACE_GITEA_URL must be a URL",
		"--github-app-id=7":                              "set TERRACE_GITHUB_APP_KEY_FILE",
		"--github-app-key=hunter2":                       "needs TERRACE_GITHUB_APP_ID",
		"--github-app-id=7 --github-token=hunter2":       "keep one",
		"--database-url=postgres://me:hunter2@db/x":      "needs TERRACE_ENCRYPTION_KEY",
		"--database-url=postgres://me:hunter2/%@db":      "percent-encoded",
		"--encryption-key=hunter2":                       "needs at least 32",
		"--encryption-key-file=hunter2":                  "TERRACE_ENCRYPTION_KEY_FILE must be the path of a file",
		"--operator-token=hunter2":                       "at least 16 characters",
		"--data-dir=":                                    "TERRACE_DATA_DIR is empty",
		"--listen=8080":                                  "write it as :8080",
		"--command-word=`x`":                             "use one word",
		"--log-format=xml":                               "use text or json",
		"--tool=opentofu":                                "use tofu or terraform",
		"--parallelism=-1":                               "use 1 or more",
		"--rules-file=/no/such/file":                     "TERRACE_RULES_FILE must be the path of a file",
		"--sandbox=maybe":                                "neither on nor off",
		"--sandbox-writable=cache":                       "use absolute paths",
		"--lease=30":                                     "such as 45s",
		"--lease=0s":                                     "positive duration",
		"--retention=4000000000d":                        "such as 45s",
		"--provider-cache-size=10":                       "such as 500MiB",
	} {
		_, err := loadServer(minimalFlags + flags)
		require.ErrorContains(t, err, expected, flags)
		assert.NotContains(t, err.Error(), "hunter2", flags)
	}
	_, err := loadServer("")
	require.ErrorContains(t, err, "TERRACE_REPO_ALLOWLIST is not set")
	require.ErrorContains(t, err, "no forge is configured")
}

func TestStorageLoad_NeedsNoServerSettings(t *testing.T) {
	t.Parallel()
	storage := Storage{DataDir: "/data", DatabaseURLFile: writeSecretFile(t, "postgres://db/terrace\n"), EncryptionKey: encryptionKey}
	require.NoError(t, storage.Load())
	assert.Equal(t, "postgres://db/terrace", storage.DatabaseURL)
}

func TestLoad_RejectsMisspelledVariables(t *testing.T) {
	t.Parallel()
	for typo, expected := range map[string]string{
		"TERRACE_REPO_ALLOW_LIST": "TERRACE_REPO_ALLOWLIST", "TERRACE_DATADIR": "TERRACE_DATA_DIR", "terrace_listen": "TERRACE_LISTEN",
		"TERRACE_RULE_FILE": "TERRACE_RULES_FILE", "TERRACE_GH_WEBHOOK_SECRET": "TERRACE_GITHUB_WEBHOOK_SECRET",
	} {
		require.ErrorContains(t, new(Server).Load([]string{typo + "=x"}), typo+" is not a setting: did you mean "+expected+"?")
	}
	environ := []string{
		"PATH=/bin", "TERRACE_LISTEN=:1", "TERRACE_FROM_A_LATER_VERSION=1",
		"TERRACE_PORT=tcp://10.0.0.1:80", "TERRACE_PORT_80_TCP_ADDR=10.0.0.1", "TERRACE_SERVICE_HOST=10.0.0.1", "TERRACE_SERVICE_PORT_HTTP=80",
		"TERRACE_GITEA_PORT=tcp://10.0.0.2:3000", "TERRACE_POSTGRESQL_SERVICE_PORT=5432",
	}
	assert.Empty(t, findMisspelledVariables(environ))
	assert.Equal(t, []string{"TERRACE_FROM_A_LATER_VERSION"}, FindUnknownVariables(environ))
}

func TestComputeDefaultParallelism(t *testing.T) {
	t.Parallel()
	assert.Equal(t, 8, computeDefaultParallelism(2, 24<<30))
	assert.Equal(t, 4, computeDefaultParallelism(64, 4<<30))
	assert.Equal(t, 1, computeDefaultParallelism(2, 256<<20))
	assert.Equal(t, 32, computeDefaultParallelism(64, 256<<30))
}

func TestCheckCommandLine_RejectsSecretFlags(t *testing.T) {
	t.Parallel()
	for flags, expected := range map[string]string{
		"--operator-token hunter2-hunter2-hunter2":                             "use --operator-token-file or TERRACE_OPERATOR_TOKEN",
		"--gitlab-module-token=hunter2":                                        "--gitlab-module-token puts a secret",
		"--database-url=postgres://me:hunter2@db/x":                            "--database-url puts a secret",
		"--database-url=postgres://me@db/x?password=hunter2":                   "--database-url puts a secret",
		"--database-url=postgres://me@db/x":                                    "",
		"--gitlab-module-token=hunter2 --sandbox=off":                          "",
		"--gitlab-module-token-file=" + writeSecretFile(t, "the-module-token"): "",
	} {
		s, err := loadServer(minimalFlags + "--encryption-key=" + encryptionKey + " " + flags)
		require.NoError(t, err, flags)
		err = s.CheckCommandLine(strings.Fields(flags))
		if expected == "" {
			require.NoError(t, err, flags)
			continue
		}
		require.ErrorContains(t, err, expected, flags)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
