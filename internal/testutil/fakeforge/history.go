package fakeforge

import (
	"context"
	"slices"
	"strings"
	"time"

	"terrace/internal/gitid"
	"terrace/internal/testutil/forgetest"
)

// Push is an update of a branch.
type Push struct {
	ID         int64
	Branch     string
	Pusher     forgetest.User
	Head       gitid.Commit
	IsCreation bool
	CreatedAt  time.Time
}

// Commit is a commit of a pull request. Author is empty if no account has the author's email address.
type Commit struct {
	SHA    gitid.Commit
	Author forgetest.User
}

// ListCommits returns the commits of p that its base branch lacks.
func (p *PullRequest) ListCommits(ctx context.Context) ([]Commit, error) {
	log, err := p.Repo.git.Run(ctx, "log", "--format=%H %ae", "refs/heads/"+p.Base+".."+string(p.Head()))
	var commits []Commit
	for line := range strings.Lines(log) {
		sha, email, _ := strings.Cut(strings.TrimSpace(line), " ")
		commit := Commit{SHA: gitid.Commit(sha)}
		if user := forgetest.User(strings.TrimSuffix(email, "@example.com")); slices.Contains(Users, user) {
			commit.Author = user
		}
		commits = append(commits, commit)
	}
	return commits, err
}
