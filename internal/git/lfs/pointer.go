// Package lfs parses Git LFS pointers, and reads and downloads the objects that they refer to.
package lfs

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"
)

// MinPointerSize and MaxPointerSize bound the size of a pointer file, in bytes.
const (
	MinPointerSize = 100
	MaxPointerSize = 1024
)

// ErrPointer is the error for reading a file whose content is in Git LFS.
var ErrPointer = errors.New("the file is stored in Git LFS")

// Pointer identifies a Git LFS object.
type Pointer struct {
	// OID is the hexadecimal SHA-256 of the content.
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

var pointerPattern = regexp.MustCompile(
	`^version https?://(?:git-lfs\.github\.com/spec/v1|hawser\.github\.com/spec/v1|git-media\.io/v/2)\s+` +
		`(?:ext-.*\s+)*oid sha256:([0-9a-f]{64})\s+size (\d{1,18})\s*$`)

// ParsePointer returns the pointer in content, and whether content is a pointer file.
func ParsePointer(content []byte) (Pointer, bool) {
	if len(content) > MaxPointerSize || !bytes.HasPrefix(content, []byte("version http")) {
		return Pointer{}, false
	}
	match := pointerPattern.FindSubmatch(content)
	if match == nil {
		return Pointer{}, false
	}
	size, _ := strconv.ParseInt(string(match[2]), 10, 64)
	return Pointer{OID: string(match[1]), Size: size}, true
}

// String returns the content of the pointer file.
func (p Pointer) String() string {
	return "version https://git-lfs.github.com/spec/v1\noid sha256:" + p.OID + "\nsize " + strconv.FormatInt(p.Size, 10) + "\n"
}
