package module

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"

	"github.com/zclconf/go-cty/cty"
)

// storageKeys lists the backend settings that are properties of the stored state. A change to one takes effect only
// when the state is next written.
var storageKeys = []string{"acl", "encrypt", "encryption_scope", "gzip", "kms_encryption_key", "kms_key_id", "labels", "state_tags"}

// HashStorageSettings returns a hash of the storageKeys of b, which may be nil, with overrides applied. It returns "" if
// none is set.
func (b *Backend) HashStorageSettings(overrides map[string]cty.Value) string {
	config := map[string]cty.Value{}
	if b != nil {
		maps.Copy(config, b.Config)
	}
	maps.Copy(config, overrides)
	var settings []byte
	for _, key := range storageKeys {
		if value, isSet := config[key]; isSet {
			if value, _ = value.UnmarkDeep(); !value.IsNull() && !value.RawEquals(cty.False) {
				settings = fmt.Appendf(settings, "%s=%#v\n", key, value)
			}
		}
	}
	if settings == nil {
		return ""
	}
	sum := sha256.Sum256(settings)
	return hex.EncodeToString(sum[:])
}
