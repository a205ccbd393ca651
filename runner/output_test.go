package runner

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newTestMasker(secrets ...string) *masker {
	return (&Runner{options: Options{DataDir: "/da ta", Secrets: secrets}}).newMasker("/da ta/run/tree/repo", "/da ta/run")
}

func TestMasker_Sanitize(t *testing.T) {
	t.Parallel()
	m := newTestMasker("abcdef", "defghi", "no", "true", "say \"hi\" & ${go}")
	m.addVariables(environment{
		"DATABASE":           "postgres://user:in-a-url@db/app",
		"GOOGLE_CREDENTIALS": `{"project_id": "acme-prod", "private_key": "first-half\nsecond-half"}`,
	})
	hash := strings.Repeat("h", 27)
	for text, expected := range map[string]string{
		"abcdefghi, abcdefabcdef":                        "***, ******",
		"abc\x1b[1mdef":                                  "***",
		"no, true":                                       "no, true",
		`"say \"hi\" & $${go}"`:                          `"***"`,
		`"say \"hi\" \u0026 ${go}"`:                      `"***"`,
		"in-a-url acme-prod second-half":                 "*** acme-prod ***",
		"/da ta/run/tree/repo/a, /da%20ta/run/tree/repo": "a, .",
		"/da ta/run/tree/repo/a/.terragrunt-cache/" + hash + "/" + hash + "/main.tf": "a/main.tf",
	} {
		assert.Equal(t, expected, m.sanitize(text))
	}
}

func TestLineWriter_MasksSecretAcrossWrites(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var log strings.Builder
		writer := (&runLog{masker: newTestMasker("hunter22"), write: func(lines string) { log.WriteString(lines) }}).newWriter(discardLines)
		for rest := "a hunter22\n\nhunter22 b\nhunter22"; rest != ""; {
			size := 1 + random.IntN(min(len(rest), 12))
			fmt.Fprint(writer, rest[:size])
			rest = rest[size:]
		}
		require.NoError(t, writer.Close())
		require.Equal(t, "a ***\n\n*** b\n***\n", log.String())
	}
}

func TestLineWriter_TruncationHidesPartialSecret(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	writer := (&runLog{masker: newTestMasker("hunter22"), write: func(lines string) { log.WriteString(lines) }}).newWriter(discardLines)
	for _, chunk := range []string{strings.Repeat(".", maxLineBytes) + "hunter", "22...", "...\nnext\n"} {
		fmt.Fprint(writer, chunk)
	}
	assert.Equal(t, " [the rest of this line is truncated]\nnext\n", strings.TrimLeft(log.String(), "."))
}

func TestExcerptBuffer_RetainsHeadAndTail(t *testing.T) {
	t.Parallel()
	buffer := &excerptBuffer{limit: 1000}
	for i := range 10_000 {
		buffer.add(fmt.Sprintln("line", i))
	}
	assert.Less(t, len(buffer.String()), 1600)
	assert.Regexp(t, `^line 0\n(line \d+\n)+\[too much output.*\]\n(line \d+\n)+line 9999\n$`, buffer.String())
}

func TestSummarizeError_RemovesValues(t *testing.T) {
	t.Parallel()
	r := &run{masker: newTestMasker()}
	for message, expected := range map[string]string{
		"creating EC2 Instance (i-0abc): operation error EC2": "creating EC2 Instance",
		`Invalid value "s3cr3t" for variable`:                 "Invalid value for variable",
		"The module's bucket=private isn't 'there'":           "The module's isn't",
	} {
		assert.Equal(t, expected, r.summarizeError(message))
	}
}
