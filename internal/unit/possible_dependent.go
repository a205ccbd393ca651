package unit

// PossibleDependent is a unit that may have dependency blocks about which the planner knows nothing.
type PossibleDependent struct {
	ID ID `json:"path"`
	// Stack, if set, limits its unknown upstreams to the units with that Spec.Stack.
	Stack Dir `json:"stack,omitempty"`
}

// MayDependOn reports whether upstream may be one of the unit's unknown upstreams.
func (d PossibleDependent) MayDependOn(upstream Spec) bool {
	return d.Stack == "" || d.Stack == upstream.Stack
}
