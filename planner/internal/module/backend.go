package module

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
)

// Backend is the state backend of a root module.
type Backend struct {
	Type   string
	Config map[string]cty.Value
}

// locationKeys lists, per backend type, the settings that locate a state, as opposed to those for access. For other
// types, all settings are used.
var locationKeys = map[string][]string{
	"s3":      {"bucket", "key"},
	"gcs":     {"bucket", "prefix"},
	"azurerm": {"storage_account_name", "container_name", "key"},
	"http":    {"address"},
	"consul":  {"address", "path"},
	"local":   {"path"},
}

// HashStateLocation returns a hash of the state location of the unit in dir, or "" if it is unresolved. A nil Backend
// is the local backend.
func (b *Backend) HashStateLocation(dir, workspace string) string {
	if b == nil {
		b = &Backend{Type: "local"}
	}
	keys, ok := locationKeys[b.Type]
	if !ok {
		keys = slices.Sorted(maps.Keys(b.Config))
	}
	location := []string{b.Type, workspace}
	for _, key := range keys {
		value, isSet := b.Config[key]
		if isSet && !value.IsWhollyKnown() || !isSet && b.Type != "local" && key != "prefix" {
			return ""
		}
		text, isString := expr.AsString(value)
		if isSet && !isString {
			unmarkedValue, _ := value.UnmarkDeep()
			text = unmarkedValue.GoString()
		}
		if b.Type == "local" {
			if !path.IsAbs(text) {
				text = dir + "/" + text
			}
			text = path.Clean(text)
		}
		location = append(location, key, text)
	}
	if len(keys) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join(location, "\x00")))
	return hex.EncodeToString(sum[:])
}
