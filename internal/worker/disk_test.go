package worker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

func TestIsDiskFull_Thresholds(t *testing.T) {
	t.Parallel()
	const mebibyte = 1 << 20
	for name, test := range map[string]struct {
		disk   unix.Statfs_t
		isFull bool
	}{
		"a large disk with 1% free":     {unix.Statfs_t{Blocks: 100_000, Bavail: 1000}, false},
		"a large disk, nearly full":     {unix.Statfs_t{Blocks: 100_000, Bavail: 255}, true},
		"free only for root":            {unix.Statfs_t{Blocks: 100_000, Bfree: 5000}, true},
		"a small disk, half free":       {unix.Statfs_t{Blocks: 64, Bavail: 32, Files: 1000, Ffree: 500}, false},
		"a small disk, nearly full":     {unix.Statfs_t{Blocks: 64, Bavail: 3}, true},
		"free space but few inodes":     {unix.Statfs_t{Blocks: 100_000, Bavail: 50_000, Files: 1_000_000, Ffree: 9}, true},
		"a disk that reports no totals": {unix.Statfs_t{}, false},
	} {
		test.disk.Bsize = mebibyte
		assert.Equal(t, test.isFull, isDiskFull(&test.disk), name)
	}
}
