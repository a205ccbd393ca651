package modules

import (
	"errors"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"terrace/internal/git/mirror"
)

// routes maps the first segment of a proxy path to the URL prefix that it replaces.
var routes = map[string]string{"https": "https://", "http": "http://", "ssh": "ssh://", "scp": "git@"}

var errInvalidURL = errors.New("this is not the URL of a git repository")

// parseRoute converts a path such as /https/host/acme/modules.git back to the URL that the run passed to git.
func parseRoute(path string) (*url.URL, error) {
	route, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	prefix, isKnownRoute := routes[route]
	if route == "scp" {
		host, repoPath, _ := strings.Cut(rest, ":")
		prefix, rest = "ssh://git@", host+"/"+strings.TrimPrefix(repoPath, "/")
	}
	remoteURL, err := url.Parse(prefix + rest)
	if !isKnownRoute || err != nil || remoteURL.Hostname() == "" {
		return nil, errInvalidURL
	}
	// Reject values that ssh would parse as options.
	if strings.HasPrefix(remoteURL.Hostname(), "-") || strings.HasPrefix(remoteURL.User.Username(), "-") {
		return nil, errInvalidURL
	}
	remoteURL.Host = strings.ToLower(remoteURL.Host)
	return remoteURL, nil
}

// buildRemote uses the credentials in remoteURL, or else those of the lease if remoteURL is on their forge.
func (l *Lease) buildRemote(remoteURL url.URL) mirror.Remote {
	user := remoteURL.User
	password, hasPassword := user.Password()
	if remoteURL.Scheme == "ssh" {
		if hasPassword {
			remoteURL.User = url.User(user.Username())
		}
		return mirror.Remote{URL: remoteURL.String(), Env: l.cache.sshEnv}
	}
	remoteURL.User = nil
	remote := mirror.Remote{URL: remoteURL.String()}
	switch forgeURL, err := url.Parse(l.credentials.URL); {
	case hasPassword:
		remote.User, remote.Token = user.Username(), password
	case err == nil && l.credentials.Token != "" && formatOrigin(forgeURL) == formatOrigin(&remoteURL):
		remote.User, remote.Token = l.credentials.User, l.credentials.Token
	case user != nil:
		remote.User, remote.Token = user.Username(), "x-oauth-basic" // GitHub accepts a token as the user name.
	}
	return remote
}

func formatOrigin(remoteURL *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[remoteURL.Scheme]
	return remoteURL.Scheme + "://" + strings.TrimSuffix(strings.ToLower(remoteURL.Host), defaultPort)
}

// buildSSHEnv passes paths in variables, so that the shell that git starts does not interpret them.
func (o Options) buildSSHEnv() ([]string, error) {
	var env []string
	command := "ssh -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30"
	if o.SSHKeyFile != "" {
		path, err := filepath.Abs(o.SSHKeyFile)
		if err != nil {
			return nil, err
		}
		env = append(env, "MODULE_KEY="+path)
		command += ` -o IdentitiesOnly=yes -i "$MODULE_KEY"`
	}
	if o.KnownHostsFile != "" {
		path, err := filepath.Abs(o.KnownHostsFile)
		if err != nil {
			return nil, err
		}
		env = append(env, "MODULE_HOSTS="+strconv.Quote(path))
		command += ` -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=$MODULE_HOSTS"`
	}
	if env == nil {
		return nil, nil
	}
	return append(env, "GIT_SSH_COMMAND="+command), nil
}
