package checkout

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"terrace/internal/gitid"
)

// snapshot records a tree after checkout. Git's index cannot detect all changes of a run: it compares whole seconds,
// and ignores directories named .git.
type snapshot struct {
	Commit gitid.Commit
	Origin string
	// Entries lists each directory immediately before its content.
	Entries []snapshotEntry
}

type snapshotEntry struct {
	Path  string
	Stamp Stamp
}

// Stamp is file metadata that differs after any modification, because no process can set the ctime.
type Stamp struct {
	Mode    uint32
	Inode   uint64
	Size    int64
	Changed int64
}

func readStamp(name string) (Stamp, error) { return readStampWith(unix.Lstat, name) }

// ReadTargetStamp returns the stamp of name, following symbolic links.
func ReadTargetStamp(name string) (Stamp, error) { return readStampWith(unix.Stat, name) }

func readStampWith(statFunc func(string, *unix.Stat_t) error, name string) (Stamp, error) {
	var stat unix.Stat_t
	if err := statFunc(name, &stat); err != nil {
		return Stamp{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return Stamp{uint32(stat.Mode), stat.Ino, stat.Size, stat.Ctim.Nano()}, nil //nolint:unconvert // The mode is narrower on macOS.
}

func (s Stamp) hasType(fileType uint32) bool { return s.Mode&unix.S_IFMT == fileType }

// IsDir reports whether the stamp belongs to a directory.
func (s Stamp) IsDir() bool { return s.hasType(unix.S_IFDIR) }

// capture records the tree at root, and saves the snapshot to file.
func (s *snapshot) capture(root, file string) error {
	var latestChange int64
	err := filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		currentStamp, err := readStamp(name)
		latestChange = max(latestChange, currentStamp.Changed)
		s.Entries = append(s.Entries, snapshotEntry{path.Clean("." + name[len(root):]), currentStamp})
		return err
	})
	if err != nil {
		return err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(s); err != nil {
		return fmt.Errorf("encode the snapshot: %w", err)
	}
	if err := os.WriteFile(file, encoded.Bytes(), 0o600); err != nil {
		return err
	}
	return waitForClockTick(file, latestChange)
}

// waitForClockTick waits until the file system's clock has passed timestamp, so that later changes are detectable. It
// times out if the clock was set back, in which case they are detectable too.
func waitForClockTick(file string, timestamp int64) error {
	for range 2000 {
		if currentStamp, err := readStamp(file); err != nil || currentStamp.Changed > timestamp {
			return err
		}
		time.Sleep(time.Millisecond)
		if err := os.Chmod(file, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func loadSnapshot(file string) (snapshot, error) {
	var s snapshot
	encoded, err := os.ReadFile(file)
	if err != nil {
		return s, err
	}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&s); err != nil {
		return s, fmt.Errorf("decode the snapshot: %w", err)
	}
	return s, nil
}

// findChanges returns the new or modified paths, and whether all recorded entries are unchanged. It reads only
// directories whose stamp has changed.
func (s *snapshot) findChanges(root string) (changedPaths []string, isIntact bool, err error) {
	knownPaths := make(map[string]bool, len(s.Entries))
	for _, entry := range s.Entries {
		knownPaths[entry.Path] = true
	}
	isIntact = true
	replacedPrefix := "/" // Skip everything under a replaced directory, which may now be a symbolic link.
	for _, entry := range s.Entries {
		if strings.HasPrefix(entry.Path, replacedPrefix) {
			continue
		}
		currentStamp, err := readStamp(filepath.Join(root, entry.Path))
		switch {
		case currentStamp == entry.Stamp:
		case currentStamp.IsDir() && currentStamp.Mode == entry.Stamp.Mode:
			children, err := os.ReadDir(filepath.Join(root, entry.Path))
			if err != nil {
				return nil, false, err
			}
			for _, child := range children {
				if name := path.Join(entry.Path, child.Name()); !knownPaths[name] {
					changedPaths = append(changedPaths, name)
				}
			}
		case entry.Path == ".":
			return []string{"."}, false, nil
		default:
			isIntact, replacedPrefix = false, entry.Path+"/"
			if err == nil {
				changedPaths = append(changedPaths, entry.Path)
			}
		}
	}
	slices.Sort(changedPaths)
	return changedPaths, isIntact, nil
}

// removeChanges deletes the new or modified paths, and reports whether all recorded entries still exist.
func (s *snapshot) removeChanges(root string) (bool, error) {
	changedPaths, isIntact, err := s.findChanges(root)
	if err != nil {
		return false, err
	}
	for _, name := range changedPaths {
		if err := RemoveAll(filepath.Join(root, name)); err != nil {
			return false, err
		}
	}
	return isIntact, nil
}

func (s *snapshot) listFiles() []string {
	var files []string
	for _, entry := range s.Entries {
		if entry.Stamp.hasType(unix.S_IFREG) && !strings.HasPrefix(entry.Path, ".git/") {
			files = append(files, entry.Path)
		}
	}
	return files
}

func (s *snapshot) listAttributeFiles() []snapshotEntry {
	var entries []snapshotEntry
	for _, entry := range s.Entries {
		if path.Base(entry.Path) == ".gitattributes" {
			entries = append(entries, entry)
		}
	}
	return entries
}
