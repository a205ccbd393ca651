package fakeforge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Object is a JSON object in a response or a webhook payload.
type Object = map[string]any

// Request is an API request.
type Request struct {
	*http.Request

	RawBody []byte
	// ResponseHeader contains the headers to send with the response.
	ResponseHeader http.Header
}

// Response is an API response. Body is encoded as JSON.
type Response struct {
	Status int
	Body   any
}

// NewErrorResponse returns a response in the error format of GitHub and GitLab.
func NewErrorResponse(status int, message string) Response {
	return Response{status, Object{"message": message}}
}

// PathInt returns the path parameter name as an integer, or 0.
func (c Request) PathInt(name string) int {
	number, _ := strconv.Atoi(c.PathValue(name))
	return number
}

// BodyField returns the top-level body field name as text, or "" if it is absent.
func (c Request) BodyField(name string) string {
	var fields map[string]json.RawMessage
	var text string
	if json.Unmarshal(c.RawBody, &fields) != nil || json.Unmarshal(fields[name], &text) == nil {
		return text
	}
	return string(fields[name])
}

// Paginate renders the page of items that req selects, and returns the next page number, or 0.
func Paginate[T any](req Request, items []T, defaultSize, maxSize int, render func(T) Object) ([]any, int) {
	size, _ := strconv.Atoi(req.URL.Query().Get("per_page"))
	page, _ := strconv.Atoi(req.URL.Query().Get("page"))
	size, page = min(cmp.Or(size, defaultSize), maxSize), max(page, 1)
	pageItems := []any{}
	for _, item := range items[min(len(items), (page-1)*size):min(len(items), page*size)] {
		pageItems = append(pageItems, render(item))
	}
	if page*size >= len(items) {
		return pageItems, 0
	}
	return pageItems, page + 1
}

// ConsumeRateLimit counts a request against the rate limit name. It returns the remaining quota, which is negative if
// the request exceeds limit, and the time at which the oldest request leaves window.
func (c *Core) ConsumeRateLimit(name string, limit int, window time.Duration) (int, time.Time) {
	now := c.Now()
	timestamps := slices.DeleteFunc(c.rateLimitWindows[name], func(timestamp time.Time) bool { return now.Sub(timestamp) >= window })
	remaining := limit - len(timestamps) - 1
	if remaining >= 0 {
		timestamps = append(timestamps, now)
	}
	c.rateLimitWindows[name] = timestamps
	return remaining, timestamps[0].Add(window)
}

// FormatRetryAfter returns the Retry-After value for a wait until deadline.
func (c *Core) FormatRetryAfter(deadline time.Time) string {
	return strconv.Itoa(int(deadline.Sub(c.Now()).Seconds()) + 1)
}

// Fault describes a failure to inject into matching requests.
type Fault struct {
	// Match is a regular expression on "METHOD /path".
	Match string
	// Times is the number of requests to fail; 0 means 1.
	Times int
	// AfterEffect processes the request before failing it.
	AfterEffect bool
	// Status is sent with Header and Message. If it is zero, the connection is aborted.
	Status  int
	Header  http.Header
	Message string
	// Hang sends no response until the client disconnects.
	Hang bool
}

// InjectFault adds fault, and returns a function that removes it early. Both acquire the lock.
func (c *Core) InjectFault(fault Fault) (remove func()) {
	fault.Times = cmp.Or(fault.Times, 1)
	c.WithLock(func() { c.faults = append(c.faults, &fault) })
	return func() { c.WithLock(func() { fault.Times = 0 }) }
}

// CountCalls returns the number of requests whose "METHOD /path" matches the regular expression match. It acquires the
// lock.
func (c *Core) CountCalls(match string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	pattern := regexp.MustCompile(match)
	return len(slices.DeleteFunc(slices.Clone(c.calls), func(entry string) bool { return !pattern.MatchString(entry) }))
}

// CountWrites returns the number of requests that create or change repository content. It acquires the lock.
func (c *Core) CountWrites() int {
	return c.CountCalls(`^(POST|PUT|PATCH) .*/(repos|repositories|projects)/`)
}

// Handle registers handler for a ServeMux pattern. The handler runs under the lock, subject to injected faults.
func (c *Core) Handle(pattern string, handler func(Request) Response) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, httpReq *http.Request) {
		raw, err := io.ReadAll(httpReq.Body)
		if err != nil {
			return
		}
		httpReq.Body = io.NopCloser(bytes.NewReader(raw))
		response, fault := c.dispatch(Request{Request: httpReq, RawBody: raw, ResponseHeader: w.Header()}, handler)
		if fault != nil {
			if fault.Hang {
				select {
				case <-httpReq.Context().Done():
				case <-c.shutdownCtx.Done():
				}
			}
			if fault.Status == 0 {
				panic(http.ErrAbortHandler)
			}
			maps.Copy(w.Header(), fault.Header)
			response = NewErrorResponse(fault.Status, fault.Message)
		}
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.WriteHeader(response.Status)
		_, _ = w.Write(MustMarshalJSON(response.Body))
	})
}

func (c *Core) dispatch(req Request, handler func(Request) Response) (Response, *Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := req.Method + " " + req.URL.Path
	c.calls = append(c.calls, name)
	req.ResponseHeader.Set("Date", c.Now().Format(http.TimeFormat))
	fault := Find(c.faults, func(f *Fault) bool { return f.Times > 0 && regexp.MustCompile(f.Match).MatchString(name) })
	if fault != nil {
		fault.Times--
		if !fault.AfterEffect {
			return Response{}, fault
		}
	}
	return handler(req), fault
}

// HandleUnimplemented handles the API routes that the fake does not implement.
func (c *Core) HandleUnimplemented(req Request) Response {
	c.RecordErrorf("the fake forge does not implement %s %s", req.Method, req.URL.Path)
	return NewErrorResponse(http.StatusNotFound, "Not Found")
}

// BearerToken returns the token in the Authorization header, or "".
func (c Request) BearerToken() string {
	_, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	return token
}

// MustMarshalJSON encodes value as JSON, and panics on error.
func MustMarshalJSON(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", value, err))
	}
	return encoded
}
