package execution

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRedactingLog_MasksOrDropsBufferedOutput(t *testing.T) {
	t.Parallel()
	for _, redacted := range []bool{false, true} {
		var out strings.Builder
		log := &redactingLog{forward: func(lines string) { out.WriteString(lines) }}
		log.write("before\n")
		log.startBuffering("")
		log.write("buffered: second line\n")
		assert.NotContains(t, out.String(), "buffered:")
		log.flush([]string{"first line\nsecond line"}, redacted)
		log.write("after: first line\n")

		assert.Contains(t, out.String(), "before\n")
		assert.NotContains(t, out.String(), "line")
		assert.Equal(t, !redacted, strings.HasSuffix(out.String(), "buffered: ***\nafter: ***\n"))
	}
}
