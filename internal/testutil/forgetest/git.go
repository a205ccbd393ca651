package forgetest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"terrace/internal/git"
	"terrace/internal/gitid"
)

// commitTimestamp is constant, so that an upgrade test can recreate the commits that a database dump refers to.
const commitTimestamp = 1_767_225_600

var nameCounter atomic.Int64 //nolint:gochecknoglobals // Names are unique within the process.

// GenerateName returns a name that starts with prefix and is unique within the process.
func GenerateName(prefix string) string {
	return fmt.Sprintf("%s-%d", prefix, nameCounter.Add(1))
}

// NewGitRepo returns the repository at dir, isolated from the global and system git configuration.
func NewGitRepo(dir string) git.Repo {
	return git.Repo{Dir: dir, Env: []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Author", "GIT_AUTHOR_EMAIL=author@example.com",
		"GIT_COMMITTER_NAME=Author", "GIT_COMMITTER_EMAIL=author@example.com",
	}}
}

// Apply commits the change to the bare repository repo, and returns the branch and the new commit.
func (c Change) Apply(ctx context.Context, repo git.Repo) (string, gitid.Commit, error) {
	branch := cmp.Or(c.Branch, DefaultBranch)
	startBranches := []string{branch, cmp.Or(c.Base, DefaultBranch)}
	if c.Force {
		startBranches = startBranches[1:]
	}
	var script strings.Builder
	message := cmp.Or(c.Message, GenerateName("Change"))
	fmt.Fprintf(&script, "commit refs/heads/%s\nmark :1\n", branch)
	if c.Author != "" {
		fmt.Fprintf(&script, "author %s <%[1]s@example.com> %d +0000\n", c.Author, commitTimestamp)
	}
	fmt.Fprintf(&script, "committer Author <author@example.com> %d +0000\ndata %d\n%s\n", commitTimestamp, len(message), message)
	for _, startBranch := range startBranches {
		if parent, err := repo.Run(ctx, "rev-parse", "--verify", "refs/heads/"+startBranch); err == nil {
			fmt.Fprintf(&script, "from %s\n", parent)
			break
		}
	}
	for _, path := range c.Delete {
		fmt.Fprintf(&script, "D %s\n", path)
	}
	for path, content := range c.Files {
		mode := "644"
		if strings.HasPrefix(content, "#!") {
			mode = "755"
		}
		fmt.Fprintf(&script, "M %s inline %s\ndata %d\n%s\n", mode, path, len(content), content)
	}
	for i := range c.ExtraCommits {
		note := strings.Repeat(fmt.Sprintln("Edition", i), 50)
		fmt.Fprintf(&script, "commit refs/heads/%s\nmark :1\ncommitter Author <author@example.com> %d +0000\ndata 4\nNote\n", branch, commitTimestamp)
		fmt.Fprintf(&script, "M 644 inline notes/%d/%d.md\ndata %d\n%s\n", i%40, i%1000, len(note), note)
	}
	script.WriteString("\nget-mark :1\n")
	cmd := repo.Command(ctx, "fast-import", "--quiet", "--force")
	cmd.Stdin = strings.NewReader(script.String())
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", "", fmt.Errorf("commit to %s: %w: %s", branch, err, out)
	}
	return branch, gitid.Commit(strings.TrimSpace(string(out))), nil
}
