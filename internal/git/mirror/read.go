package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terrace/internal/git"
	"terrace/internal/gitid"
)

// Limits of one ReadFiles call. MaxFileBytes is GitHub's limit for CODEOWNERS.
const (
	MaxFileBytes  = 3 << 20
	MaxTotalBytes = 32 << 20
	MaxFiles      = 2000
)

// UnreadableError means that a file exceeds a limit, is a submodule, or is a symbolic link to no file in the commit.
type UnreadableError struct {
	Path   string
	Reason string
}

func (e *UnreadableError) Error() string { return e.Path + " " + e.Reason }

// ReadFiles returns the files of commit at or under paths, keyed by path from the repository root. It omits paths that
// do not exist, and follows symbolic links within the commit.
func (m *Mirror) ReadFiles(ctx context.Context, commit gitid.Commit, paths ...string) (map[string][]byte, error) {
	if err := validateIDs(commit); err != nil {
		return nil, err
	}
	files, err := readFiles(ctx, m.Repo(), commit, paths)
	if _, isUnreadable := errors.AsType[*UnreadableError](err); err != nil && !isUnreadable {
		_, repairErr := m.Repair(ctx)
		return nil, errors.Join(err, repairErr)
	}
	return files, err
}

type blob struct {
	path, id string
	size     int
}

func readFiles(ctx context.Context, repo git.Repo, commit gitid.Commit, paths []string) (map[string][]byte, error) {
	files := map[string][]byte{}
	if len(paths) == 0 {
		return files, nil
	}
	blobs, err := listBlobs(ctx, repo, commit, paths)
	if err != nil || len(blobs) == 0 {
		return files, err
	}
	var ids strings.Builder
	totalBytes := 0
	for _, blob := range blobs {
		if blob.size > MaxFileBytes {
			return nil, &UnreadableError{blob.path, fmt.Sprintf("is larger than %d MiB", MaxFileBytes>>20)}
		}
		if totalBytes += blob.size; totalBytes > MaxTotalBytes {
			return nil, &UnreadableError{blob.path, fmt.Sprintf("exceeds the total size limit of %d MiB", MaxTotalBytes>>20)}
		}
		fmt.Fprintln(&ids, blob.id)
	}
	out, err := runGit(ctx, repo, ids.String(), "cat-file", "--batch=%(objectname)")
	if err != nil {
		return nil, err
	}
	for _, blob := range blobs {
		rest, found := bytes.CutPrefix(out, []byte(blob.id+"\n"))
		if !found || len(rest) <= blob.size {
			return nil, fmt.Errorf("the mirror lacks the content of %s", blob.path)
		}
		files[blob.path], out = slices.Clip(rest[:blob.size]), rest[blob.size+1:]
	}
	return files, nil
}

func listBlobs(ctx context.Context, repo git.Repo, commit gitid.Commit, paths []string) ([]blob, error) {
	out, err := runGit(ctx, withEnv(repo, "GIT_LITERAL_PATHSPECS=1"), "",
		append([]string{"ls-tree", "-r", "-z", "--long", string(commit), "--"}, paths...)...)
	if err != nil {
		return nil, err
	}
	var blobs []blob
	for record := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		metadata, path, _ := strings.Cut(record, "\t")
		if len(blobs) == MaxFiles {
			return nil, &UnreadableError{path, fmt.Sprintf("exceeds the limit of %d files", MaxFiles)}
		}
		entry := blob{path: path}
		switch fields := strings.Fields(metadata); fields[0] {
		case "160000":
			return nil, &UnreadableError{path, "is a submodule"}
		case "120000":
			entry, err = resolveSymlink(ctx, repo, commit, path)
		default:
			entry.id = fields[2]
			entry.size, err = strconv.Atoi(fields[3])
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", commit.Short(), err)
		}
		blobs = append(blobs, entry)
	}
	return blobs, nil
}

func resolveSymlink(ctx context.Context, repo git.Repo, commit gitid.Commit, path string) (blob, error) {
	out, err := runGit(ctx, repo, fmt.Sprintf("%s:%s\n", commit, path), "cat-file", "--batch-check", "--follow-symlinks")
	if err != nil {
		return blob{}, err
	}
	target := blob{path: path}
	if _, err := fmt.Sscanf(string(out), "%s blob %d\n", &target.id, &target.size); err != nil || !isObjectID(target.id) {
		return blob{}, &UnreadableError{path, "is a symbolic link to no file in the repository"}
	}
	return target, nil
}
