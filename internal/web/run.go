package web

import (
	"fmt"
	"strconv"

	"terrace/internal/command"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/internal/view"
)

type runRow struct {
	store.RunRow

	Repo service.Repo
}

// CSSClass returns the class of the run's badge.
func (r runRow) CSSClass() render.Severity {
	switch r.State {
	case store.Queued, store.Running:
		return render.SeverityInProgress
	case store.Succeeded:
		return render.SeveritySuccess
	case store.Cancelled:
		return render.SeverityWarning
	default:
		return render.SeverityError
	}
}

// actionForm is a confirmation form for an action on a pull request.
type actionForm struct {
	PullRequestID pullrequest.ID
	ReturnURL     string
}

type runBody struct {
	runRow

	// Log is the whole log or, for a polling request, the text after its cursor.
	Log    string
	Cancel *actionForm
}

func (s *server) serveRun(req *request) error {
	cursor, _ := strconv.ParseInt(req.FormValue("after"), 10, 64)
	log, err := s.Service.ReadRunLog(req.Context(), req.viewer.getActor(), rollout.RunID(req.parseID()), store.LogCursor(cursor))
	if err != nil {
		return err
	}
	run := log.Run
	body := runBody{RunRow: run, Repo: log.Repo, Log: render.SanitizeText(string(log.Text))}
	p := page{View: "run", Tab: selectTab(run.Number), Title: fmt.Sprintf("%s of %s", run.Kind, run.Unit), Body: &body}
	p.FreezeReason = log.FreezeReason
	if run.IsActive() {
		p.Polling = pollConfig{URL: fmt.Sprintf("%s?after=%d", view.FormatRunPagePath(run.ID), log.End), Interval: logPollInterval}
		if log.Repo.Writable && !run.Cancelled && run.Number != pullrequest.DriftNumber {
			body.Cancel = &actionForm{PullRequestID: run.PullRequestID, ReturnURL: view.FormatRunPagePath(run.ID)}
		}
	}
	return s.renderPage(req, p)
}

func selectTab(number int) string {
	if number == pullrequest.DriftNumber {
		return "drift"
	}
	return "pull_requests"
}

// newCommandHandler returns a handler that executes verb on the pull request in the URL.
func (s *server) newCommandHandler(verb command.Verb) handler {
	return func(req *request) error {
		err := s.Service.ExecuteCommand(req.Context(), req.viewer.getActor(), pullrequest.ID(req.parseID()), command.Command{Verb: verb})
		if err != nil {
			return err
		}
		return s.redirect(req, req.PostFormValue("next"))
	}
}
