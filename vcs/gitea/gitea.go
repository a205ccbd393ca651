// Package gitea adapts a Gitea server to vcs.Forge.
package gitea

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

const (
	// Gitea does not limit comment size, but renders longer comments slowly.
	maxCommentBytes = 1 << 18
	pageSize        = 50
	// gitUser is arbitrary: Gitea checks only the token.
	gitUser = "terrace"
)

// Config contains the connection settings for a Gitea server.
type Config struct {
	URL           string
	Token         string
	WebhookSecret string
	// ModuleToken is an optional read-only token that runs use for private modules.
	ModuleToken string
	// Transport is http.DefaultTransport if nil.
	Transport http.RoundTripper
}

// Forge is a client for a Gitea server.
type Forge struct {
	config      Config
	info        vcs.Info
	httpClient  *http.Client
	currentUser adapt.CachedValue[vcs.User]
}

var _ vcs.Forge = (*Forge)(nil)

// New validates config and returns a client. It sends no request.
func New(config Config) (*Forge, error) {
	info, err := adapt.NewInfo(vcs.Gitea, config.URL, "/api/v1", maxCommentBytes)
	if err != nil {
		return nil, err
	}
	if err := adapt.ValidateSecrets(config.Token, config.ModuleToken, config.WebhookSecret); err != nil {
		return nil, fmt.Errorf("gitea: %w", err)
	}
	return &Forge{config: config, info: info, httpClient: adapt.NewHTTPClient(adapt.ErrorTransport{Next: config.Transport})}, nil
}

// Info implements vcs.Forge.
func (f *Forge) Info() vcs.Info { return f.info }

// newClient returns a client for one request, because the SDK binds the context to the client.
func (f *Forge) newClient(ctx context.Context) *sdk.Client {
	return f.newClientWithToken(ctx, f.config.Token)
}

func (f *Forge) newClientWithToken(ctx context.Context, token string) *sdk.Client {
	// With the version check disabled, none of these options can fail.
	client, _ := sdk.NewClient(f.info.URL, sdk.SetGiteaVersion(""), sdk.SetHTTPClient(f.httpClient),
		sdk.SetToken(token), sdk.SetUserAgent("terrace"), sdk.SetContext(ctx))
	return client
}

// GetRepo implements vcs.Reader.
func (f *Forge) GetRepo(ctx context.Context, repo vcs.Repo) (vcs.Repo, error) {
	apiRepo, _, err := f.newClient(ctx).GetRepoByID(repo.ID)
	if err != nil {
		return vcs.Repo{}, fmt.Errorf("find repository %s: %w", repo.Name, err)
	}
	return vcs.Repo{ID: apiRepo.ID, Name: apiRepo.FullName, DefaultBranch: apiRepo.DefaultBranch}, nil
}

// GetRemote implements vcs.Reader.
func (f *Forge) GetRemote(ctx context.Context, repo vcs.Repo) (vcs.Remote, error) {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return vcs.Remote{}, err
	}
	return vcs.Remote{URL: f.info.URL + "/" + repo.Name + ".git", Login: adapt.NewLogin(gitUser, f.config.Token)}, nil
}

// GetModuleLogin implements vcs.Reader.
func (f *Forge) GetModuleLogin(context.Context, vcs.Repo) (vcs.Login, error) {
	return adapt.NewLogin(gitUser, f.config.ModuleToken), nil
}

func splitRepoName(repo vcs.Repo) (string, string) {
	owner, name, _ := strings.Cut(repo.Name, "/")
	return owner, name
}

// toUser returns the zero value for nil, which represents a deleted account.
func toUser(user *sdk.User) vcs.User {
	if user == nil {
		return vcs.User{}
	}
	return vcs.User{ID: user.ID, Login: user.UserName}
}

// listAll returns the items of all pages.
func listAll[T any](listPage func(sdk.ListOptions) ([]T, *sdk.Response, error)) ([]T, error) {
	itemCount := 0
	return adapt.ListAll(func(page int) ([]T, int, error) {
		items, resp, err := listPage(sdk.ListOptions{Page: page, PageSize: pageSize})
		if err != nil {
			return nil, 0, err
		}
		// Some endpoints send a total count but no Link header. A short or empty page may not be the last: the server may
		// cap the page size, or filter out items that the bot cannot see.
		itemCount += len(items)
		if total, _ := strconv.Atoi(resp.Header.Get("X-Total-Count")); page*pageSize < total || (len(items) > 0 && itemCount < total) {
			return items, page + 1, nil
		}
		return items, resp.NextPage, nil
	})
}
