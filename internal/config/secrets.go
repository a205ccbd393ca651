package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"terrace/internal/encryption"
)

const maxSecretBytes = 64 << 10

// secret is a setting that is provided either as a value or as a file.
type secret struct {
	envName     string
	value, file *string
}

// ListSecretFiles returns the absolute path of each secret file. Runs must not read them. For a file in a Kubernetes
// volume it returns the volume, because the kubelet stores the content elsewhere in the volume and moves it on each
// update.
func (s *Server) ListSecretFiles() []string {
	files := []string{s.ModuleSSHKeyFile}
	for _, secret := range s.listSecrets() {
		files = append(files, *secret.file)
	}
	files = removeBlanks(files)
	for i, file := range files {
		if _, err := os.Readlink(filepath.Join(filepath.Dir(file), "..data")); err == nil {
			files[i] = filepath.Dir(file)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// ListSecretValues returns the secret values to redact from logs and comments.
func (s *Server) ListSecretValues() []string {
	values := encryption.SplitKeys(s.EncryptionKey)
	for _, secret := range s.listSecrets() {
		values = append(values, *secret.value)
	}
	if database, err := pgconn.ParseConfig(s.DatabaseURL); s.DatabaseURL != "" && err == nil {
		values = append(values, database.Password)
	}
	if mirror, ok := parseURL(s.ToolMirror); ok {
		password, _ := mirror.User.Password()
		values = append(values, password)
	}
	slices.Sort(values)
	return slices.Compact(removeBlanks(values))
}

func (s *Storage) listSecrets() []secret {
	return []secret{
		{"TERRACE_DATABASE_URL", &s.DatabaseURL, &s.DatabaseURLFile},
		{"TERRACE_ENCRYPTION_KEY", &s.EncryptionKey, &s.EncryptionKeyFile},
	}
}

func (s *Server) listSecrets() []secret {
	secrets := append(s.Storage.listSecrets(),
		secret{"TERRACE_OPERATOR_TOKEN", &s.OperatorToken, &s.OperatorTokenFile},
		secret{"TERRACE_GITHUB_APP_KEY", &s.GitHubApp.Key, &s.GitHubApp.KeyFile},
	)
	for _, f := range s.listForges() {
		secrets = append(secrets,
			secret{f.getEnvName("TOKEN"), &f.Token, &f.TokenFile},
			secret{f.getEnvName("WEBHOOK_SECRET"), &f.WebhookSecret, &f.WebhookSecretFile},
			secret{f.getEnvName("MODULE_TOKEN"), &f.ModuleToken, &f.ModuleTokenFile},
			secret{f.getEnvName("OAUTH_CLIENT_SECRET"), &f.OAuthClientSecret, &f.OAuthClientSecretFile},
		)
	}
	return secrets
}

func readSecrets(secrets []secret) error {
	var errs []error
	for _, secret := range secrets {
		errs = append(errs, secret.read())
	}
	return errors.Join(errs...)
}

// read loads the value from the file, if one is set, and strips a byte-order mark and surrounding whitespace.
func (s secret) read() error {
	*s.value = strings.TrimSpace(*s.value)
	makeAbsolute(s.file)
	if *s.file == "" {
		return nil
	}
	if *s.value != "" {
		return fmt.Errorf("%s and %[1]s_FILE are both set: keep one", s.envName)
	}
	text, err := readSecretFile(*s.file)
	if err != nil {
		// The error omits the path, which could be a secret that was assigned to the wrong variable.
		return fmt.Errorf("%s_FILE must be the path of a file that this user can read: %w", s.envName, stripPath(err))
	}
	*s.value = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case *s.value == "":
		return fmt.Errorf("%s_FILE: %s is empty: put the secret in it", s.envName, *s.file)
	case strings.ContainsRune(text, 0):
		return fmt.Errorf("%s_FILE: %s is not plain text: save it as UTF-8", s.envName, *s.file)
	}
	return nil
}

func readSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if len(text) > maxSecretBytes {
		return "", fmt.Errorf("the file is over %d KiB, the limit for a secret", maxSecretBytes>>10)
	}
	return string(text), err
}

func stripPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// removeBlanks trims each item and drops the empty ones.
func removeBlanks(items []string) []string {
	var nonBlankItems []string
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			nonBlankItems = append(nonBlankItems, item)
		}
	}
	return nonBlankItems
}
