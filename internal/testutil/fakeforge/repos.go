package fakeforge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"terrace/internal/gitid"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// serveGit serves git fetches over HTTP. It accepts any user name, with a token as the password.
func (c *Core) serveGit(w http.ResponseWriter, req *http.Request) {
	name, subPath, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), ".git/")
	_, token, _ := req.BasicAuth()
	var repo *Repo
	var allowed bool
	c.WithLock(func() {
		user, isValidToken := c.Tokens[token]
		repo = c.FindRepoByName(name)
		allowed = repo != nil && (repo.Public || (isValidToken && repo.GetAccess(user) >= vcs.Read))
	})
	gitPath, err := exec.LookPath("git")
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case repo == nil:
		http.NotFound(w, req)
	case !allowed:
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		req.URL.Path = "/" + subPath
		env := append([]string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + repo.git.Dir}, repo.git.Env...)
		args := []string{"-c", "uploadpack.allowAnySHA1InWant=true", "-c", "uploadpack.allowFilter=true", "http-backend"}
		(&cgi.Handler{Path: gitPath, Args: args, Env: env}).ServeHTTP(w, req)
	}
}

func (r *Repo) toRepo() vcs.Repo {
	return vcs.Repo{ID: r.ID, Name: r.Name, DefaultBranch: forgetest.DefaultBranch}
}

// ResolveRevision returns the commit for revision, or "".
func (r *Repo) ResolveRevision(req Request, revision string) gitid.Commit {
	commit, _ := r.git.Run(req.Context(), "rev-parse", "--verify", "--quiet", revision+"^{commit}")
	return gitid.Commit(commit)
}

// RunGit runs git with args in the repository.
func (r *Repo) RunGit(ctx context.Context, args ...string) (string, error) {
	return r.git.Run(ctx, args...)
}

// WithRepo calls f with the stored repository while holding the lock.
func (c *Core) WithRepo(repo vcs.Repo, f func(*Repo) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	storedRepo := c.FindRepoByID(repo.ID)
	if storedRepo == nil {
		return fmt.Errorf("repository %s not found", repo.Name)
	}
	return f(storedRepo)
}

// addRepo creates a repository by running command with the directory as its last argument.
func (c *Core) addRepo(ctx context.Context, name string, command ...string) (*Repo, error) {
	if existingRepo := c.FindRepoByName(name); existingRepo != nil && existingRepo.Name == name {
		return nil, fmt.Errorf("repository %s already exists", name)
	}
	repo := &Repo{ID: c.NextID(), Name: name}
	repo.git = forgetest.NewGitRepo(filepath.Join(c.dir, fmt.Sprint(repo.ID)))
	c.Repos = append(c.Repos, repo)
	_, err := forgetest.NewGitRepo(c.dir).Run(ctx, append(command, "--quiet", "--bare", "--template=", repo.git.Dir)...)
	return repo, err
}

// CreateRepo implements forgetest.Repos. On GitLab the name may include subgroups.
func (c *Core) CreateRepo(ctx context.Context, spec forgetest.RepoSpec) (vcs.Repo, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	repo, err := c.addRepo(ctx, forgetest.Org+"/"+cmp.Or(spec.Name, forgetest.GenerateName("live")), "init", "-b", forgetest.DefaultBranch)
	if err != nil {
		return vcs.Repo{}, err
	}
	repo.Public, repo.hookURL, repo.hookSecret = spec.Public, spec.WebhookURL, cmp.Or(spec.WebhookSecret, forgetest.WebhookSecret)
	_, _, err = forgetest.Change{Message: "Start", Files: spec.Files}.Apply(ctx, repo.git)
	return repo.toRepo(), err
}

// ForkRepo implements forgetest.Repos.
func (c *Core) ForkRepo(ctx context.Context, repo vcs.Repo) (forkRepo vcs.Repo, err error) {
	err = c.WithRepo(repo, func(parent *Repo) error {
		fork, err := c.addRepo(ctx, string(forgetest.Reader)+"/"+path.Base(parent.Name), "clone", parent.git.Dir)
		if err == nil {
			fork.Public, forkRepo = parent.Public, fork.toRepo()
		}
		return err
	})
	return forkRepo, err
}

// PushCommit implements forgetest.Repos.
func (c *Core) PushCommit(ctx context.Context, repo vcs.Repo, change forgetest.Change) (commit gitid.Commit, err error) {
	err = c.WithRepo(repo, func(r *Repo) error {
		var branch string
		if branch, commit, err = change.Apply(ctx, r.git); err != nil {
			return err
		}
		pusher := forgetest.Author
		if path.Dir(r.Name) == string(forgetest.Reader) {
			pusher = forgetest.Reader
		}
		return c.handlePush(ctx, r, &Push{Branch: branch, Pusher: cmp.Or(change.Pusher, pusher), Head: commit})
	})
	return commit, err
}

// handlePush records push, emits its event, and updates the open pull requests of its branch.
func (c *Core) handlePush(ctx context.Context, source *Repo, push *Push) error {
	branch := push.Branch
	push.ID, push.CreatedAt = c.NextID(), c.Now()
	push.IsCreation = branch != forgetest.DefaultBranch && Find(source.Pushes, func(p *Push) bool { return p.Branch == branch }) == nil
	source.Pushes = append(source.Pushes, push)
	c.EmitEvent(Event{Action: BranchPushed, Repo: source, Branch: branch})
	for _, repo := range c.Repos {
		for _, pr := range repo.PullRequests {
			if pr.State == vcs.Open && pr.Source == source && pr.Branch == branch {
				if err := c.updateHead(ctx, pr, Event{Action: Pushed, Pusher: push.Pusher}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// RenameRepo implements forgetest.Repos.
func (c *Core) RenameRepo(_ context.Context, repo vcs.Repo, name string) (renamedRepo vcs.Repo, err error) {
	err = c.WithRepo(repo, func(r *Repo) error {
		r.oldNames, r.Name = append(r.oldNames, r.Name), forgetest.Org+"/"+name
		renamedRepo = r.toRepo()
		return nil
	})
	return renamedRepo, err
}

// ProtectBranch implements forgetest.Repos.
func (c *Core) ProtectBranch(_ context.Context, repo vcs.Repo, rule forgetest.Protection) error {
	return c.WithRepo(repo, func(r *Repo) error {
		r.Protection = &rule
		return nil
	})
}

// CreateTeam implements forgetest.Repos.
func (c *Core) CreateTeam(_ context.Context, name string, members ...forgetest.User) error {
	c.WithLock(func() { c.Teams[strings.ToLower(forgetest.Org+"/"+name)] = members })
	return nil
}

// GetStatuses implements forgetest.Observer.
func (c *Core) GetStatuses(_ context.Context, repo vcs.Repo, commit gitid.Commit) (statuses map[string]vcs.Status, err error) {
	err = c.WithRepo(repo, func(r *Repo) error {
		statuses = r.GetLatestStatuses(commit)
		return nil
	})
	return statuses, err
}

// ListIssues implements forgetest.Observer.
func (c *Core) ListIssues(_ context.Context, repo vcs.Repo) (issues []forgetest.Issue, err error) {
	err = c.WithRepo(repo, func(r *Repo) error {
		for _, issue := range r.Issues {
			issues = append(issues, issue.Issue)
		}
		return nil
	})
	return issues, err
}
