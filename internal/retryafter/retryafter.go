// Package retryafter parses the retry delay of an HTTP response.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// Parse returns the delay in the Retry-After header, given as seconds or as a date. A past date yields a negative
// delay.
func Parse(header http.Header) (delay time.Duration, ok bool) {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if deadline, err := http.ParseTime(value); err == nil {
		return ComputeDelay(header, deadline), true
	}
	return 0, false
}

// ComputeDelay returns the time until deadline on the server's clock, measured from the Date header if there is one.
func ComputeDelay(header http.Header, deadline time.Time) time.Duration {
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return deadline.Sub(now)
	}
	return time.Until(deadline)
}
