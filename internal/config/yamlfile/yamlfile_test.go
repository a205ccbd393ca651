package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/config/yamlfile"
)

type item struct {
	Name  string   `yaml:"name"`
	Count int      `yaml:"count"`
	Tags  []string `yaml:"tags"`
}

func decodeItems(text string) (items []item, err error) {
	doc, err := yamlfile.Parse("f.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return items, doc.Decode(&items)
}

func TestDecode_PreservesValues(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string][]item{
		"- &a {name: a, count: 1}\n- !!merge <<: *a\n  name: b": {{Name: "a", Count: 1}, {Name: "b", Count: 1}},
		"":                                  nil,
		"---\n# nothing\n":                  nil,
		"\uFEFF- name: a\r\n  count: 2\r\n": {{Name: "a", Count: 2}},
		"- tags: [1.10, 012345670123, 0x1F, 1_000, 0, 123456789012]":         {{Tags: []string{"1.10", "012345670123", "0x1F", "1_000", "0", "123456789012"}}},
		"- &a {name: a, count: 1}\n- <<: *a\n  name: b\n- name: c\n  <<: *a": {{Name: "a", Count: 1}, {Name: "b", Count: 1}, {Name: "c", Count: 1}},
	} {
		actual, err := decodeItems(text)
		require.NoError(t, err, text)
		assert.Equal(t, expected, actual, text)
	}
}

func TestDecode_RejectsInvalidInput(t *testing.T) {
	t.Parallel()
	var aliasBomb strings.Builder
	aliasBomb.WriteString("- &a0 [x, x]\n")
	for i := range 40 {
		fmt.Fprintf(&aliasBomb, "- &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, expected := range map[string]string{
		"- name: a\n  title: b":            `f.yaml:2: unknown field "title"`,
		"- name: a\n  name: b":             "f.yaml:2: mapping key",
		"- {name: a, name: b}":             "f.yaml:1: mapping key",
		"- name: a\n  count: two":          "f.yaml:2: expected an integer",
		"- name: a\n  tags: !b":            "f.yaml:2: YAML parses a value",
		"- name: [a]":                      "f.yaml:1: expected a string",
		"- name: a\n---\n- name: b":        "f.yaml:3: a second document",
		"- &a [*a]":                        "f.yaml:1: *a refers to an undefined anchor",
		"- name: */prod":                   "in quotes",
		"\xff\xfe-\x00":                    "not UTF-8",
		strings.Repeat("k: 1\n", 1001):     "more than 1000 keys",
		strings.Repeat("---\n", 1000):      "several documents",
		"- name:\u00A0a\n  count: 1":       "f.yaml:1: the file does not parse, and this line has a no-break space",
		aliasBomb.String():                 "more than 500000 values",
		strings.Repeat("[", 5000):          "nested more than 32",
		strings.Repeat("- ", 5000):         "nested more than 32",
		strings.Repeat("#", 1<<20) + "\n#": "larger than 1024 KiB",
	} {
		_, err := decodeItems(text)
		assert.ErrorContains(t, err, expected, "%.40s", text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"- &a {name: a}\n- <<: *a\n  tags: [b]", "- tags: !!seq\n", "- tags: !x y", "- &a\n- *a", "- name: |\n   1.10"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decodeItems(text); err != nil {
			var parseErr *yamlfile.Error
			require.ErrorAs(t, err, &parseErr)
		}
	})
}

func TestParse_ReportsTabIndentation(t *testing.T) {
	t.Parallel()
	_, err := yamlfile.Parse("a.yaml", []byte("units:\n\t- path: dns\n"))
	assert.EqualError(t, err, "a.yaml:2: this line is indented with a tab, which YAML forbids; use spaces")
}
