package mirror_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git/mirror"
	"terrace/internal/gitid"
)

func TestMerge_CommitIDIsDeterministic(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	o.Env = append(o.Env, "GIT_AUTHOR_DATE=1700000000 +0000", "GIT_COMMITTER_DATE=1700000000 +0000")
	mergeBase := o.commit(files{"a": "1\n2\n3\n", ".gitattributes": "a merge=mine\n"})
	base, head := o.commitOn(mergeBase, files{"a": "one\n2\n3\n"}), o.commitOn(mergeBase, files{"a": "1\n2\nthree\n"})
	o.runGit("config", "merge.mine.driver", "true")
	o.runGit("config", "i18n.commitEncoding", "latin1")
	o.runGit("config", "commit.gpgSign", "true")

	mergeCommit, err := mirror.Merge(t.Context(), o.Repo, base, head)
	require.NoError(t, err)
	assert.Equal(t, "one\n2\nthree", o.runGit("show", string(mergeCommit)+":a"))
	// Stored plans reference this ID, so it must not change between releases.
	assert.Equal(t, gitid.Commit("4158d654c33c866d060d34fd7c0ab2df6b24aa14"), mergeCommit)
}

func TestMerge_ReturnsTypedErrors(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	mergeBase := o.commit(files{"a b": "0", "c": "0"})
	base, head := o.commitOn(mergeBase, files{"a b": "1", "c": "1"}), o.commitOn(mergeBase, files{"a b": "2", "c": "2"})
	_, err := mirror.Merge(t.Context(), o.Repo, base, head)
	assert.Equal(t, &mirror.ConflictError{Files: []string{"a b", "c"}}, err)

	o.runGit("checkout", "--orphan", "other")
	unrelatedCommit := o.commit(nil)
	_, err = mirror.Merge(t.Context(), o.Repo, base, unrelatedCommit)
	assert.Equal(t, &mirror.UnrelatedError{Base: base, Head: unrelatedCommit}, err)
	_, err = mirror.ComputeDiffID(t.Context(), o.Repo, base, unrelatedCommit)
	assert.Equal(t, &mirror.UnrelatedError{Base: base, Head: unrelatedCommit}, err)

	_, err = mirror.Merge(t.Context(), o.Repo, base, gitid.Commit(strings.Repeat("a", 40)))
	require.ErrorContains(t, err, "git merge-base")
}

func formatBucket(name, public string) string {
	return "resource \"bucket\" \"" + name + "\" {\n  size = 1\n  zone = 1\n  public = " + public + "\n  tier = 1\n  age = 1\n}\n\n"
}

func (o origin) computeDiffID(base, head gitid.Commit) string {
	o.t.Helper()
	id, err := mirror.ComputeDiffID(o.t.Context(), o.Repo, base, head)
	require.NoError(o.t, err)
	return id
}

func TestComputeDiffID_StableAcrossBaseUpdates(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	originalConfig := formatBucket("dev", "false") + formatBucket("prod", "false")
	notes := strings.Repeat("a line of notes\n", 10)
	mergeBase := o.commit(files{"main.tf": originalConfig, "notes": notes})
	o.runGit("mv", "notes", "renamed")
	head := o.commit(files{"main.tf": formatBucket("dev", "false") + formatBucket("prod", "true"), "logo": "\x00\x01"})
	adjacentEdits := strings.NewReplacer("size = 1", "size = 2\n  more = 1", "age = 1", "age = 2").Replace(originalConfig)
	base := o.commitOn(mergeBase, files{"main.tf": formatBucket("new", "false") + adjacentEdits, "notes": notes + "more\n", "other": "1"})
	expected := o.computeDiffID(mergeBase, head)

	assert.Equal(t, expected, o.computeDiffID(base, head), "the base has moved")
	o.runGit("cherry-pick", string(head))
	assert.Equal(t, expected, o.computeDiffID(base, o.getHead()), "rebased")
	o.runGit("checkout", string(head))
	o.runGit("merge", "--no-edit", string(base))
	assert.Equal(t, expected, o.computeDiffID(base, o.getHead()), "updated")
	assert.NotEqual(t, expected, o.computeDiffID(base, o.commit(files{"other": "2"})))
}

func TestComputeDiffID_DistinguishesEdits(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	privateBucket, publicBucket := formatBucket("dev", "false"), formatBucket("dev", "true")
	mergeBase := o.commit(files{"main.tf": privateBucket + privateBucket + formatBucket("prod", "false"), "list": "a\nb\na\nb\n", "logo": "\x00"})
	namesByID := map[string]string{o.computeDiffID(mergeBase, mergeBase): "nothing"}
	assertUniqueID := func(name string, head gitid.Commit) {
		id := o.computeDiffID(mergeBase, head)
		assert.Empty(t, namesByID[id], "same id as %s", name)
		namesByID[id] = name
	}
	for name, edit := range map[string]files{
		"first block":            {"main.tf": publicBucket + privateBucket + formatBucket("prod", "false")},
		"identical block":        {"main.tf": privateBucket + publicBucket + formatBucket("prod", "false")},
		"other block":            {"main.tf": privateBucket + privateBucket + formatBucket("prod", "true")},
		"trailing space":         {"main.tf": privateBucket + privateBucket + formatBucket("prod", "true ")},
		"carriage return":        {"main.tf": privateBucket + privateBucket + formatBucket("prod", "true\r")},
		"insert":                 {"list": "a\nx\nb\na\nb\n"},
		"insert lower":           {"list": "a\nb\na\nx\nb\n"},
		"append":                 {"list": "a\nb\na\nb\nx\n"},
		"append without newline": {"list": "a\nb\na\nb\nx"},
		"no final newline":       {"list": "a\nb\na\nb"},
		"emptied":                {"list": ""},
		"binary":                 {"logo": "\x001"},
		"other binary":           {"logo": "\x002"},
		"empty file":             {"new": ""},
		"other empty file":       {"new2": ""},
		"blank line":             {"new": "\n"},
		"patch as text":          {"new": "diff --git a/x b/x\n@@ -1 +1 @@\n\\ No newline\n"},
	} {
		assertUniqueID(name, o.commitOn(mergeBase, edit))
	}
	listFile := filepath.Join(o.Dir, "list")
	o.runGit("checkout", string(mergeBase))
	require.NoError(t, os.Chmod(listFile, 0o700))
	assertUniqueID("mode", o.commit(nil))
	require.NoError(t, os.Remove(listFile))
	assertUniqueID("deleted", o.commit(nil))
	require.NoError(t, os.Symlink("logo", listFile))
	assertUniqueID("link", o.commit(nil))
}

func TestComputeDiffID_HandlesCrissCrossMerges(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	mergeBase := o.commit(files{"a": "0\n", "b": "0\n"})
	leftParent, rightParent := o.commitOn(mergeBase, files{"a": "1\n"}), o.commitOn(mergeBase, files{"b": "1\n"})
	o.runGit("merge", "--no-edit", string(leftParent))
	base := o.getHead()
	o.runGit("checkout", string(leftParent))
	o.runGit("merge", "--no-edit", string(rightParent))
	head := o.commit(files{"c": "1\n"})
	assert.Equal(t, o.computeDiffID(base, o.commitOn(base, files{"c": "1\n"})), o.computeDiffID(base, head))
}
