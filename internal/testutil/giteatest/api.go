package giteatest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"terrace/internal/testutil/forgetest"
)

// Admin administers the server and owns forgetest.Org.
const Admin forgetest.User = "root"

// Object is a JSON request body.
type Object map[string]any

// statusError is a non-2xx response.
type statusError struct {
	status        int
	request, body string
}

func (e *statusError) Error() string { return fmt.Sprintf("%s: %d %s", e.request, e.status, e.body) }

// CallAPI sends an API request as user, and decodes the response into result unless result is nil.
func (s *Server) CallAPI(ctx context.Context, user forgetest.User, method, path string, body Object, result any) error {
	requestBody, err := json.Marshal(body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, method, s.url+"/api/v1"+path, bytes.NewReader(requestBody))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.SetBasicAuth(string(user), forgetest.Password)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	responseBody, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode >= http.StatusMultipleChoices:
		return &statusError{status: resp.StatusCode, request: method + " " + path, body: string(responseBody)}
	case result == nil:
		return nil
	default:
		return json.Unmarshal(responseBody, result)
	}
}

// createResponse contains the identifiers of a created object.
type createResponse struct {
	ID     int64 `json:"id"`
	Number int   `json:"number"`
}

type userResponse struct {
	Login forgetest.User `json:"login"`
}
