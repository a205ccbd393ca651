package execution

import (
	"strings"
	"sync"

	"terrace/internal/pullrequest"
	"terrace/runner"
)

// maxBufferedBytes limits the output that a redactingLog buffers.
const maxBufferedBytes = 8 << 20

// redactingLog forwards a run's output, which arrives in complete lines, and buffers or masks it if it may contain a
// secret.
type redactingLog struct {
	mu      sync.Mutex
	forward func(lines string)
	// mask is nil until the secrets are known.
	mask func(string) string
	// buffer is nil unless output is being buffered.
	buffer *strings.Builder
}

func (l *redactingLog) write(lines string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.buffer != nil:
		if l.buffer.Len() < maxBufferedBytes {
			l.buffer.WriteString(lines)
		}
	case l.mask != nil:
		l.forward(l.mask(lines))
	default:
		l.forward(lines)
	}
}

// startBuffering logs notice and buffers output until flush. Only the finished plan shows which variables are marked
// sensitive, and which old secrets are printed from the state.
func (l *redactingLog) startBuffering(notice string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.buffer == nil {
		l.forward(notice)
		l.buffer = &strings.Builder{}
	}
}

// flush masks secrets in the buffered output and in all later output. If redacted is true, it discards both instead.
func (l *redactingLog) flush(secrets []string, redacted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	buffer := l.buffer
	l.buffer, l.mask = nil, runner.NewMaskFunc(secrets)
	switch {
	case redacted:
		l.forward("The rest of this log is redacted: a sensitive value reaches a variable that may not be marked sensitive.\n")
		l.forward = func(string) {}
	case buffer != nil:
		l.forward(l.mask(buffer.String()))
		if buffer.Len() >= maxBufferedBytes {
			l.forward("[too much output: the rest is omitted]\n")
		}
	}
}

// redactOutput masks secrets in the free text of output. If redacted is true, it removes that text.
func redactOutput(output *pullrequest.RunOutput, secrets []string, redacted bool) {
	mask := runner.NewMaskFunc(secrets)
	maskMessage := mask
	if redacted {
		mask = func(string) string { return "" }
		maskMessage = func(string) string { return "The message is redacted, since it may quote a secret." }
	}

	output.Text = mask(output.Text)
	for i := range output.Hooks {
		output.Hooks[i].Output = mask(output.Hooks[i].Output)
	}
	for i := range output.FailedChecks {
		output.FailedChecks[i].Message = mask(output.FailedChecks[i].Message)
	}
	for _, messages := range [][]string{output.Policy.Denials, output.Policy.Warnings} {
		for i := range messages {
			messages[i] = maskMessage(messages[i])
		}
	}
	if output.Policy.Failure != "" {
		output.Policy.Failure = maskMessage(output.Policy.Failure)
	}
	if failure := output.Failure; failure != nil {
		output.Failure = &pullrequest.Failure{
			Summary: maskMessage(failure.Summary), File: failure.File, Line: failure.Line, Detail: mask(failure.Detail),
			StateLockID: mask(failure.StateLockID),
		}
	}
}
