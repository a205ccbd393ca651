package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestDenyUncheckedTruncation_AllowsOnlyOpenForWriting(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(path, []byte("content"), 0o600))
	// The thread stays locked, so that it exits with this goroutine and its filter affects no other test.
	runtime.LockOSThread()
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	require.NoError(t, denyUncheckedTruncation())

	require.ErrorIs(t, os.Truncate(path, 0), unix.EACCES)
	for _, accessMode := range []int{unix.O_RDONLY, unix.O_ACCMODE} {
		_, err := unix.Open(path, accessMode|unix.O_TRUNC|unix.O_CLOEXEC, 0)
		require.ErrorIs(t, err, unix.EACCES)
	}
	_, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_TRUNC})
	require.ErrorIs(t, err, unix.ENOSYS)

	actual, err := exec.CommandContext(t.Context(), "sh", "-c", `cat "$0" && echo " replaced" >"$0" && cat "$0"`, path).Output()
	require.NoError(t, err)
	assert.Equal(t, "content replaced\n", string(actual))
}
