package providers

import (
	"fmt"
	"os"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"terrace/runner/internal/providers/protocol"
)

const lockFileName = ".terraform.lock.hcl"

// lockFile is a unit's dependency lock file. A missing or invalid file locks no version.
type lockFile struct {
	path    string
	entries map[address]lockEntry
}

type lockEntry struct {
	version string
	hashes  []string
	// hashesStart is the byte offset after the list's opening bracket.
	hashesStart int
}

func readLockFile(call InitCall) lockFile {
	lock := lockFile{path: call.resolvePath(lockFileName), entries: map[address]lockEntry{}}
	for _, block := range findBlocks(parseFile(lock.path), "provider", "source") {
		provider, err := parseAddress(block.Labels[0], call.defaultRegistry())
		if err != nil {
			continue
		}
		entry := lockEntry{version: evalLiteral(findAttribute(block.Body, "version"))}
		if list := findAttribute(block.Body, "hashes"); list != nil {
			items, _ := hcl.ExprList(list)
			for _, item := range items {
				entry.hashes = append(entry.hashes, evalLiteral(item))
			}
			entry.hashesStart = list.Range().Start.Byte + 1
		}
		lock.entries[provider] = entry
	}
	return lock
}

// getLockedVersion returns the locked version of provider, or "". OpenTofu inherits Terraform's selections in the
// hashicorp namespace.
func (l lockFile) getLockedVersion(provider address) string {
	entry, ok := l.entries[provider]
	if !ok && provider.Hostname == openTofuRegistry && provider.Namespace == "hashicorp" {
		provider.Hostname = terraformRegistry
		entry = l.entries[provider]
	}
	return entry.version
}

// addLocalHashes supports lock files from other platforms. An unpacked package can be verified only by its h1 hash, so
// that hash is added if the lock file contains the hash of the package's zip, as `init` does after a download. `init`
// enforces all other entries.
func (l lockFile) addLocalHashes(packages []protocol.Package) error {
	additions := map[int]string{}
	var offsets []int
	for _, pkg := range packages {
		provider, _ := parseAddress(pkg.Source, "")
		entry := l.entries[provider]
		isZipHashLocked := pkg.ZipHash != "" && slices.Contains(entry.hashes, pkg.ZipHash)
		if isZipHashLocked && !slices.Contains(entry.hashes, pkg.ContentHash) {
			additions[entry.hashesStart] = fmt.Sprintf("\n    %q,", pkg.ContentHash)
			offsets = append(offsets, entry.hashesStart)
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	content, err := os.ReadFile(l.path)
	if err != nil {
		return err
	}
	slices.Sort(offsets)
	for _, offset := range slices.Backward(offsets) {
		content = slices.Insert(content, offset, []byte(additions[offset])...)
	}
	// The file may be a symbolic link to a lock file that other units share.
	if err := os.Remove(l.path); err != nil {
		return err
	}
	return os.WriteFile(l.path, content, 0o644)
}
