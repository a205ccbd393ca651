package render

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
)

// minBodyBytes is the smallest size to which a plan or table is truncated before it is dropped.
const minBodyBytes = 1500

const truncationMarker = "*Truncated.*\n\n"

// part is a Markdown fragment whose body can be truncated without breaking the enclosing markup.
type part struct {
	prefix, body, suffix string
	// canSplitLines allows the body to be truncated within a line.
	canSplitLines bool
	// fallback, if set, replaces the part before any body in its section is truncated.
	fallback string
}

func (p part) measure(bodyLimit int) int {
	return len(p.prefix) + min(len(p.body), bodyLimit+len(truncationMarker)) + len(p.suffix)
}

func (p part) render(bodyLimit int) string {
	if len(p.body) <= bodyLimit+len(truncationMarker) {
		return p.prefix + p.body + p.suffix
	}
	body := takePrefix(p.body, bodyLimit)
	if end := strings.LastIndexByte(body, '\n'); end > bodyLimit/2 || !p.canSplitLines {
		body = body[:max(end, 0)]
	}
	return p.prefix + body + p.suffix + truncationMarker
}

// item is a sequence of parts that is rendered or dropped together.
type item []part

func newFixedItem(markdown string) item { return item{{prefix: markdown}} }

// section is a sequence of items that is truncated from its end.
type section struct {
	// itemName is the noun for an item in the truncation notice.
	itemName       string
	header, footer string
	items          []item

	droppedCount int
	bodyLimit    int
}

func (s *section) measureItem(block item) int {
	size := 0
	for _, p := range block {
		size += p.measure(s.bodyLimit)
	}
	return size
}

func (s *section) renderFrame() (header, footer string) {
	if len(s.items) > 0 {
		header, footer = s.header, s.footer
	}
	if s.droppedCount > 0 && s.itemName != "" {
		footer += fmt.Sprintf("*%s omitted.*\n\n", formatCount(s.droppedCount, s.itemName))
	}
	return header, footer
}

func (s *section) measureFrame() int {
	header, footer := s.renderFrame()
	return len(header) + len(footer)
}

func (s *section) measure() int {
	size := s.measureFrame()
	for _, block := range s.items {
		size += s.measureItem(block)
	}
	return size
}

// shrink reduces the section to maxBytes, first by replacing parts with their fallbacks, then by truncating the longest
// bodies to a common limit, then by dropping items.
func (s *section) shrink(maxBytes int) {
	s.applyFallbacks(s.measure() - maxBytes)
	extraBytes := sort.Search(max(maxBytes-minBodyBytes, 0), func(extra int) bool {
		s.bodyLimit = minBodyBytes + extra + 1
		return s.measure() > maxBytes
	})
	s.bodyLimit = minBodyBytes + extraBytes

	itemsSize := s.measure() - s.measureFrame()
	for len(s.items) > 0 && itemsSize+s.measureFrame() > maxBytes {
		last := len(s.items) - 1
		itemsSize -= s.measureItem(s.items[last])
		s.items, s.droppedCount = s.items[:last], s.droppedCount+1
	}
}

// applyFallbacks replaces parts with their fallbacks, starting at the last item, until it has saved excessBytes. It
// skips small items, which are never truncated.
func (s *section) applyFallbacks(excessBytes int) {
	for _, block := range slices.Backward(s.items) {
		for i, p := range block {
			if p.fallback != "" && excessBytes > 0 && s.measureItem(block) > minBodyBytes {
				excessBytes -= p.measure(s.bodyLimit) - len(p.fallback)
				block[i] = part{prefix: p.fallback}
			}
		}
	}
}

// document is Markdown that can be truncated to a size limit.
type document struct {
	marker, headline string
	// fullViewLink says where to read the truncated content.
	fullViewLink Text
	sections     []*section
	// truncationOrder lists the sections in the order in which they are truncated.
	truncationOrder []*section
}

// render returns at most limit bytes. A limit of 0 means no limit.
func (d *document) render(limit int) string {
	header := d.marker + d.headline
	size := len(header)
	for _, s := range d.sections {
		s.bodyLimit = math.MaxInt32
		size += s.measure()
	}

	notice := ""
	if limit > 0 && size > limit {
		notice = joinTexts(" ", formatText("✂️ %s", formatBold("Truncated to fit the size limit.")), d.fullViewLink).Markdown() + "\n"
		size += len(notice)
		for _, s := range d.truncationOrder {
			if size > limit {
				otherSize := size - s.measure()
				s.shrink(limit - otherSize)
				size = otherSize + s.measure()
			}
		}
		if size > limit {
			return d.renderStub(notice, limit)
		}
	}

	var b strings.Builder
	b.Grow(size)
	b.WriteString(header)
	for _, s := range d.sections {
		s.write(&b)
	}
	return strings.TrimRight(b.String()+notice, "\n")
}

// renderStub is the fallback for a limit far below that of any forge.
func (d *document) renderStub(notice string, limit int) string {
	for _, stub := range []string{d.marker + d.headline + notice, d.marker + notice} {
		if len(stub) <= limit {
			return stub
		}
	}
	return takePrefix(d.marker, limit)
}

func (s *section) write(b *strings.Builder) {
	header, footer := s.renderFrame()
	b.WriteString(header)
	for _, block := range s.items {
		for _, p := range block {
			b.WriteString(p.render(s.bodyLimit))
		}
	}
	b.WriteString(footer)
}
