//go:build !linux

package embeddedpg

import (
	"errors"
	"os"
	"syscall"
)

// confineProcess cannot tie the child's lifetime to Terrace's on this OS. The next start stops an orphaned server.
func confineProcess(*syscall.SysProcAttr, string) error {
	if os.Geteuid() == 0 {
		return errors.New("PostgreSQL does not run as root: run Terrace as another user, or set TERRACE_DATABASE_URL")
	}
	return nil
}
