package tfplan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// hasContent decodes to whether a JSON value is anything but null or an empty collection.
type hasContent bool

func (h *hasContent) UnmarshalJSON(data []byte) error {
	*h = string(data) != "null" && len(bytes.Trim(data, "[]{} \t\r\n")) > 0
	return nil
}

// checkSections fails if showJSON has a top-level section that Parse does not read and whose name follows the
// format's convention for effects. Those effects would be missing from the summary, the digest and the comparison.
func checkSections(showJSON []byte) error {
	var sections map[string]hasContent
	if err := json.Unmarshal(showJSON, &sections); err != nil {
		return fmt.Errorf("list its sections: %w", err)
	}
	parsedSections := []string{"resource_changes", "output_changes", "deferred_changes", "action_invocations"}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		listsEffects := strings.HasPrefix(name, "deferred_") || strings.HasSuffix(name, "_changes") || strings.HasSuffix(name, "_invocations")
		if listsEffects && bool(sections[name]) && !slices.Contains(parsedSections, name) {
			return fmt.Errorf("it has the unsupported section %q", name)
		}
	}
	return nil
}
