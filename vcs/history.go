package vcs

import "terrace/internal/gitid"

// History is the forge's record of who wrote and who pushed the code of a pull request.
type History struct {
	// Pushes are the updates of the head branch, oldest first, including those before the pull request was opened. The
	// forge may record a push with a delay.
	Pushes []Push
	// Commits are the pull request's commits. A commit's author is whatever its creator claimed.
	Commits []AuthoredCommit
}

// Push is an update of a branch by an authenticated user, with git or through the forge.
type Push struct {
	Pusher User
	Head   gitid.Commit
}

// AuthoredCommit is a commit with its author, who is the zero value if no account has the author's email address.
type AuthoredCommit struct {
	Author User
	Commit gitid.Commit
}
