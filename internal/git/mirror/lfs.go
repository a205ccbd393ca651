package mirror

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"terrace/internal/git/lfs"
)

// lfsDir is the directory of a mirror's Git LFS objects, whose modification times record their last use.
const lfsDir = "lfs"

// OpenLFSObject opens the object of pointer. It calls getRemote only if the object has to be downloaded.
func (m *Mirror) OpenLFSObject(ctx context.Context, getRemote func(context.Context) (Remote, error), pointer lfs.Pointer,
) (io.ReadCloser, error) {
	store := lfs.Store{Dir: filepath.Join(m.dir, lfsDir)}
	name := store.GetPath(pointer)
	if info, err := os.Stat(name); err != nil || info.Size() != pointer.Size {
		remote, err := getRemote(ctx)
		if err != nil {
			return nil, err
		}
		lfsRemote := lfs.Remote{URL: remote.URL, User: cmp.Or(remote.User, "terrace"), Token: remote.Token}
		if err := lfsRemote.Download(ctx, pointer, store); err != nil {
			return nil, err
		}
	}
	touchFile(name)
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("open a Git LFS object: %w", err)
	}
	return file, nil
}
