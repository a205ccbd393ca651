package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"terrace/internal/rollout"
	"terrace/internal/view"
)

// progressLine displays one updating status line on a terminal. It writes nothing to other files.
type progressLine struct {
	out *os.File
	// width is 0 if out is not a terminal.
	width int
}

func newProgress(out *os.File) progressLine {
	if !term.IsTerminal(int(out.Fd())) {
		return progressLine{}
	}
	const defaultWidth = 80
	width, _, _ := term.GetSize(int(out.Fd()))
	if width == 0 {
		width = defaultWidth
	}
	return progressLine{out: out, width: width}
}

func (p progressLine) update(rolloutView view.Rollout) {
	doneCount := 0
	var planningIDs []string
	for _, u := range rolloutView.Units {
		switch u.State {
		case rollout.Planning:
			planningIDs = append(planningIDs, escapeNonPrintable(string(u.ID)))
		case rollout.Queued:
		default:
			doneCount++
		}
	}
	if p.width > 0 {
		p.clear()
		line := fmt.Sprintf("[%d/%d] planning %s", doneCount, len(rolloutView.Units), strings.Join(planningIDs, ", "))
		fmt.Fprintf(p.out, "%.*s", p.width-1, line)
	}
}

func (p progressLine) clear() {
	if p.width > 0 {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
