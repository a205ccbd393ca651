package tfplan

// Summary is the displayable part of a plan. It may be stored unencrypted.
//
// Two resources have the same change exactly if their fields are equal: a Hash identifies any redacted or truncated
// text.
type Summary struct {
	Counts Counts `json:"counts"`
	// Resources is sorted by address and is never truncated.
	Resources []Resource     `json:"resources,omitempty"`
	Outputs   []OutputChange `json:"outputs,omitempty"`
	// Drift lists the external changes that are relevant to this plan.
	Drift []Resource `json:"drift,omitempty"`
	// Redacted is true if all values are redacted, since any of them might derive from a secret.
	Redacted bool `json:"withheld,omitempty"`
}

// Counts counts a plan's changes by action. A replacement counts only under Replace. Import and Move count in addition
// to the resource's action.
type Counts struct {
	Add     int `json:"add,omitempty"`
	Change  int `json:"change,omitempty"`
	Replace int `json:"replace,omitempty"`
	Destroy int `json:"destroy,omitempty"`
	Import  int `json:"import,omitempty"`
	Move    int `json:"move,omitempty"`
	Forget  int `json:"forget,omitempty"`
	Invoke  int `json:"invoke,omitempty"`
	Outputs int `json:"outputs,omitempty"`
	// StateRewrites counts the states that only have to be stored with new encryption or backend settings.
	StateRewrites int `json:"stateRewrites,omitempty"`
}

// Action is what a plan does to a resource or an output.
type Action string

// Actions. Outputs use only Add, Change and Destroy.
const (
	// NoOp leaves the object unchanged. Such a resource is listed only if it is imported or moved.
	NoOp    Action = "keep"
	Add     Action = "add"
	Change  Action = "change"
	Replace Action = "replace"
	Destroy Action = "destroy"
	// Forget removes the object from the state without destroying it.
	Forget Action = "forget"
	// Invoke runs one of Terraform's `action` blocks.
	Invoke Action = "invoke"
)

// Resource is the change to one resource instance.
type Resource struct {
	Address string `json:"address"`
	Type    string `json:"type"`
	// Deposed is the key of an old object left by a failed replacement.
	Deposed             string `json:"deposed,omitempty"`
	Action              Action `json:"action"`
	CreateBeforeDestroy bool   `json:"createFirst,omitempty"`
	// Reason briefly explains the action, such as "it is tainted", unless ForcedBy does.
	Reason string `json:"reason,omitempty"`
	// ForcedBy lists the attributes that force a replacement.
	ForcedBy  []string `json:"forcedBy,omitempty"`
	Imported  bool     `json:"imported,omitempty"`
	ImportID  Value    `json:"importId,omitzero"`
	MovedFrom string   `json:"movedFrom,omitempty"`
	// Attributes holds the changed attributes, sorted by path.
	Attributes []Attribute `json:"attributes,omitempty"`
	// OmittedCount is the number of attributes omitted because of the size limits.
	OmittedCount int `json:"omitted,omitempty"`
	// Hash identifies the omitted attributes and the redacted parts of the address.
	Hash ValueHash `json:"mark,omitempty"`
}

// OutputChange is the change to one output.
type OutputChange struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Attributes have paths that start with the output's name.
	Attributes   []Attribute `json:"attributes,omitempty"`
	OmittedCount int         `json:"omitted,omitempty"`
	Hash         ValueHash   `json:"mark,omitempty"`
}

// Attribute is one changed value, at a flat path such as `ingress[0].port` or
// `tags["cost centre"]`.
type Attribute struct {
	Path              string `json:"path"`
	Before            Value  `json:"before,omitzero"`
	After             Value  `json:"after,omitzero"`
	ForcesReplacement bool   `json:"forces,omitempty"`
}

// Value is the displayable form of a value. It is comparable, and zero if the value is absent.
type Value struct {
	Kind ValueKind `json:"kind,omitempty"`
	// Text is a single displayable line for every kind: `"web"`, `3`, `(known after apply)`, `(sensitive)`, `"db.(pending
	// network.id)"`. It comes from the repository and must be escaped.
	Text string `json:"text,omitempty"`
	// Truncated is true if Text is an excerpt, with "…" marking the omitted parts.
	Truncated bool `json:"cut,omitempty"`
	// Public is true if a redacted summary shows the value, because it equals an input that is not a secret.
	Public bool `json:"public,omitempty"`
	// Hash distinguishes values whose Text is redacted or truncated. It is not displayed.
	Hash ValueHash `json:"mark,omitempty"`
}

// ValueKind classifies a Value by how much of it is known and displayable.
type ValueKind string

// The kinds of value.
const (
	Absent ValueKind = ""
	Known  ValueKind = "known"
	// Unknown is known only after apply.
	Unknown ValueKind = "unknown"
	// Pending is or contains a placeholder.
	Pending   ValueKind = "pending"
	Sensitive ValueKind = "sensitive"
	Redacted  ValueKind = "withheld"
)

// SummaryOptions specifies what a Summary redacts and what it labels as pending.
type SummaryOptions struct {
	// Key is used to hash redacted values. If it is empty, they get no hash.
	Key HashKey
	// RedactAll leaves only addresses, actions and attribute names.
	RedactAll bool
	// PublicTexts are the strings that are shown despite RedactAll.
	PublicTexts []string
	// Secrets are redacted in addition to the values that the plan marks sensitive.
	Secrets      []string
	Placeholders []Placeholder
	// HidePaths removes the server's directories from a value's text. It may be nil.
	HidePaths func(string) string
	// IncludeRevertedDrift also lists the drift that the plan reverts, even if no change depends on it.
	IncludeRevertedDrift bool
}
