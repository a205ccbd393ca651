// Package command parses comment text into a typed command. It performs no I/O.
//
// It tolerates variations in typing and editors' character substitutions, but never guesses what to run: an ambiguous
// command yields an [*Error] with a suggested correction.
package command

import (
	"errors"
	"fmt"
	"slices"
)

// ErrNotACommand means that a comment is not addressed to Terrace, and gets no reply.
var ErrNotACommand = errors.New("not a command")

// Error describes an invalid command. Both fields are plain text that may quote the comment.
type Error struct {
	// Message is one or more complete sentences.
	Message string
	// Suggestion is the likely intended text. It may be empty.
	Suggestion string
}

func (e *Error) Error() string {
	if e.Suggestion == "" {
		return e.Message
	}
	return e.Message + " Did you mean `" + e.Suggestion + "`?"
}

func newErrorf(format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...)}
}

func (e *Error) withSuggestion(suggestion string) *Error {
	e.Suggestion = suggestion
	return e
}

// Verb is the action of a command.
type Verb string

// The verbs, as they are typed.
const (
	Plan        Verb = "plan"
	Apply       Verb = "apply"
	Skip        Verb = "skip"
	Unlock      Verb = "unlock"
	Cancel      Verb = "cancel"
	Help        Verb = "help"
	Import      Verb = "import"
	StateRm     Verb = "state rm"
	StateMv     Verb = "state mv"
	ForceUnlock Verb = "force-unlock"
	Bootstrap   Verb = "bootstrap"
	Waive       Verb = "waive"

	StateRestore Verb = "state restore"
	StateDiscard Verb = "state discard"
)

// IsOperation reports whether v acts on the state or backend of exactly one unit. An operation is only previewed, and a
// later apply executes it.
func (v Verb) IsOperation() bool {
	return slices.Contains([]Verb{Import, StateRm, StateMv, ForceUnlock, Bootstrap}, v) || v.IsRecovery()
}

// IsRecovery reports whether v is an operation that resolves an unsaved state.
func (v Verb) IsRecovery() bool { return v == StateRestore || v == StateDiscard }

// Command is a parsed comment.
type Command struct {
	Verb Verb `json:"verb"`
	// Dirs holds the cleaned paths and globs given with -d. See [Command.Select].
	Dirs []string `json:"dirs,omitempty"`
	// Projects are the names given with -p.
	Projects []string `json:"projects,omitempty"`
	// Commit is 7 to 64 lower-case hexadecimal digits.
	Commit         string `json:"commit,omitempty"`
	Destroy        bool   `json:"destroy,omitempty"`
	DestroyRemoved bool   `json:"destroyRemoved,omitempty"`
	Emergency      bool   `json:"emergency,omitempty"`
	// Reason is set for skip, waive and an emergency.
	Reason string `json:"reason,omitempty"`
	// Args holds an operation's addresses and IDs. None starts with a dash.
	Args []string `json:"args,omitempty"`
	// Flags holds allowlisted plan flags for OpenTofu or Terraform, each as -flag=value.
	Flags []string `json:"flags,omitempty"`
}

// HasSelector reports whether the command selects units with -d or -p. Otherwise it applies to all units.
func (c Command) HasSelector() bool {
	return len(c.Dirs)+len(c.Projects) > 0
}
