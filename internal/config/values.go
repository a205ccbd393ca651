package config

import (
	"fmt"
	"io"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// UnmarshalText parses a positive duration.
func (d *Duration) UnmarshalText(text []byte) error {
	value := strings.ToLower(strings.TrimSpace(string(text)))
	if number, ok := strings.CutSuffix(value, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 32); err == nil {
			value = fmt.Sprint(24*days, "h")
		}
	}
	duration, err := time.ParseDuration(value)
	if err != nil || duration <= 0 {
		return fmt.Errorf("%q is not a positive duration, such as 45s, 30m, 2h or 90d", text)
	}
	d.Duration = duration
	return nil
}

// Bytes is a size in bytes.
type Bytes int64

// UnmarshalText parses a size with a unit. It rejects sizes below 1 MB, which indicate a missing unit.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(strings.TrimSpace(string(text)))
	if err != nil || size < humanize.MByte || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size of 1MB or more, such as 500MiB or 10GiB", text)
	}
	*b = Bytes(size)
	return nil
}

// Sandbox controls whether runs are sandboxed. The zero value enables the sandbox.
type Sandbox struct{ disabled bool }

// Enabled reports whether runs are sandboxed.
func (s Sandbox) Enabled() bool { return !s.disabled }

// UnmarshalText parses "on" or "off", and also "true" and "false", to which YAML converts them.
func (s *Sandbox) UnmarshalText(text []byte) error {
	switch strings.ToLower(strings.TrimSpace(string(text))) {
	case "on", "true":
		s.disabled = false
	case "off", "false":
		s.disabled = true
	default:
		return fmt.Errorf("%q is neither on nor off", text)
	}
	return nil
}

// NewLogger returns a logger that writes to w with the configured level and format.
func (s *Server) NewLogger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
