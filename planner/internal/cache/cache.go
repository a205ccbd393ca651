// Package cache provides concurrent maps for memoization.
package cache

import "sync"

// Map is an unbounded concurrent map, for values with the lifetime of one tree. The zero Map is empty.
type Map[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
}

// Get returns the value for key, and whether it exists.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, ok := m.values[key]
	return value, ok
}

// Put sets the value for key.
func (m *Map[K, V]) Put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
}

// Bounded is a concurrent map whose total weight is at most about twice its limit. It has two generations: when the
// young one is full, the entries that exist only in the old one are evicted.
type Bounded[K comparable, V any] struct {
	mu                             sync.Mutex
	limit, weight                  int
	youngGeneration, oldGeneration map[K]weightedEntry[V]
}

type weightedEntry[V any] struct {
	value  V
	weight int
}

// NewBounded returns an empty cache in which a generation is full at the weight limit.
func NewBounded[K comparable, V any](limit int) *Bounded[K, V] {
	return &Bounded[K, V]{limit: limit, youngGeneration: map[K]weightedEntry[V]{}}
}

// Get returns the value for key, and promotes it to the young generation.
func (c *Bounded[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.youngGeneration[key]
	if !ok {
		if entry, ok = c.oldGeneration[key]; ok {
			c.put(key, entry)
		}
	}
	return entry.value, ok
}

// Put sets the value and weight for key.
func (c *Bounded[K, V]) Put(key K, value V, weight int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(key, weightedEntry[V]{value, weight})
}

func (c *Bounded[K, V]) put(key K, entry weightedEntry[V]) {
	if c.weight >= c.limit {
		c.youngGeneration, c.oldGeneration, c.weight = map[K]weightedEntry[V]{}, c.youngGeneration, 0
	}
	c.weight += entry.weight - c.youngGeneration[key].weight
	c.youngGeneration[key] = entry
}
