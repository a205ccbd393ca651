// Package planner determines from git trees which units a change affects, and why.
package planner

import (
	"cmp"
	"context"
	"errors"
	"path"
	"path/filepath"

	"terrace/internal/config/repoconfig"
	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/unit"
	"terrace/planner/internal/cache"
	"terrace/planner/internal/treefs"
)

// Options configure a [Planner].
type Options struct {
	// Env implements get_env and must be deterministic. Nil means that no variable is set.
	Env func(name string) (string, bool)
	// Root is the absolute directory at which the repository appears during evaluation. Planners compute the same
	// fingerprints and states only if they have the same Root.
	Root string
}

const (
	defaultRoot = "/terrace/repository"
	// maxCachedReads limits the unit cache by the total number of reads.
	maxCachedReads = 1 << 20
)

// Planner evaluates repositories. It caches parsed files and evaluated units, so a process should share one. It is safe
// for concurrent use.
type Planner struct {
	options    Options
	parseCache *treefs.Cache
	unitCache  *cache.Bounded[evaluationKey, []*evaluation]
	// evaluationLocks prevents two trees from evaluating the same directory concurrently.
	evaluationLocks cache.StripedMutex
}

// New returns a planner.
func New(options Options) *Planner {
	options.Root = path.Clean(filepath.ToSlash(cmp.Or(options.Root, defaultRoot)))
	if options.Root == "/" {
		options.Root = defaultRoot
	}
	if options.Env == nil {
		options.Env = func(string) (string, bool) { return "", false }
	}
	return &Planner{options: options, parseCache: treefs.NewCache(), unitCache: cache.NewBounded[evaluationKey, []*evaluation](maxCachedReads)}
}

// BuildInventory evaluates every unit of commit. Errors in the repository's content are reported as problems of the
// inventory or its units, not as the error.
func (p *Planner) BuildInventory(ctx context.Context, repo git.Repo, commit gitid.Commit) (*Inventory, error) {
	tree, err := p.openRevision(ctx, repo, commit)
	if err != nil {
		return nil, err
	}
	inventory, err := p.evaluateRevision(ctx, tree)
	if err == nil {
		err = inventory.resolveUnits(tree.repoConfig, nil)
	}
	return inventory, errors.Join(err, tree.close())
}

// revision is an open tree with its terrace.yaml.
type revision struct {
	view       *treefs.View
	repoConfig repoconfig.File
	problems   []unit.Problem
}

func (p *Planner) openRevision(ctx context.Context, repo git.Repo, commit gitid.Commit) (*revision, error) {
	tree, err := repo.OpenTree(ctx, string(commit))
	if err != nil {
		return nil, err
	}
	r := &revision{view: treefs.NewView(tree, p.parseCache)}
	node := r.view.Stat(repoconfig.FileName)
	if node.Status != treefs.File {
		return r, nil
	}
	text, err := r.view.ReadText(node.Entry)
	if err == nil {
		r.repoConfig, err = repoconfig.Parse([]byte(text))
	}
	if configErr, ok := errors.AsType[*repoconfig.Error](err); ok {
		r.problems = []unit.Problem{configErr.Problem}
	} else if err != nil {
		r.problems = []unit.Problem{{File: repoconfig.FileName, Cause: err.Error()}}
	}
	return r, nil
}

func (r *revision) close() error {
	if r == nil {
		return nil
	}
	return errors.Join(r.view.Err(), r.view.Tree().Close())
}
