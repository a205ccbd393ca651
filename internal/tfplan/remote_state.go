package tfplan

import (
	"encoding/json"
	"fmt"
)

// RemoteState is an instance of a terraform_remote_state data source. It may contain secrets. Only Name is set if it is
// read during the apply.
type RemoteState struct {
	Name      string         `json:"-"`
	Backend   string         `json:"backend"`
	Workspace string         `json:"workspace"`
	Config    map[string]any `json:"config"`
	Defaults  map[string]any `json:"defaults"`
	Outputs   map[string]any `json:"outputs"`
}

type dataSourceEntry struct {
	Type   string          `json:"type"`
	Name   string          `json:"name"`
	Values json.RawMessage `json:"values"`
}

type dataSourceModule struct {
	Resources []dataSourceEntry  `json:"resources"`
	Children  []dataSourceModule `json:"child_modules"`
}

func (m dataSourceModule) listEntries() []dataSourceEntry {
	entries := m.Resources
	for _, child := range m.Children {
		entries = append(entries, child.listEntries()...)
	}
	return entries
}

// ParseRemoteStates returns the remote states in the output of `show -json` for a saved plan, which may have failed.
func ParseRemoteStates(showJSON []byte) ([]RemoteState, error) {
	var doc struct {
		Changes    []dataSourceEntry `json:"resource_changes"`
		PriorState struct {
			Values struct {
				Root dataSourceModule `json:"root_module"`
			} `json:"values"`
		} `json:"prior_state"`
	}
	if err := json.Unmarshal(showJSON, &doc); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidPlan, err)
	}
	var states []RemoteState
	for _, entry := range append(doc.PriorState.Values.Root.listEntries(), doc.Changes...) {
		if entry.Type != "terraform_remote_state" {
			continue
		}
		state := RemoteState{Name: entry.Name}
		if err := json.Unmarshal(entry.Values, &state); entry.Values != nil && err != nil {
			return nil, fmt.Errorf("%w: the values of terraform_remote_state.%s: %w", ErrInvalidPlan, entry.Name, err)
		}
		states = append(states, state)
	}
	return states, nil
}
