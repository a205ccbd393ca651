package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terrace/runner/bundle"
	"terrace/runner/internal/checkout"
)

const lockFile = ".terraform.lock.hcl"

// checksumListPattern matches only a literal list of hashes. OpenTofu or Terraform verifies any other form again.
var checksumListPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*hashes[ \t]*=[ \t]*\[(\s*"[^"\n]*"\s*,?)*\s*\]`)
})

// verifiedProviders records a directory's lock file and provider files after `init` verified their checksums. Every
// later command would hash the providers again, which takes almost a second for a large one. While both are unchanged,
// commands therefore get a lock file with versions but no checksums.
type verifiedProviders struct {
	lockContent []byte
	files       []checkout.Stamp
}

func (t tool) recordVerifiedProviders() {
	lockContent := t.readLockFile()
	if !checksumListPattern().Match(lockContent) {
		return
	}
	if files, err := t.statProviders(); err == nil {
		t.run.verifiedByDir.Store(t.dir, verifiedProviders{lockContent, files})
	}
}

func (t tool) clearVerifiedProviders() { t.run.verifiedByDir.Delete(t.dir) }

// getVerifiedLockFile returns the lock file, and whether it and the providers are unchanged since `init` verified them.
func (t tool) getVerifiedLockFile() ([]byte, bool) {
	value, _ := t.run.verifiedByDir.Load(t.dir)
	verified, found := value.(verifiedProviders)
	if !found || !bytes.Equal(verified.lockContent, t.readLockFile()) {
		return nil, false
	}
	files, err := t.statProviders()
	return verified.lockContent, err == nil && slices.Equal(files, verified.files)
}

// readLockFile returns nil if the file has maxFilePrefixBytes or more.
func (t tool) readLockFile() []byte {
	if content := t.run.readFilePrefix(t.getRepoPath(lockFile)); len(content) < maxFilePrefixBytes {
		return content
	}
	return nil
}

// statProviders follows the symbolic links to the packages, because a run may have retargeted them.
func (t tool) statProviders() ([]checkout.Stamp, error) {
	const maxFiles = 20_000
	dir := filepath.Join(t.dataDir(), "providers")
	var stamps []checkout.Stamp
	var visit func(name string) error
	visit = func(name string) error {
		stamp, err := checkout.ReadTargetStamp(name)
		if stamps = append(stamps, stamp); err != nil || !stamp.IsDir() {
			return err
		}
		children, err := os.ReadDir(name)
		if len(stamps)+len(children) > maxFiles {
			return fmt.Errorf("the providers directory %s has more than %d files", dir, maxFiles)
		}
		for i := 0; i < len(children) && err == nil; i++ {
			err = visit(filepath.Join(name, children[i].Name()))
		}
		return err
	}
	err := visit(dir)
	return stamps, err
}

// runWithoutChecksums runs command with the already verified checksums temporarily removed from the lock file.
func (t tool) runWithoutChecksums(command func() error) error {
	lockContent, isVerified := t.getVerifiedLockFile()
	if !isVerified {
		return command()
	}
	if err := t.writeFile(lockFile, checksumListPattern().ReplaceAll(lockContent, nil)); err != nil {
		return err
	}
	// The command's result stands even if it filled the disk. The bundle has its own copy of the checksums.
	defer t.writeFile(lockFile, lockContent) //nolint:errcheck // See above.
	return command()
}

// mayReadLockFile searches the modules' source for keywords: code that lists or archives a directory must see the
// unmodified lock file.
func (t tool) mayReadLockFile() bool {
	return slices.ContainsFunc(t.listCodeFiles(), t.run.mayReadDirectory)
}

// listCodeFiles returns the code files of the initialized module and of its children.
func (t tool) listCodeFiles() []string {
	var moduleManifest struct {
		Modules []struct {
			Dir string `json:"Dir"`
		} `json:"Modules"`
	}
	_ = json.Unmarshal(t.readDataFile("modules/modules.json"), &moduleManifest) // The file does not exist without child modules.
	moduleDirs := []string{t.dir}
	for _, module := range moduleManifest.Modules {
		moduleDirs = append(moduleDirs, resolvePath(t.dir, module.Dir))
	}
	slices.Sort(moduleDirs)
	var codeFiles []string
	for _, dir := range slices.Compact(moduleDirs) {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if extension := filepath.Ext(strings.TrimSuffix(file.Name(), ".json")); extension == ".tf" || extension == ".tofu" {
				codeFiles = append(codeFiles, filepath.Join(dir, file.Name()))
			}
		}
	}
	return codeFiles
}

func (r *run) mayReadDirectory(file string) bool {
	name, _ := r.toRepoPath(file)
	text := r.readFilePrefix(name)
	return slices.ContainsFunc([]string{"fileset", "source_dir", "source_path", lockFile}, func(keyword string) bool {
		return bytes.Contains(text, []byte(keyword))
	})
}

// storeChecksums adds the full lock file to the bundle if the plan file's copy will lack the checksums. The lock file
// in the checkout is not sufficient, because a hook may modify or delete it.
func (p *planRun) storeChecksums() (err error) {
	manifest := &p.plan.Bundle.Manifest
	manifest.Lock = ""
	if lockContent, isVerified := p.tool.getVerifiedLockFile(); isVerified && !p.tool.mayReadLockFile() {
		manifest.Lock, err = p.plan.spool.Add(bytes.NewReader(lockContent))
	} else {
		p.tool.clearVerifiedProviders()
	}
	return err
}

// restorePlannedLockFile presents the same lock file as during the plan, because a plan file embeds a copy and requires
// a match. In both cases the providers are verified against the plan's checksums.
func (a *applyRun) restorePlannedLockFile(ctx context.Context, t tool) error {
	lockDigest := a.planBundle.Manifest.Lock
	if lockDigest == "" {
		t.clearVerifiedProviders()
		return nil
	}
	if err := a.planBundle.Unpack(ctx, a.root, []bundle.File{{Path: t.getRepoPath(lockFile), Digest: lockDigest}}); err != nil {
		return err
	}
	if _, isVerified := t.getVerifiedLockFile(); isVerified {
		return nil
	}
	// This run's `init` used a different lock file or different providers, for example because a hook changed them.
	return t.runInit(ctx, t.appendVariableArgs([]string{"init", "-backend=false", "-get=false", "-upgrade=false"}))
}
