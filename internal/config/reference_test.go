package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/settings.md")

const (
	referencePath = "../../docs/settings.md"
	marker        = "<!-- `make generate` writes the rest of this page from internal/config. -->\n"
)

func isSecret(variable string) bool {
	return slices.Contains(ListVariables(), variable+"_FILE")
}

func TestReference(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	introduction, _, found := strings.Cut(string(page), marker)
	require.True(t, found)
	expected := introduction + marker + renderTables()
	if *update {
		require.NoError(t, os.WriteFile(referencePath, []byte(expected), 0o644))
		return
	}
	assert.Equal(t, expected, string(page), "run `make generate`")
}

func TestFlags_MatchVariableNames(t *testing.T) {
	t.Parallel()
	for _, setting := range getFlags() {
		assert.Equal(t, []string{envPrefix + strings.ToUpper(strings.ReplaceAll(setting.Name, "-", "_"))}, setting.Envs)
	}
}

func renderTables() string {
	var text strings.Builder
	var group string
	escaper := strings.NewReplacer("*", `\*`)
	for _, setting := range getFlags() {
		variable := setting.Envs[0]
		if base, ok := strings.CutSuffix(variable, "_FILE"); ok && slices.Contains(ListVariables(), base) {
			continue
		}
		if setting.Group.Title != group {
			group = setting.Group.Title
			fmt.Fprintf(&text, "\n## %s\n\n| Variable | Default | Meaning |\n|---|---|---|\n", group)
		}
		name, value := "`"+variable+"`", ""
		if isSecret(variable) {
			name += "<br>`" + variable + "_FILE`"
		}
		if setting.HasDefault {
			value = "`" + setting.Default + "`"
		}
		fmt.Fprintf(&text, "| %s | %s | %s |\n", name, value, escaper.Replace(setting.Help))
	}
	return text.String()
}
