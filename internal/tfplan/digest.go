package tfplan

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"terrace/internal/tfplan/tfvalue"
)

// HashKey is the HMAC key that prevents guessing values from a Digest or ValueHash.
type HashKey []byte

// Digest identifies the changes of a plan. It may be stored unencrypted.
type Digest string

// ValueHash identifies a value. It may be stored unencrypted.
type ValueHash string

func (k HashKey) computeHMAC(purpose string, parts ...string) string {
	mac := hmac.New(sha256.New, k)
	for _, part := range append([]string{purpose}, parts...) {
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		mac.Write([]byte(part))
	}
	return hex.EncodeToString(mac.Sum(nil)[:sha256.Size/2])
}

// ComputeDigest returns the same digest for two plans that make the same changes. It covers sensitive values, but not
// the plan time, data sources, attributes matching ignorePatterns, or drift in values that the plan does not change.
func (p *Plan) ComputeDigest(key HashKey, ignorePatterns []VolatilePattern) Digest {
	p = p.getOrEmpty()
	var parts []string
	for _, resource := range p.resources {
		resource, _ = removeVolatile(resource, ignorePatterns)
		parts = append(parts, key.computeHMAC("resource", resource.listDigestFields()...))
	}
	for _, name := range p.ListChangedOutputs() {
		after := p.outputs[name].After
		parts = append(parts, key.computeHMAC("output change", name, string(after.JSON()), strconv.FormatBool(after.Sensitive)))
	}
	return Digest(key.computeHMAC("plan", parts...))
}

func (r resourceChange) listDigestFields() []string {
	parts := []string{
		r.address, r.deposed, r.trigger, r.provider, string(r.action), r.movedFrom,
		strconv.FormatBool(r.createBeforeDestroy), strconv.FormatBool(r.forgetsOld),
		string(r.importID.JSON()), string(r.getObjectID().JSON()),
	}
	switch r.action {
	case Add, Invoke:
		return append(parts, string(r.after.JSON()))
	case Replace:
		return appendChanges(append(parts, string(r.after.JSON())), nil, r.before, r.after)
	case Change:
		return appendChanges(parts, nil, r.before, r.after)
	case NoOp, Destroy, Forget:
	}
	return parts
}

func appendChanges(parts []string, path tfvalue.Path, before, after tfvalue.Value) []string {
	switch {
	case before.Equal(after):
		return parts
	case after.Kind == tfvalue.Unknown:
		// The old value of a computed attribute, such as a modification time, is only drift.
		return append(parts, path.String(), "", string(after.JSON()))
	case before.Kind != after.Kind || after.IsScalar() || len(before.Items) != len(after.Items):
		return append(parts, path.String(), string(before.JSON()), string(after.JSON()))
	}
	for _, step := range tfvalue.ListSteps(before, after) {
		parts = appendChanges(parts, path.Append(step), before.Child(step), after.Child(step))
	}
	return parts
}
