package runner

import (
	"bytes"
	"strings"
	"sync"
)

const (
	maxLineBytes = 1 << 20
	// maxTextBytes limits the retained text of a plan or apply, and maxExcerptBytes that of other output.
	maxTextBytes    = 8 << 20
	maxExcerptBytes = 128 << 10
	// maxDataBytes limits output that is parsed and therefore cannot be truncated.
	maxDataBytes = 128 << 20
	// maxFilePrefixBytes limits reads of a file that a run may have written.
	maxFilePrefixBytes = 1 << 20
)

// lineWriter passes complete lines to emit in batches, so that a secret is never split between two writes. Close
// flushes an unterminated last line.
type lineWriter struct {
	masker  *masker
	emit    func(lines string)
	pending []byte
	// isDiscardingLine means that the current line exceeded maxLineBytes and its remainder is dropped.
	isDiscardingLine bool
}

func (w *lineWriter) Write(data []byte) (int, error) {
	size := len(data)
	if w.isDiscardingLine {
		var hasNewline bool
		_, data, hasNewline = bytes.Cut(data, []byte("\n"))
		w.isDiscardingLine = !hasNewline
	}
	if end := bytes.LastIndexByte(data, '\n') + 1; end > 0 {
		w.emit(string(w.pending) + string(data[:end]))
		w.pending, data = w.pending[:0], data[end:]
	}
	if w.pending = append(w.pending, data...); len(w.pending) > maxLineBytes {
		w.emit(w.masker.trimPartialSecret(string(w.pending)) + " [the rest of this line is truncated]\n")
		w.pending, w.isDiscardingLine = w.pending[:0], true
	}
	return size, nil
}

func (w *lineWriter) Close() error {
	if len(w.pending) > 0 {
		w.emit(string(w.pending) + "\n")
	}
	return nil
}

// excerptBuffer retains the head and the tail of a text that is added in complete lines.
type excerptBuffer struct {
	limit int

	mutex       sync.Mutex
	head, tail  []byte
	isTruncated bool
}

func (e *excerptBuffer) add(lines string) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	halfLimit := e.limit / 2
	if len(e.tail) == 0 && !e.isTruncated {
		byteCount := strings.LastIndexByte(lines[:min(len(lines), halfLimit-len(e.head))], '\n') + 1
		e.head, lines = append(e.head, lines[:byteCount]...), lines[byteCount:]
	}
	if e.tail = append(e.tail, lines...); len(e.tail) > e.limit {
		_, newTail, _ := bytes.Cut(e.tail[len(e.tail)-halfLimit:], []byte("\n"))
		e.tail, e.isTruncated = append(e.tail[:0], newTail...), true
	}
}

func (e *excerptBuffer) String() string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.isTruncated {
		return string(e.head) + "[too much output: the middle is truncated]\n" + string(e.tail)
	}
	return string(e.head) + string(e.tail)
}

// dataBuffer retains the first limit bytes of output, unmodified.
type dataBuffer struct {
	limit         int
	data          []byte
	hasOverflowed bool
}

func (b *dataBuffer) Write(data []byte) (int, error) {
	byteCount := min(len(data), b.limit-len(b.data))
	b.data = append(b.data, data[:byteCount]...)
	b.hasOverflowed = b.hasOverflowed || byteCount < len(data)
	return len(data), nil
}

// runLog is a run's log. It is safe for concurrent use.
type runLog struct {
	masker *masker
	mutex  sync.Mutex
	// write is nil if the log is discarded.
	write func(lines string)
	// tee, if set, receives a copy of the log.
	tee *excerptBuffer
}

// writeLines logs lines and returns them with secrets masked.
func (l *runLog) writeLines(lines string) string {
	lines = l.masker.maskSecrets(lines)
	if l.tee != nil {
		l.tee.add(l.masker.paths.Strip(lines))
	}
	if l.write != nil {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.write(l.masker.paths.Strip(lines))
	}
	return lines
}

// newWriter returns a writer that logs a process's output and passes it to onLines with secrets masked.
func (l *runLog) newWriter(onLines func(lines string)) *lineWriter {
	return &lineWriter{masker: l.masker, emit: func(lines string) { onLines(l.writeLines(lines)) }}
}

func discardLines(string) {}
