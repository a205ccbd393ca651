package treefs

import (
	"terrace/internal/git"
	"terrace/planner/internal/cache"
)

const (
	maxCachedBytes = 48 << 20
	// syntaxTreeSizeFactor is the size of a syntax tree relative to its source text.
	syntaxTreeSizeFactor = 25
	entryOverhead        = 256
	textFormat           = "text"
)

// Cache holds parsed files by blob ID, so all trees and repositories can share it.
type Cache struct {
	entries *cache.Bounded[parseKey, any]
	// parseLocks prevents two goroutines from parsing the same file concurrently.
	parseLocks cache.StripedMutex
}

type parseKey struct {
	id     git.ObjectID
	format string
}

// NewCache returns an empty cache of bounded size.
func NewCache() *Cache {
	return &Cache{entries: cache.NewBounded[parseKey, any](maxCachedBytes)}
}

// ParseCached returns the cached result of parse for entry. Each format must always be used with the same parse
// function, and callers must not modify the result. It returns the same errors as [View.ReadText].
func ParseCached[T any](v *View, entry git.Entry, format string, parse func([]byte) T) (T, error) {
	defer v.parseCache.parseLocks.Lock(string(entry.ID)).Unlock()
	key := parseKey{entry.ID, format}
	cachedValue, _ := v.parseCache.entries.Get(key)
	result, ok := cachedValue.(T)
	if ok {
		return result, nil
	}
	content, err := v.readBlob(entry)
	if err != nil {
		return result, err
	}
	result = parse(content)
	size := len(content)
	if format != textFormat {
		size *= syntaxTreeSizeFactor
	}
	v.parseCache.entries.Put(key, result, size+entryOverhead)
	return result, nil
}
