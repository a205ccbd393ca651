package runner

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	maxDetailLines   = 30
	maxDetailBytes   = 4 << 10
	maxSummaryLength = 160
)

var (
	// HCL prints a diagnostic either as a block or as a single line.
	blockPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^Error: (.+)\n+(?:  with .*\n)?(?:  on (.+?) line (\d+)[,:])?`)
	})
	linePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^[\s*]*(/.+?):(\d+),[\d,-]+: ([^;\n]+)`)
	})
	diagnosticLinePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(Error: |  on .+ line \d+| +\d+: )`)
	})
	// Values in a message are quoted, bracketed, or follow a colon.
	valuePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\s*(".*"|\(.*\)|\[.*\]|\B'.*'|\S+=\S+|[:;] .*)`)
	})
	stateLockIDPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?ms)^Error: Error acquiring the state lock$.*^Lock Info:\s+ID: +(\w[\w-]{0,127})$`)
	})
	missingBucketPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`S3\s+bucket\s+(\S+\s+)?does\s+not\s+exist|` +
			`querying\s+Cloud\s+Storage\s+failed:\s+storage:\s+bucket\s+doesn't\s+exist`)
	})
	missingContainerPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)Failed to get existing workspaces:.*\bContainerNotFound\b`)
	})
	missingLockTablePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)DynamoDB:\s+(Get|Put)Item,.*ResourceNotFoundException`)
	})
)

// parseFailure returns the first error in output, whose paths are relative to dir. fallback is the summary if there is
// none.
func (r *run) parseFailure(output, dir, fallback string) *Failure {
	failure := &Failure{Summary: fallback, Detail: takeLastLines(r.masker.sanitize(output))}
	var summary, file, line string
	if match := blockPattern().FindStringSubmatch(output); match != nil {
		summary, file, line = match[1], match[2], match[3]
		failure.Detail = takeFirstLines(r.masker.sanitize(output[blockPattern().FindStringIndex(output)[0]:]))
	} else if match := linePattern().FindStringSubmatch(output); match != nil {
		summary, file, line = match[3], match[1], match[2]
	}
	failure.Summary = cmp.Or(r.summarizeError(summary), fallback)
	if missing := findMissingBackendResource(output); missing != "" {
		failure.Summary, failure.MissingBackend = fmt.Sprintf("The %s does not exist.", missing), r.spec.Unit.ID
	}
	if match := stateLockIDPattern().FindStringSubmatch(failure.Detail); match != nil {
		failure.StateLockID = match[1]
	}
	if file != "" {
		if failure.File = r.findSourceFile(resolvePath(dir, file)); failure.File != "" {
			failure.Line, _ = strconv.Atoi(line)
		}
	}
	return failure
}

// findMissingBackendResource returns the kind of backend resource, such as "state bucket", that output from OpenTofu or
// Terraform reports as missing, or "" if there is none.
func findMissingBackendResource(output string) string {
	_, diagnostics, _ := strings.Cut(output, "Error")
	switch {
	case strings.Contains(diagnostics, "\n  with "): // The error belongs to a resource or data source, not to the backend.
		return ""
	case missingBucketPattern().MatchString(diagnostics):
		return "state bucket"
	case missingContainerPattern().MatchString(diagnostics):
		return "state container"
	case missingLockTablePattern().MatchString(diagnostics):
		return "state lock table"
	default:
		return ""
	}
}

func (r *run) parseTerragruntFailure(log *terragruntLog, dir string, exitCode int) *Failure {
	errorOutput := log.errorOutput.String()
	summary := fmt.Sprintf("Terragrunt exited with code %d.", exitCode)
	for line := range strings.Lines(errorOutput) {
		if line = strings.Trim(line, " \t\n*"); line != "" && !strings.HasSuffix(line, "occurred:") {
			summary = "Terragrunt failed: " + r.summarizeError(line)
			break
		}
	}
	failure := r.parseFailure(errorOutput, dir, summary)
	if failure.File == "" { // The output of a failed hook is not logged at error level.
		failure.Detail = takeLastLines(r.masker.sanitize(log.allOutput.String()))
	}
	return failure
}

func (r *run) summarizeError(message string) string {
	summary := []rune(strings.Trim(valuePattern().ReplaceAllString(r.masker.sanitize(message), ""), " :"))
	if len(summary) > maxSummaryLength {
		return string(summary[:maxSummaryLength]) + "…"
	}
	return string(summary)
}

// findSourceFile returns the repository file that file is, or that Terragrunt copied to file, or "". Among files with
// equal content it picks the one with the longest common path suffix.
func (r *run) findSourceFile(file string) string {
	name, isInCheckout := r.toRepoPath(file)
	if !isInCheckout {
		return ""
	}
	files := r.checkout.ListFiles()
	if slices.Contains(files, name) {
		return name
	}
	content := r.readFilePrefix(name)
	bestFile, bestScore := "", 0
	for _, candidate := range files {
		score := countCommonSuffix(candidate, name)
		if score > 0 && path.Dir(candidate) == string(r.spec.Unit.Dir()) {
			score = len(name) // The unit's own files are copied last.
		}
		if score > bestScore && len(content) > 0 && bytes.Equal(r.readFilePrefix(candidate), content) {
			bestFile, bestScore = candidate, score
		}
	}
	return bestFile
}

func countCommonSuffix(a, b string) int {
	count := 0
	for ; a != "." && b != "." && path.Base(a) == path.Base(b); a, b = path.Dir(a), path.Dir(b) {
		count++
	}
	return count
}

func (r *run) readFilePrefix(name string) []byte {
	return readRegularFile(r.root, name, maxFilePrefixBytes)
}

func takeFirstLines(text string) string {
	lines := strings.Split(strings.Trim(text, "\n"), "\n")
	text = strings.Join(lines[:min(len(lines), maxDetailLines)], "\n")
	return strings.ToValidUTF8(text[:min(len(text), maxDetailBytes)], "")
}

func takeLastLines(text string) string {
	lines := slices.Compact(strings.Split(strings.Trim(text, "\n"), "\n"))
	text = strings.Join(lines[max(0, len(lines)-maxDetailLines):], "\n")
	return strings.ToValidUTF8(text[max(0, len(text)-maxDetailBytes):], "")
}
