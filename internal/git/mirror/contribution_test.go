package mirror_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git/mirror"
	"terrace/internal/gitid"
)

func TestAddsChanges_IgnoresOnlyCleanUpdates(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	root := o.commit(files{"a": "1\n2\n3\n"})
	oldBase := o.commit(files{"reverted": "unsafe\n"})
	newBase := o.commit(files{"a": "one\n2\n3\n", "reverted": ""})
	base := o.commit(files{"a": "one\n2\nconflict\n"})
	head, conflictingHead := o.commitOn(oldBase, files{"a": "1\n2\nthree\n"}), o.commitOn(oldBase, files{"a": "uno\n2\n3\n"})
	rebased := o.commitOn(newBase, files{"a": "one\n2\nthree\n"})
	edited := o.commitOn(rebased, files{"b": "new\n"})
	commitTree := func(source gitid.Commit, parentArgs ...string) gitid.Commit {
		return gitid.Commit(o.runGit(append([]string{"commit-tree", "-m", "commit", string(source) + "^{tree}"}, parentArgs...)...))
	}
	merge := func(result, branch gitid.Commit) gitid.Commit {
		return commitTree(result, "-p", string(branch), "-p", string(newBase))
	}

	for name, test := range map[string]struct {
		before, after gitid.Commit
		expected      bool
	}{
		"new branch without commits": {"", oldBase, false},
		"new branch with a commit":   {"", head, true},
		"clean merge":                {head, merge(rebased, head), false},
		"clean rebase":               {head, rebased, false},
		"reset to the base":          {head, base, false},
		"edit":                       {rebased, edited, true},
		"merge with an edit":         {head, merge(edited, head), true},
		"merge that drops the base":  {head, merge(head, head), true},
		"conflict resolution":        {conflictingHead, merge(rebased, conflictingHead), true},
		"same tree on an older base": {head, commitTree(head, "-p", string(root)), true},
		"unrelated history":          {head, commitTree(head), true},
	} {
		actual, err := mirror.AddsChanges(t.Context(), o.Repo, base, test.before, test.after)
		require.NoError(t, err, name)
		assert.Equal(t, test.expected, actual, name)
	}
}
