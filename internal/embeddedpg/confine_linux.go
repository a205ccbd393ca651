package embeddedpg

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	nobodyID = 65534

	// secbitNoSetuidFixup is SECBIT_NO_SETUID_FIXUP. Without it access(2), which PostgreSQL uses to find its executables,
	// ignores the capabilities of a non-root user.
	secbitNoSetuidFixup = 1 << 2
)

// confineProcess configures attr so that the next child of this thread shuts down when Terrace exits.
//
// PostgreSQL refuses to run as root, so under root the child runs as nobody. It keeps only CAP_DAC_OVERRIDE, to reach
// its data and executables through private directories such as /root. Relaxing their permissions would be less safe.
func confineProcess(attr *syscall.SysProcAttr, dataDir string) error {
	attr.Pdeathsig = syscall.SIGINT
	if os.Geteuid() != 0 {
		return nil
	}
	attr.Credential = &syscall.Credential{Uid: nobodyID, Gid: nobodyID}
	attr.AmbientCaps = []uintptr{unix.CAP_DAC_OVERRIDE}
	if err := unix.Prctl(unix.PR_SET_SECUREBITS, secbitNoSetuidFixup, 0, 0, 0); err != nil {
		return fmt.Errorf("root lacks CAP_SETPCAP here, so run Terrace as another user: %w", err)
	}
	return filepath.WalkDir(dataDir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, nobodyID, nobodyID)
	})
}
