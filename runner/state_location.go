package runner

import (
	"encoding/json"
	"fmt"

	"terrace/internal/unit"
)

// readStateLocation returns the location of the state that `init` configured, or "" if it is unknown.
func (t tool) readStateLocation() unit.StateLocation {
	var record struct {
		Backend struct {
			Type   string         `json:"type"`
			Config map[string]any `json:"config"`
		} `json:"backend"`
	}
	if json.Unmarshal(t.readDataFile(backendRecordFile), &record) != nil {
		return ""
	}
	backend := unit.Backend{
		Type: record.Backend.Type, Settings: map[string]string{}, Env: t.access.env,
		Workspace: t.readSelectedWorkspace(),
	}
	addSettings(backend.Settings, "", record.Backend.Config)
	return backend.ComputeLocation()
}

// addSettings adds the primitive values in config to settings, with prefix before their names.
func addSettings(settings map[string]string, prefix string, config map[string]any) {
	for name, value := range config {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			addSettings(settings, prefix+name+".", value)
		default:
			settings[prefix+name] = fmt.Sprint(value)
		}
	}
}
