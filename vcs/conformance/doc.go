// Package conformance contains the test suite that every vcs.Forge must pass. It runs against a real Gitea, and against
// fakes of GitHub and GitLab.
package conformance
