package runner

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"terrace/internal/taint"
)

const (
	maskText = "***"
	// Masking shorter values would corrupt the text and reveal where the secret occurs.
	minSecretLength = 4
)

// masker removes secrets, ANSI escape sequences and server paths from text.
type masker struct {
	paths RunPaths
	// hasConfigSecrets is true once Terragrunt's evaluation may hold a secret, in a form that secrets lacks.
	hasConfigSecrets atomic.Bool

	mutex   sync.RWMutex
	secrets []string
}

func (r *Runner) newMasker(repoRoot, runDir string) *masker {
	m := &masker{paths: RunPaths{DataDir: r.options.DataDir, RunDir: runDir, RepoRoot: repoRoot}}
	for _, secret := range r.options.Secrets {
		m.addSecret(secret)
	}
	m.addVariables(r.operatorEnv)
	return m
}

// NewMaskFunc returns a function that masks secrets in text, as in a run's output. It masks a short secret only where it
// is a whole quoted string.
func NewMaskFunc(secrets []string) func(string) string {
	m := &masker{}
	for _, secret := range secrets {
		m.addVerbatim(secret)
		if secret != "" && len(secret) < minSecretLength {
			m.addVerbatim(quoteHCL(secret))
		}
	}
	return m.maskSecrets
}

// addSecret registers secret and its common encodings.
func (m *masker) addSecret(secret string) {
	for _, encoding := range append(taint.ListEncodings(secret), secret) {
		m.addVerbatim(encoding)
	}
}

// addSecretDocument registers secret and, if it is JSON, every string in it.
func (m *masker) addSecretDocument(secret string) {
	m.addSecret(secret)
	m.addJSON([]byte(secret), true)
}

// addVerbatim registers secret and the variants in which it may be printed: HCL-quoted, JSON-encoded and line by line.
func (m *masker) addVerbatim(secret string) {
	quotedSecret := quoteHCL(secret)
	jsonSecret, _ := json.Marshal(secret)
	variants := append(strings.Split(secret, "\n"), secret, quotedSecret[1:len(quotedSecret)-1], string(jsonSecret[1:len(jsonSecret)-1]))

	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, variant := range variants {
		variant = strings.TrimSpace(variant)
		if len(variant) < minSecretLength || variant == "true" || variant == "false" || variant == "null" {
			continue
		}
		if index, isKnown := slices.BinarySearch(m.secrets, variant); !isKnown {
			m.secrets = slices.Insert(m.secrets, index, variant)
		}
	}
}

// addJSON registers the strings in the JSON text: all of them if maskAll is true, otherwise those under a key for which
// taint.IsSecretName is true.
func (m *masker) addJSON(text []byte, maskAll bool) {
	var value any
	if json.Unmarshal(text, &value) == nil {
		m.addStrings(value, maskAll)
	}
}

func (m *masker) addStrings(value any, maskAll bool) {
	switch value := value.(type) {
	case string:
		if maskAll {
			m.addSecret(value)
			m.addJSON([]byte(value), false)
		}
	case []any:
		for _, element := range value {
			m.addStrings(element, maskAll)
		}
	case map[string]any:
		for key, element := range value {
			m.addStrings(element, maskAll || taint.IsSecretName(key))
		}
	}
}

// addVariables registers the values of variables with secret names, and passwords in URLs.
func (m *masker) addVariables(env environment) {
	for name, value := range env {
		// Variables such as GOOGLE_APPLICATION_CREDENTIALS contain a path.
		if taint.IsSecretName(name) && (!strings.HasSuffix(name, "_CREDENTIALS") || !filepath.IsAbs(value)) {
			m.addSecret(value)
			m.addJSON([]byte(value), strings.HasPrefix(name, "TF_VAR_") && strings.HasSuffix(strings.ToLower(name), "passwords"))
		} else if address, err := url.Parse(value); err == nil {
			password, _ := address.User.Password()
			m.addSecret(password)
		}
	}
}

func (m *masker) listSecrets() []string {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return slices.Clone(m.secrets)
}

var ansiEscapePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`) })

// sanitize masks the secrets and strips the server paths in text.
func (m *masker) sanitize(text string) string { return m.paths.Strip(m.maskSecrets(text)) }

// maskSecrets replaces overlapping secrets with a single mask, so that no part of either remains.
func (m *masker) maskSecrets(text string) string {
	if strings.Contains(text, "\x1b") {
		text = ansiEscapePattern().ReplaceAllString(text, "")
	}
	spans := m.findSecrets(text)
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var builder strings.Builder
	offset := 0
	for i, secret := range spans {
		if i == 0 || secret.start >= offset {
			builder.WriteString(text[offset:secret.start] + maskText)
		}
		offset = max(offset, secret.end)
	}
	return builder.String() + text[offset:]
}

type span struct{ start, end int }

func (m *masker) findSecrets(text string) []span {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	var spans []span
	for _, secret := range m.secrets {
		for offset := 0; ; offset++ {
			index := strings.Index(text[offset:], secret)
			if index < 0 {
				break
			}
			offset += index
			spans = append(spans, span{offset, offset + len(secret)})
		}
	}
	return spans
}

// trimPartialSecret masks a truncated line and removes its end, which may contain part of a secret.
func (m *masker) trimPartialSecret(line string) string {
	maxLength := 0
	for _, secret := range m.listSecrets() {
		maxLength = max(maxLength, len(secret))
	}
	line = m.maskSecrets(line)
	return strings.ToValidUTF8(line[:max(0, len(line)-maxLength)], "")
}
