package taint

import (
	"bytes"
	"cmp"
	"regexp"
	"sync"
)

// AnyOutput is the RemoteStateUse.Output of a reference that does not name an output.
const AnyOutput = "*"

// RemoteStateUse is a reference to an output of a terraform_remote_state data source.
type RemoteStateUse struct{ DataSource, Output string }

var remoteStatePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\bsensitive\(\s*)?\bdata\s*\.\s*terraform_remote_state\s*\.\s*([\w-]+)(?:\[[^\[\]]*\]|\.\d+|\.\*)?` +
		`(?:\.outputs(?:\.([A-Za-z_][\w-]*)|\[\\?"([\w-]+)\\?"\]))?`)
})

// FindRemoteStateUses returns the references in code, HCL or JSON, except for those that are directly passed to sensitive().
// terraform_remote_state drops the sensitive mark of the outputs that it reads.
func FindRemoteStateUses(code []byte) []RemoteStateUse {
	if !bytes.Contains(code, []byte("terraform_remote_state")) {
		return nil
	}
	var uses []RemoteStateUse
	for _, match := range remoteStatePattern().FindAllSubmatch(code, -1) {
		if len(match[1]) == 0 {
			uses = append(uses, RemoteStateUse{string(match[2]), cmp.Or(string(match[3]), string(match[4]), AnyOutput)})
		}
	}
	return uses
}
