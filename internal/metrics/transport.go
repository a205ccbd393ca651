package metrics

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"terrace/vcs"
)

// InstrumentTransport wraps next, the transport of a forge client, and records its requests and the remaining rate
// limit.
func (m *Metrics) InstrumentTransport(forge vcs.Kind, next http.RoundTripper) http.RoundTripper {
	name := string(forge)
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		start := time.Now()
		response, err := next.RoundTrip(request)
		if err != nil {
			// A cancelled request does not indicate a forge failure. A timeout does.
			if !errors.Is(request.Context().Err(), context.Canceled) {
				m.forgeRequests.WithLabelValues(name, "unreachable").Inc()
			}
			return nil, err
		}
		m.forgeDuration.WithLabelValues(name).Observe(time.Since(start).Seconds())
		m.forgeRequests.WithLabelValues(name, classifyResponse(response)).Inc()
		// GitHub has a separate limit per resource, and nearly all of Terrace's requests count against "core".
		if cmp.Or(response.Header.Get("X-RateLimit-Resource"), "core") == "core" {
			if remaining, err := strconv.Atoi(getRemainingRequests(response)); err == nil {
				m.rateLimit.WithLabelValues(name).Set(float64(remaining))
			}
		}
		return response, nil
	})
}

func getRemainingRequests(response *http.Response) string {
	return cmp.Or(response.Header.Get("X-RateLimit-Remaining"), response.Header.Get("RateLimit-Remaining"))
}

func classifyResponse(response *http.Response) string {
	isRateLimited := getRemainingRequests(response) == "0" || response.Header.Get("Retry-After") != ""
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusForbidden && isRateLimited:
		return "rate_limited"
	case status == http.StatusUnauthorized:
		return "unauthorized"
	case status >= http.StatusInternalServerError:
		return "server_error"
	case status >= http.StatusBadRequest:
		return "client_error"
	default:
		return "ok"
	}
}
