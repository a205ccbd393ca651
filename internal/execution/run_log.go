package execution

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"terrace/internal/rollout"
)

const (
	// A long log retains its first and last bytes, which usually contain the cause of a failure.
	logHeadBytes     = 4 << 20
	logTailBytes     = 256 << 10
	logFlushInterval = 500 * time.Millisecond
)

// runLog stores a run's output incrementally, so that any replica can stream it. write never blocks on the database.
type runLog struct {
	stop func()

	mu            sync.Mutex
	pending       []byte
	tail          []byte
	bytesReceived int64
}

func (d *Dispatcher) newRunLog(ctx context.Context, id rollout.RunID) *runLog {
	log := &runLog{}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	log.stop = func() {
		close(stopping)
		<-stopped
	}
	flush := func() {
		text := log.takePending()
		if len(text) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.LogWriteTimeout)
		defer cancel()
		if err := d.Store.Logs.Append(ctx, id, text); err != nil {
			log.restorePending(text)
		}
	}
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(logFlushInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				flush()
			case <-stopping:
				flush()
				return
			}
		}
	}()
	return log
}

func (l *runLog) write(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	headLength := min(max(logHeadBytes-l.bytesReceived, 0), int64(len(text)))
	l.pending, l.tail = append(l.pending, text[:headLength]...), append(l.tail, text[headLength:]...)
	if len(l.tail) > 2*logTailBytes {
		l.tail = l.tail[:copy(l.tail, l.tail[len(l.tail)-logTailBytes:])]
	}
	l.bytesReceived += int64(len(text))
}

// close flushes the remaining output.
func (l *runLog) close() {
	l.mu.Lock()
	if droppedBytes := l.bytesReceived - logHeadBytes - int64(len(l.tail)); droppedBytes > 0 {
		_, completeLines, _ := bytes.Cut(l.tail, []byte("\n"))
		l.pending = fmt.Appendf(l.pending, "\n[%d bytes of this log were omitted]\n", droppedBytes+int64(len(l.tail)-len(completeLines)))
		l.tail = completeLines
	}
	l.pending = append(l.pending, l.tail...)
	l.mu.Unlock()
	l.stop()
}

func (l *runLog) takePending() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := l.pending
	l.pending = nil
	return text
}

func (l *runLog) restorePending(text []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(text, l.pending...)
}
