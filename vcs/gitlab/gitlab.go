// Package gitlab adapts GitLab.com and self-managed GitLab, on any tier, to vcs.Forge. Projects are always addressed by
// ID, so renames and transfers do not affect it.
package gitlab

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	gl "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

const (
	// maxCommentBytes stays below GitLab's limit of one million even if every line is escaped.
	maxCommentBytes = 1 << 19
	pageSize        = 100
	gitUser         = "oauth2"
	signingPrefix   = "whsec_"
)

// Config contains the connection settings for a GitLab server.
type Config struct {
	// URL is the base URL of the web UI. It defaults to https://gitlab.com.
	URL   string
	Token string
	// WebhookSecret is the webhook's secret token. A value that starts with "whsec_" is treated as SigningToken.
	WebhookSecret string
	// SigningToken is the webhook's signing token. If it is set, only signed deliveries are accepted.
	SigningToken string
	// ModuleToken is an optional read-only token that runs use for private modules.
	ModuleToken string
	// Transport is http.DefaultTransport if nil.
	Transport http.RoundTripper
}

// Forge is a client for a GitLab server.
type Forge struct {
	config      Config
	info        vcs.Info
	api         *gl.Client
	signingKey  []byte
	currentUser adapt.CachedValue[vcs.User]
	// botsByUserID caches the results of isBot.
	botsByUserID sync.Map
}

var _ vcs.Forge = (*Forge)(nil)

// New validates config and returns a client. It sends no request.
func New(config Config) (*Forge, error) {
	info, err := adapt.NewInfo(vcs.GitLab, cmp.Or(config.URL, "https://gitlab.com"), "/api/v4", maxCommentBytes)
	if err != nil {
		return nil, err
	}
	secret := cmp.Or(config.SigningToken, config.WebhookSecret)
	if err := adapt.ValidateSecrets(config.Token, config.ModuleToken, secret); err != nil {
		return nil, fmt.Errorf("gitlab: %w", err)
	}
	info.StatusPerPipeline = true
	forge := &Forge{config: config, info: info}
	if encodedKey, isSigningToken := strings.CutPrefix(secret, signingPrefix); isSigningToken || config.SigningToken != "" {
		if forge.signingKey, err = base64.StdEncoding.DecodeString(encodedKey); err != nil || len(forge.signingKey) == 0 {
			return nil, errors.New(`gitlab: a signing token is "whsec_" and then base64, as GitLab shows it`)
		}
	}
	if forge.api, err = forge.newClient(config.Token); err != nil {
		return nil, err
	}
	return forge, nil
}

// newClient returns a client with the library's retries and rate limiter disabled. GitLab accepts every token type as a
// bearer token.
func (f *Forge) newClient(token string) (*gl.Client, error) {
	auth := gl.OAuthTokenSource{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
	api, err := gl.NewAuthSourceClient(auth, gl.WithBaseURL(f.info.URL), gl.WithUserAgent("terrace"), gl.WithoutRetries(),
		gl.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)),
		gl.WithHTTPClient(adapt.NewHTTPClient(adapt.ErrorTransport{Next: f.config.Transport})))
	return api, adapt.WrapError("gitlab", err)
}

// Info implements vcs.Forge.
func (f *Forge) Info() vcs.Info { return f.info }

func (f *Forge) getProject(ctx context.Context, repo vcs.Repo) (*gl.Project, error) {
	project, _, err := f.api.Projects.GetProject(repo.ID, nil, gl.WithContext(ctx))
	return project, adapt.WrapError("find repository "+repo.Name, err)
}

// GetRepo implements vcs.Reader.
func (f *Forge) GetRepo(ctx context.Context, repo vcs.Repo) (vcs.Repo, error) {
	project, err := f.getProject(ctx, repo)
	if err != nil {
		return vcs.Repo{}, err
	}
	return vcs.Repo{ID: project.ID, Name: project.PathWithNamespace, DefaultBranch: project.DefaultBranch}, nil
}

// GetRemote implements vcs.Reader.
func (f *Forge) GetRemote(ctx context.Context, repo vcs.Repo) (vcs.Remote, error) {
	project, err := f.getProject(ctx, repo)
	if err != nil {
		return vcs.Remote{}, err
	}
	return vcs.Remote{URL: f.info.URL + "/" + project.PathWithNamespace + ".git", Login: adapt.NewLogin(gitUser, f.config.Token)}, nil
}

// GetModuleLogin implements vcs.Reader.
func (f *Forge) GetModuleLogin(context.Context, vcs.Repo) (vcs.Login, error) {
	return adapt.NewLogin(gitUser, f.config.ModuleToken), nil
}

// toUser returns the zero value if user is nil.
func toUser(user *gl.BasicUser) vcs.User {
	if user == nil {
		return vcs.User{}
	}
	return vcs.User{ID: user.ID, Login: user.Username}
}

// derefOrZero returns *field, or the zero value if field is nil.
func derefOrZero[T any](field *T) T {
	return *cmp.Or(field, new(T))
}

// listAll returns the items of all pages. A short page may not be the last.
func listAll[T any](listPage func(gl.ListOptions) ([]T, *gl.Response, error)) ([]T, error) {
	return adapt.ListAll(func(page int) ([]T, int, error) {
		items, resp, err := listPage(gl.ListOptions{Page: int64(page), PerPage: pageSize})
		if err != nil {
			return nil, 0, err
		}
		return items, int(resp.NextPage), nil
	})
}
