package providers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	svchost "github.com/hashicorp/terraform-svchost"
	"github.com/hashicorp/terraform-svchost/auth"
)

const (
	// idleTimeout is the longest time that a server may send no data.
	idleTimeout      = time.Minute
	maxDocumentBytes = 32 << 20
)

// transientError is a network or server error that a retry may resolve.
type transientError struct{ cause error }

func (e *transientError) Error() string { return e.cause.Error() }

// httpClient sends requests with the operator's credentials.
type httpClient struct {
	client   *http.Client
	settings *settings
}

// getJSON fetches target with the token of authHost and decodes it into result. It returns the URL after redirects,
// which is the base for relative links.
func (c httpClient) getJSON(ctx context.Context, target *url.URL, authHost string, result any) (*url.URL, error) {
	token, err := c.settings.getToken(authHost)
	if err != nil {
		return nil, err
	}
	body, err := c.get(ctx, target, token)
	if err != nil {
		return nil, err
	}
	content, err := readDocument(body)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(content, result) != nil {
		return nil, fmt.Errorf("%s returned an invalid registry or mirror response", redactURL(target))
	}
	return body.finalURL, nil
}

// openLink fetches link, resolved against base. Like OpenTofu and Terraform, it sends no token.
func (c httpClient) openLink(ctx context.Context, base *url.URL, link string) (io.ReadCloser, error) {
	target, err := base.Parse(link)
	if err != nil {
		return nil, fmt.Errorf("%s returned a malformed link", redactURL(base))
	}
	body, err := c.get(ctx, target, "")
	if err != nil {
		return nil, err
	}
	return body, nil
}

func (c httpClient) readLink(ctx context.Context, base *url.URL, link string) ([]byte, error) {
	body, err := c.openLink(ctx, base, link)
	if err != nil {
		return nil, err
	}
	return readDocument(body)
}

func readDocument(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxDocumentBytes))
}

func (c httpClient) get(ctx context.Context, target *url.URL, token string) (*responseBody, error) {
	ctx, cancel := context.WithCancel(ctx)
	request := (&http.Request{Method: http.MethodGet, URL: target, Header: http.Header{}}).WithContext(ctx)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	idleTimer := time.AfterFunc(idleTimeout, cancel)
	response, err := c.client.Do(request) //nolint:bodyclose // Closed through responseBody.
	if err != nil {
		idleTimer.Stop()
		cancel()
		return nil, &transientError{fmt.Errorf("%s: %w", redactURL(target), errors.Unwrap(err))}
	}
	body := &responseBody{body: response.Body, finalURL: response.Request.URL, idleTimer: idleTimer, cancel: cancel}
	if response.StatusCode == http.StatusOK {
		return body, nil
	}
	_ = body.Close()
	err = fmt.Errorf("%s returned %d %s", redactURL(target), response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusNotFound:
		return nil, fmt.Errorf("%w: %w", errNotFound, err)
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("%w: %w", errUncacheable, err)
	default:
		return nil, &transientError{err}
	}
}

// redactURL formats target without its credentials and query, which may be secret.
func redactURL(target *url.URL) string { return target.Scheme + "://" + target.Host + target.Path }

// responseBody cancels a download after idleTimeout without data. The total duration is not limited.
type responseBody struct {
	body      io.ReadCloser
	finalURL  *url.URL
	idleTimer *time.Timer
	cancel    context.CancelFunc
}

func (b *responseBody) Read(buffer []byte) (int, error) {
	b.idleTimer.Reset(idleTimeout)
	n, err := b.body.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = &transientError{fmt.Errorf("the download of %s was interrupted: %w", redactURL(b.finalURL), err)}
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.cancel()
	b.idleTimer.Stop()
	return b.body.Close()
}

// getToken queries the credentials helper only if no variable or credentials block covers hostAndPort.
func (s *settings) getToken(hostAndPort string) (string, error) {
	host, _ := svchost.ForComparison(hostAndPort)
	if token, ok := s.tokens[host]; ok || s.helper.name == "" {
		return token, nil
	}
	name := "terraform-credentials-" + s.helper.name
	for _, dir := range s.listPluginDirs() {
		programs := filterExistingPaths(filepath.Join(dir, name), filepath.Join(dir, platform, name))
		if len(programs) == 0 || !filepath.IsAbs(dir) {
			continue
		}
		credentials, err := auth.HelperProgramCredentialsSource(programs[0], s.helper.Args...).ForHost(host)
		if err != nil {
			return "", fmt.Errorf("run the credentials helper: %w", err)
		}
		if credentials != nil {
			return credentials.Token(), nil
		}
	}
	return "", nil
}
