package vcs

import "fmt"

// Forges contains the configured forges, by kind.
type Forges map[Kind]Forge

// Get returns the forge of kind, or an error if it is not configured.
func (f Forges) Get(kind Kind) (Forge, error) {
	forge, ok := f[kind]
	if !ok {
		return nil, fmt.Errorf("forge %s is not configured on this server", kind)
	}
	return forge, nil
}
