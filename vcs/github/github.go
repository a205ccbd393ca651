// Package github adapts github.com, GitHub Enterprise Cloud and GitHub Enterprise Server to vcs.Forge.
package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	gh "github.com/google/go-github/v93/github"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

const (
	maxCommentBytes = 65536
	pageSize        = 100
	gitUser         = "x-access-token"
)

// Config contains the connection settings for GitHub: either Token, or AppID and AppKey.
type Config struct {
	// URL is the base URL of the web UI. It defaults to https://github.com.
	URL   string
	Token string
	AppID int64
	// AppKey is the App's private key, in PEM format.
	AppKey        string
	WebhookSecret string
	// ModuleToken is a read-only token that runs use for private modules. If it is empty, an App creates one.
	ModuleToken string
	// Transport is http.DefaultTransport if nil.
	Transport http.RoundTripper
}

// Forge is a client for a GitHub server.
type Forge struct {
	endpoints

	config Config
	// app is nil when Terrace authenticates with a token.
	app         *app
	rateLimits  rateLimitCache
	currentUser adapt.CachedValue[vcs.User]
}

var _ vcs.Forge = (*Forge)(nil)

// New validates config and returns a client. It sends no request.
func New(config Config) (*Forge, error) {
	urls, err := newEndpoints(config.URL, config.Transport)
	if err != nil {
		return nil, err
	}
	if err := adapt.ValidateSecrets(cmp.Or(config.Token, config.AppKey), config.ModuleToken, config.WebhookSecret); err != nil {
		return nil, fmt.Errorf("github: %w", err)
	}
	forge := &Forge{endpoints: urls, config: config}
	if config.AppID == 0 && config.AppKey == "" {
		return forge, nil
	}
	if config.Token != "" || config.AppID == 0 {
		return nil, errors.New("github: set either a token, or an App ID and its private key")
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(config.AppKey))
	if err != nil {
		return nil, fmt.Errorf("github: the App's key must be the whole .pem file: %w", err)
	}
	forge.app = &app{client: urls.newClient(jwtTransport{id: config.AppID, key: key, next: urls.transport})}
	return forge, nil
}

// endpoints contains the URLs and the transport of a GitHub server.
type endpoints struct {
	info       vcs.Info
	restURL    *url.URL
	graphQLURL string
	transport  adapt.ErrorTransport
}

func newEndpoints(address string, transport http.RoundTripper) (endpoints, error) {
	info, err := adapt.NewInfo(vcs.GitHub, cmp.Or(address, "https://github.com"), "/api/v3", maxCommentBytes)
	if err != nil {
		return endpoints{}, err
	}
	restURL, graphQLURL := info.URL+"/api/v3/", info.URL+"/api/graphql"
	// GitHub-hosted instances serve the API from a separate host.
	host := strings.TrimPrefix(strings.TrimPrefix(info.Host, "api."), "www.")
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		info.Host, info.URL = host, "https://"+host
		restURL, graphQLURL = "https://api."+host+"/", "https://api."+host+"/graphql"
	}
	parsedURL, err := url.Parse(restURL)
	result := endpoints{info: info, restURL: parsedURL, graphQLURL: graphQLURL, transport: adapt.ErrorTransport{Next: transport}}
	return result, adapt.WrapError("github", err)
}

// newClient disables the library's rate limit tracking, which would reject requests with the library's own error types.
func (e endpoints) newClient(transport http.RoundTripper) *gh.Client {
	client, err := gh.NewClient(gh.WithHTTPClient(adapt.NewHTTPClient(transport)), gh.WithURLs(new(e.restURL.String()), nil),
		gh.WithUserAgent("terrace"), gh.WithDisableRateLimitCheck())
	if err != nil {
		panic(err) // Only an invalid URL fails, and newEndpoints has parsed this one.
	}
	return client
}

// Info implements vcs.Forge.
func (f *Forge) Info() vcs.Info { return f.info }

// newRepoClient returns a client that is authenticated for repo.
func (f *Forge) newRepoClient(repo vcs.Repo) *gh.Client {
	return f.newClient(&authTransport{forge: f, repo: repo})
}

func toRepo(repo *gh.Repository, installation int64) vcs.Repo {
	return vcs.Repo{ID: repo.GetID(), Name: repo.GetFullName(), DefaultBranch: repo.GetDefaultBranch(), Installation: installation}
}

func (f *Forge) getRepository(ctx context.Context, repo vcs.Repo) (*gh.Repository, error) {
	apiRepo, _, err := f.newRepoClient(repo).Repositories.GetByID(ctx, repo.ID)
	return apiRepo, adapt.WrapError("find repository "+repo.Name, err)
}

// GetRepo implements vcs.Reader.
func (f *Forge) GetRepo(ctx context.Context, repo vcs.Repo) (vcs.Repo, error) {
	apiRepo, err := f.getRepository(ctx, repo)
	if err != nil {
		return vcs.Repo{}, err
	}
	return toRepo(apiRepo, repo.Installation), nil
}

// GetRemote implements vcs.Reader.
func (f *Forge) GetRemote(ctx context.Context, repo vcs.Repo) (vcs.Remote, error) {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return vcs.Remote{}, err
	}
	token, err := f.getToken(ctx, repo)
	return vcs.Remote{URL: f.info.URL + "/" + repo.Name + ".git", Login: adapt.NewLogin(gitUser, token)}, err
}

// GetModuleLogin implements vcs.Reader. An App's token can read the contents of its installation's repositories, and is
// valid for at least 30 minutes.
func (f *Forge) GetModuleLogin(ctx context.Context, repo vcs.Repo) (vcs.Login, error) {
	if f.app == nil || f.config.ModuleToken != "" {
		return adapt.NewLogin(gitUser, f.config.ModuleToken), nil
	}
	token, err := f.app.getToken(ctx, repo, readOnly)
	return adapt.NewLogin(gitUser, token), err
}

func splitRepoName(repo vcs.Repo) (string, string) {
	owner, name, _ := strings.Cut(repo.Name, "/")
	return owner, name
}

func toUser(user *gh.User) vcs.User {
	return vcs.User{ID: user.GetID(), Login: user.GetLogin()}
}

// doRequest sends a request and decodes the response into T, for endpoints without a suitable library method.
func doRequest[T any](ctx context.Context, client *gh.Client, method, path string, body any) (T, error) {
	var result T
	req, err := client.NewRequest(ctx, method, path, body)
	if err != nil {
		return result, fmt.Errorf("create the request: %w", err)
	}
	_, err = client.Do(req, &result)
	return result, err //nolint:wrapcheck // The error names the method and URL, and each caller adds its purpose.
}

// listAll returns the items of all pages.
func listAll[T any](listPage func(gh.ListOptions) ([]T, *gh.Response, error)) ([]T, error) {
	return adapt.ListAll(func(page int) ([]T, int, error) {
		items, resp, err := listPage(gh.ListOptions{Page: page, PerPage: pageSize})
		if err != nil {
			return nil, 0, err
		}
		return items, resp.NextPage, nil
	})
}
