package render

import "iter"

// multimap groups values by key, and preserves the insertion order of the keys.
type multimap[K comparable, V any] struct {
	keys   []K
	values map[K][]V
}

func (m *multimap[K, V]) add(key K, value V) {
	if m.values == nil {
		m.values = map[K][]V{}
	}
	if _, seen := m.values[key]; !seen {
		m.keys = append(m.keys, key)
	}
	m.values[key] = append(m.values[key], value)
}

func (m *multimap[K, V]) all() iter.Seq2[K, []V] {
	return func(yield func(K, []V) bool) {
		for _, key := range m.keys {
			if !yield(key, m.values[key]) {
				return
			}
		}
	}
}
