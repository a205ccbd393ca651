package checkout

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// writeGitDir creates a .git directory that contains only the commit object, which is enough for get_repo_root, `git
// rev-parse` and `git log -1`. The server never reads it.
func (c *Checkout) writeGitDir(ctx context.Context) error {
	id := string(c.request.Commit)
	commit, err := c.request.Source.Command(ctx, "cat-file", "commit", id).Output()
	if err != nil {
		return fmt.Errorf("read the commit: %w", err)
	}
	var object bytes.Buffer
	zlibWriter, _ := zlib.NewWriterLevel(&object, zlib.NoCompression)
	fmt.Fprintf(zlibWriter, "commit %d\x00%s", len(commit), commit)
	zlibWriter.Close()

	dir := filepath.Join(c.Root, ".git")
	objectPath := filepath.Join("objects", id[:2], id[2:])
	err = errors.Join(os.MkdirAll(filepath.Join(dir, "refs"), 0o755), os.MkdirAll(filepath.Join(dir, filepath.Dir(objectPath)), 0o755))
	files := map[string]string{"HEAD": id + "\n", "shallow": id + "\n", "config": c.buildGitConfig(), objectPath: object.String()}
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return err
}

func (c *Checkout) buildGitConfig() string {
	const sha256Length = 64
	config := "[core]\nrepositoryformatversion = 1\n"
	if len(c.request.Commit) == sha256Length {
		config += "[extensions]\nobjectformat = sha256\n"
	}
	if c.request.Origin != "" {
		quotedOrigin := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(c.request.Origin)
		// The longest insteadOf match wins, so this identity rule keeps the module proxy's rewrites out of `git remote
		// get-url`.
		config += fmt.Sprintf("[remote \"origin\"]\nurl = \"%[1]s\"\n[url \"%[1]s\"]\ninsteadOf = \"%[1]s\"\n", quotedOrigin)
	}
	return config
}
