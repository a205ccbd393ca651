package vcs

// Kind names a forge, as in /webhooks/KIND.
type Kind string

// The forges.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// DisplayName returns the forge's product name.
func (k Kind) DisplayName() string {
	return map[Kind]string{GitHub: "GitHub", GitLab: "GitLab", Gitea: "Gitea"}[k]
}

// ReferencePrefix returns the character that precedes the number in a reference to a pull request.
func (k Kind) ReferencePrefix() string {
	if k == GitLab {
		return "!"
	}
	return "#"
}
