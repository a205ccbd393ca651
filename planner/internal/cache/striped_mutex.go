package cache

import (
	"hash/maphash"
	"sync"
)

var seed = maphash.MakeSeed()

// StripedMutex provides a mutex for any name. Names may share a mutex, so a goroutine must not hold two.
type StripedMutex [256]sync.Mutex

// Lock locks the mutex for name and returns it.
func (m *StripedMutex) Lock(name string) *sync.Mutex {
	lock := &m[maphash.String(seed, name)%uint64(len(m))]
	lock.Lock()
	return lock
}
