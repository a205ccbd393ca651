package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"golang.org/x/sys/unix"
)

// isDiskFull reports whether disk has too few free bytes or inodes to start a run. A file system without a limit on
// either reports a total of zero.
func isDiskFull(disk *unix.Statfs_t) bool {
	const minFreeBytes, minFreeInodes, minFreeDivisor = 256 << 20, 10_000, 20
	blockSize := uint64(disk.Bsize)
	return disk.Bavail*blockSize < min(minFreeBytes, disk.Blocks*blockSize/minFreeDivisor) ||
		disk.Ffree < min(minFreeInodes, disk.Files/minFreeDivisor)
}

// checkDisk updates diskFull for the data directory's file system, and logs each change.
func (w *Worker) checkDisk(ctx context.Context) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(w.settings.DataDir, &disk); err != nil {
		return fmt.Errorf("stat the file system of data directory %s: %w", w.settings.DataDir, err)
	}
	isFull := isDiskFull(&disk)
	w.Metrics.SetDiskFull(isFull)
	switch wasFull := w.diskFull.Swap(isFull); {
	case isFull && !wasFull:
		w.Log.ErrorContext(ctx, "the disk is full, so this replica stops claiming runs", "folder", w.settings.DataDir)
	case wasFull && !isFull:
		w.Log.InfoContext(ctx, "the disk has free space, so this replica resumes claiming runs")
	}
	return nil
}

// snoozeIfDiskFull returns an error that requeues the job for any replica if the disk is full. It returns nil if there
// is space or the disk cannot be measured.
func (w *Worker) snoozeIfDiskFull(ctx context.Context) error {
	if w.checkDisk(ctx) == nil && w.diskFull.Load() {
		return river.JobSnooze(time.Second)
	}
	return nil
}
