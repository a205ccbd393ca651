package checkout

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"terrace/internal/unit"
)

// A checkout's directory is "in/SCOPE/UNIT" under Pool.Dir, where both names are short hashes. SCOPE identifies the
// repository. In the first release it identified the pull request.
//
// Changing this layout changes every resource that stores an absolute path.
var relativeDirPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/[0-9a-f]{16}/[0-9a-f]{16}`) })

func (p Pool) activeDir() string { return filepath.Join(p.Dir, "in") }

func (p Pool) getUnitDir(repository string, unitID unit.ID) string {
	return filepath.Join(p.activeDir(), computeShortHash(repository), computeShortHash(string(unitID)))
}

func getRepoRoot(checkoutDir string) string { return filepath.Join(checkoutDir, "tree", "repo") }

// selectDir returns the directory of request.PlannedRoot if that is a checkout of request.Unit in this pool, and otherwise
// the unit's own directory.
func (p Pool) selectDir(request Request) string {
	unitDir := p.getUnitDir(request.Repository, request.Unit)
	for _, dir := range p.FindDirs(request.PlannedRoot) {
		if getRepoRoot(dir) == request.PlannedRoot && filepath.Base(dir) == filepath.Base(unitDir) {
			return dir
		}
	}
	return unitDir
}

// FindDirs returns each checkout directory of this pool that occurs in text, whether or not it exists.
func (p Pool) FindDirs(text string) []string {
	var dirs []string
	activeDir := p.activeDir()
	for _, rest := range strings.Split(text, activeDir)[1:] {
		if relativeDir := relativeDirPattern().FindString(rest); relativeDir != "" {
			dirs = append(dirs, activeDir+relativeDir)
		}
	}
	return dirs
}

// IsLocked reports whether a process uses the checkout of unitID in repository, so that Acquire would wait.
func (p Pool) IsLocked(repository string, unitID unit.ID) bool {
	dir, err := os.Open(p.getUnitDir(repository, unitID))
	if err != nil {
		return false
	}
	defer dir.Close()
	return errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
