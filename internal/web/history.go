package web

import (
	"net/url"
	"strconv"
	"strings"

	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/service"
	"terrace/internal/store"
)

const pageSize = 50

// historyPage is one page of the audit log or of runs.
type historyPage[T any] struct {
	// Path is the page's URL path.
	Path  string
	Repos []service.Repo
	// Repo and Unit are the search filters.
	Repo int64
	Unit string
	Rows []T
	// NextPageURL is empty on the last page.
	NextPageURL string
}

// BuildURL returns path with the current search filters.
func (h *historyPage[T]) BuildURL(path string) string { return path + "?" + h.buildQuery().Encode() }

func (h *historyPage[T]) buildQuery() url.Values {
	query := url.Values{"unit": {h.Unit}}
	if h.Repo != 0 {
		query.Set("repo", strconv.FormatInt(h.Repo, 10))
	}
	return query
}

// parseSearch reads the search form, and narrows scope to its repository. The query requests one row more than pageSize,
// to detect a next page.
func (h *historyPage[T]) parseSearch(req *request, scope *service.Scope) (*service.Scope, store.SearchQuery) {
	h.Path, h.Repos = req.URL.Path, scope.Repos
	h.Unit = strings.TrimPrefix(strings.TrimSpace(req.FormValue("unit")), "./")
	if h.Repo, _ = strconv.ParseInt(req.FormValue("repo"), 10, 64); h.Repo != 0 {
		scope = scope.Narrow(h.Repo)
	}
	beforeID, _ := strconv.ParseInt(req.FormValue("before"), 10, 64)
	return scope, store.SearchQuery{Unit: h.Unit, BeforeID: beforeID, Limit: pageSize + 1}
}

func (h *historyPage[T]) paginate(getID func(T) int64) {
	if len(h.Rows) > pageSize {
		h.Rows = h.Rows[:pageSize]
		h.NextPageURL = h.BuildURL(h.Path) + "&before=" + strconv.FormatInt(getID(h.Rows[pageSize-1]), 10)
	}
}

type auditRow struct {
	store.AuditRow

	Repo service.Repo
}

// CSSClass returns the class of the row's badge.
func (r auditRow) CSSClass() render.Severity {
	switch r.Action {
	case pullrequest.AuditApplied:
		return render.SeveritySuccess
	case pullrequest.AuditApplyStarted:
		return render.SeverityInProgress
	case pullrequest.AuditApplyFailed, pullrequest.AuditInterrupted, pullrequest.AuditEmergency:
		return render.SeverityError
	case pullrequest.AuditWaived, pullrequest.AuditSkipped, pullrequest.AuditFrozen:
		return render.SeverityWarning
	default:
		return render.SeverityNeutral
	}
}

func (s *server) serveHistory(req *request) error {
	scope, err := s.Service.GetScope(req.Context(), req.viewer.getActor())
	if err != nil {
		return err
	}
	body := &historyPage[auditRow]{}
	searchScope, search := body.parseSearch(req, scope)
	rows, err := s.Service.SearchAudit(req.Context(), searchScope, search)
	if err != nil {
		return err
	}
	for _, row := range rows {
		body.Rows = append(body.Rows, auditRow{AuditRow: row, Repo: scope.GetRepo(row.Repo)})
	}
	body.paginate(func(row auditRow) int64 { return row.ID })
	return s.renderList(req, scope, page{View: "history", Title: "History", Body: body})
}

func (s *server) serveRuns(req *request) error {
	scope, err := s.Service.GetScope(req.Context(), req.viewer.getActor())
	if err != nil {
		return err
	}
	body := &historyPage[runRow]{}
	searchScope, search := body.parseSearch(req, scope)
	rows, err := s.Service.SearchRuns(req.Context(), searchScope, search)
	if err != nil {
		return err
	}
	for _, row := range rows {
		body.Rows = append(body.Rows, runRow{RunRow: row, Repo: scope.GetRepo(row.Repo)})
	}
	body.paginate(func(row runRow) int64 { return int64(row.ID) })
	return s.renderList(req, scope, page{View: "runs", Tab: "history", Title: "Runs", Body: body})
}
