package tfplan

// FailedCheck is one failure of a `check` block. It is a warning, and does not prevent an apply.
type FailedCheck struct {
	// Address has no instance keys, as in "module.app.check.health".
	Address string `json:"address"`
	// Message is empty if the check could not be evaluated, or if the message is redacted.
	Message string `json:"message,omitempty"`
}
