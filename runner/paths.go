package runner

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terrace/runner/internal/checkout"
)

const checkoutsDirName = "checkouts"

// RunPaths are the absolute directories of a run, which are meaningless to the reader of its output.
type RunPaths struct {
	// DataDir contains RunDir, which contains RepoRoot.
	DataDir  string `json:"dataDir"`
	RunDir   string `json:"runDir"`
	RepoRoot string `json:"repoRoot"`
}

var cacheDirPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`/\.terragrunt-cache/([\w-]{27}/[\w-]{27}|\d+\b)`)
})

// Strip makes the paths in text relative, and removes Terragrunt's cache directories from them. It treats the checkouts
// of other runs alike, since their paths occur in the state and in dependency outputs.
func (p RunPaths) Strip(text string) string {
	if strings.Contains(text, terragruntCacheDir) {
		text = cacheDirPattern().ReplaceAllString(text, "")
	}
	text = strings.ReplaceAll(text, (&url.URL{Path: p.DataDir}).EscapedPath(), p.DataDir)
	if p.DataDir == "" || !strings.Contains(text, p.DataDir) {
		return text
	}
	for _, dir := range p.findOtherRunDirs(text) {
		text = strings.ReplaceAll(text, dir, p.RunDir)
	}
	return strings.NewReplacer(p.RepoRoot+"/", "", p.RepoRoot, ".", p.RunDir+"/bin/", "", p.RunDir+"/", "", p.DataDir+"/", "").Replace(text)
}

// findOtherRunDirs returns the distinct run directories in text, except RunDir.
func (p RunPaths) findOtherRunDirs(text string) []string {
	dirs := checkout.Pool{Dir: filepath.Join(p.DataDir, checkoutsDirName)}.FindDirs(text)
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return dir == p.RunDir })
}

// listPathWarnings explains the changes in planText that Strip makes invisible: those from one checkout's path to another.
func (p RunPaths) listPathWarnings(planText string) []string {
	// A run directory's parent identifies the repository, so the checkouts of dependencies share it.
	repositoryDir := filepath.Dir(p.RunDir)
	if !strings.Contains(planText, repositoryDir) {
		return nil
	}
	isEarlierPath := func(dir string) bool { return filepath.Dir(dir) != repositoryDir }
	for line := range strings.Lines(planText) {
		// A line that starts with "~" or "-" shows a previous value.
		if strings.IndexAny(strings.TrimSpace(line), "~-") != 0 {
			continue
		}
		previousValue, _, _ := strings.Cut(line, " -> ")
		if slices.ContainsFunc(p.findOtherRunDirs(previousValue), isEarlierPath) {
			return []string{"a value changes from an earlier absolute path of the checkout to the permanent one. " +
				"Both are shown as relative paths, so they may look equal"}
		}
	}
	return nil
}
