package mirror

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"terrace/internal/git"
	"terrace/internal/gitid"
)

// Remote is where a mirror is fetched from.
type Remote struct {
	// URL must not contain a password.
	URL string
	// User and Token are sent only to the URL's host, and only over HTTP or HTTPS.
	User  string
	Token string
	// Env is appended to git's environment, for example for GIT_SSH_COMMAND.
	Env []string
}

// String returns the URL, without the token.
func (r Remote) String() string { return r.URL }

// Git queries a credential helper again after a redirect, so the token is never sent to another host. A custom header
// or http.proactiveAuth would leak it.
const credentialHelper = `!f() { printf 'username=%s\npassword=%s\n' "$MIRROR_USER" "$MIRROR_TOKEN"; }; f`

// configureTransport returns repo with the timeouts and credentials for the remote.
func (r Remote) configureTransport(repo git.Repo) (git.Repo, error) {
	// Abort a transfer that stalls for two minutes.
	repo = withConfig(withEnv(repo, r.Env...), Setting{"http.lowSpeedLimit", "1"}, Setting{"http.lowSpeedTime", "120"})
	remoteURL, err := url.Parse(r.URL)
	if err != nil {
		return git.Repo{}, errors.New("the repository's URL is malformed")
	}
	if _, hasPassword := remoteURL.User.Password(); hasPassword {
		return git.Repo{}, errors.New("the repository's URL contains a password")
	}
	if r.Token == "" || remoteURL.Scheme != "http" && remoteURL.Scheme != "https" {
		return repo, nil
	}
	if strings.ContainsAny(r.User+r.Token, "\r\n\x00") {
		return git.Repo{}, errors.New("the git credentials contain a line break")
	}
	origin := remoteURL.Scheme + "://" + remoteURL.Host
	return withConfig(withEnv(repo, "MIRROR_USER="+cmp.Or(r.User, "terrace"), "MIRROR_TOKEN="+r.Token),
		Setting{"credential.helper", ""}, // The operator's own helpers would store the token.
		Setting{"credential." + origin + ".helper", credentialHelper},
	), nil
}

func (r Remote) runGit(ctx context.Context, repo git.Repo, stdin string, args ...string) ([]byte, error) {
	repo, err := r.configureTransport(repo)
	if err != nil {
		return nil, err
	}
	out, err := runGit(ctx, repo, stdin, args...)
	// Git prints server messages, which may echo the token.
	if err != nil && r.Token != "" && strings.Contains(err.Error(), r.Token) {
		err = errors.New(strings.ReplaceAll(err.Error(), r.Token, "***"))
	}
	return out, err
}

// refListing is the parsed output of git ls-remote.
type refListing struct {
	refs map[string]gitid.Commit
	// head is the default branch.
	head string
	text string
}

func (l refListing) detectObjectFormat() string {
	for _, id := range l.refs {
		if len(id) == sha256Length {
			return "sha256"
		}
	}
	return "sha1"
}

// listRefs needs no local repository, so it works when the mirror is corrupt.
func (r Remote) listRefs(ctx context.Context, patterns ...string) (refListing, error) {
	noRepo := git.Repo{Dir: string(filepath.Separator), Env: []string{"GIT_DIR=" + os.DevNull}}
	out, err := r.runGit(ctx, noRepo, "", append([]string{"ls-remote", "--symref", "--", r.URL}, patterns...)...)
	if err != nil {
		return refListing{}, err
	}
	listing := refListing{refs: map[string]gitid.Commit{}, text: string(out)}
	for line := range strings.Lines(listing.text) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if target, isSymbolic := strings.CutPrefix(value, "ref: "); !isSymbolic {
			listing.refs[name] = gitid.Commit(value)
		} else if name == "HEAD" {
			listing.head = target
		}
	}
	return listing, nil
}
