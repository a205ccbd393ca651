package lfs

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	mediaType       = "application/vnd.git-lfs+json"
	downloadTimeout = 15 * time.Minute
	maxBatchBytes   = 1 << 20
	maxRedirects    = 10
)

// Remote is a git repository with the Git LFS batch API. A commit's .lfsconfig cannot change it.
type Remote struct {
	URL string
	// User and Token are sent only to the scheme, host and port of URL.
	User, Token string
}

// downloadAction is the request with which to download an object.
type downloadAction struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
}

// Download adds the object of pointer to store.
func (r Remote) Download(ctx context.Context, pointer Pointer, store Store) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	action, err := r.requestAction(ctx, pointer)
	if err != nil {
		return err
	}
	content, err := r.sendRequest(ctx, http.MethodGet, action, nil)
	if err != nil {
		return err
	}
	defer content.Close()
	return store.Add(pointer, content)
}

func (r Remote) requestAction(ctx context.Context, pointer Pointer) (downloadAction, error) {
	request, _ := json.Marshal(map[string]any{"operation": "download", "transfers": []string{"basic"}, "objects": []Pointer{pointer}})
	body, err := r.sendRequest(ctx, http.MethodPost, downloadAction{
		Href:   strings.TrimSuffix(strings.TrimSuffix(r.URL, "/"), ".git") + ".git/info/lfs/objects/batch",
		Header: map[string]string{"Accept": mediaType, "Content-Type": mediaType},
	}, request)
	if err != nil {
		return downloadAction{}, err
	}
	defer body.Close()
	var response struct {
		Objects []struct {
			Actions map[string]downloadAction `json:"actions"`
		} `json:"objects"`
	}
	if err := json.NewDecoder(io.LimitReader(body, maxBatchBytes)).Decode(&response); err != nil {
		return downloadAction{}, fmt.Errorf("decode the Git LFS batch response: %w", err)
	}
	if len(response.Objects) == 0 || response.Objects[0].Actions["download"].Href == "" {
		return downloadAction{}, &UnavailableError{Cause: "the repository on the forge does not have the object. Run `git lfs push --all origin`"}
	}
	return response.Objects[0].Actions["download"], nil
}

// sendRequest returns the body of a successful response. Its errors omit the URL, which may be signed.
func (r Remote) sendRequest(ctx context.Context, method string, action downloadAction, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, action.Href, bytes.NewReader(body))
	remoteURL, urlErr := url.Parse(r.URL)
	if err != nil || urlErr != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, &UnavailableError{Cause: "the forge's Git LFS URL is not an HTTP or HTTPS URL"}
	}
	credentials := base64.StdEncoding.EncodeToString([]byte(r.User + ":" + r.Token))
	for name, value := range action.Header {
		request.Header.Set(name, value)
		// A forge that echoes the token refers to itself, possibly by a public URL that differs from r.URL.
		if r.Token != "" && (strings.Contains(value, credentials) || strings.Contains(value, r.Token)) {
			request.URL.Scheme, request.URL.Host, request.Host = remoteURL.Scheme, remoteURL.Host, ""
		}
	}
	if r.Token != "" && hasSameOrigin(request.URL, remoteURL) && request.Header.Get("Authorization") == "" {
		request.Header.Set("Authorization", "Basic "+credentials)
	}
	response, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request)
	if requestErr, isURLError := errors.AsType[*url.Error](err); isURLError {
		err = requestErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("request a Git LFS object from %s: %w", request.URL.Host, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	response.Body.Close()
	cause := fmt.Sprintf("the Git LFS server %s responded with status %d", request.URL.Host, response.StatusCode)
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, errors.New(cause)
	}
	return nil, &UnavailableError{Cause: cause}
}

// checkRedirect removes all headers from a request to another origin. net/http keeps them for subdomains and other ports.
func checkRedirect(request *http.Request, previousRequests []*http.Request) error {
	if len(previousRequests) >= maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	if !hasSameOrigin(request.URL, previousRequests[0].URL) {
		clear(request.Header)
	}
	return nil
}

func hasSameOrigin(first, second *url.URL) bool {
	return first.Scheme == second.Scheme && first.Host == second.Host
}
