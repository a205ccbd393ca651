package runner

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// ErrDataDirInUse means that another process has locked the data directory.
var ErrDataDirInUse = errors.New("another Terrace is using the directory")

// LockDataDir creates dir and locks it until the returned file is closed. Two processes sharing it would evict each
// other's providers during an apply, and write to the same git mirrors.
func LockDataDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%w %s", ErrDataDirInUse, dir)
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock, nil
}
