// Package render renders the state of a rollout as the pull request's comment, commit statuses, replies, notices and
// terminal text. It performs no I/O.
//
// Any string in the view may come from a repository, a plan or a comment, and is escaped when rendered. Sentences may
// contain `code spans`.
package render

import "terrace/internal/view"

// renderer formats the parts of one rollout.
type renderer struct{ view.Rollout }
