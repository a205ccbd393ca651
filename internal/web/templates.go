package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/vcs"
)

//go:embed templates static
var files embed.FS

// templateSet holds the page templates, each combined with the layout, and serves their static assets.
type templateSet struct {
	pages map[string]*template.Template
}

// page is the data of the layout template.
type page struct {
	// View is the name of the template that renders Body.
	View, Title string
	// Status is the HTTP status, or 0 for 200.
	Status int
	// Tab is the active navigation tab.
	Tab          string
	FreezeReason string
	// Partial is as in service.Scope.
	Partial bool
	Polling pollConfig
	Body    any

	Viewer *session
}

// pollConfig is the URL that the page's script polls, and the interval. The zero value disables polling.
type pollConfig struct {
	URL      string
	Interval time.Duration
}

// Polling intervals.
const (
	logPollInterval    = time.Second
	activePollInterval = 2 * time.Second
	idlePollInterval   = 10 * time.Second
)

type link struct{ Label, URL string }

func parseTemplates(basePath string) (*templateSet, error) {
	layout, err := template.New("layout.html").Funcs(newFuncMap(basePath)).ParseFS(files, "templates/layout.html", "templates/partials.html")
	if err != nil {
		return nil, fmt.Errorf("parse the layout template: %w", err)
	}
	set := &templateSet{pages: map[string]*template.Template{}}
	for _, name := range []string{"signin", "error", "pull_requests", "locks", "drift", "history", "runs", "run", "rollout", "plans", "unit"} {
		if set.pages[name], err = template.Must(layout.Clone()).ParseFS(files, "templates/"+name+".html"); err != nil {
			return nil, fmt.Errorf("parse template %s: %w", name, err)
		}
	}
	return set, nil
}

func newFuncMap(basePath string) template.FuncMap {
	versions := map[string]string{}
	assets, _ := fs.ReadDir(files, "static")
	for _, asset := range assets {
		content, _ := files.ReadFile("static/" + asset.Name())
		versions[asset.Name()] = fmt.Sprintf("%.6x", sha256.Sum256(content))
	}
	return template.FuncMap{
		"buildURL":       func(page string) string { return basePath + page },
		"assetURL":       func(name string) string { return basePath + "/static/" + name + "?v=" + versions[name] },
		"pullRequestURL": func(id pullrequest.ID) string { return basePath + view.FormatPagePath(id) },
		"unitURL": func(id pullrequest.ID, unitID unit.ID) string {
			return basePath + view.FormatUnitPagePath(id, unitID)
		},
		"runURL":         func(id rollout.RunID) string { return basePath + view.FormatRunPagePath(id) },
		"renderText":     renderTextHTML,
		"renderSentence": func(sentence string) template.HTML { return renderTextHTML(render.ParseSentence(sentence)) },
		"renderPlan":     renderPlanHTML,
		"shortenCommit":  gitid.Commit.Short,
		"sanitizeText":   render.SanitizeText,
		"formatAge":      func(timestamp time.Time) string { return formatAge(time.Since(timestamp)) },
		"formatDuration": formatDuration,
		"formatCount":    formatCount,
		"getForgeName":   vcs.Kind.DisplayName,
	}
}

func renderTextHTML(text render.Text) template.HTML {
	return template.HTML(text.HTML()) //nolint:gosec // Text.HTML escapes its content.
}

func formatCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func formatDuration(duration time.Duration) string {
	if duration < 10*time.Second {
		return fmt.Sprintf("%.1fs", duration.Seconds())
	}
	return duration.Round(time.Second).String()
}

func formatAge(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return formatCount(int(age/time.Minute), "minute") + " ago"
	case age < 2*day:
		return formatCount(int(age/time.Hour), "hour") + " ago"
	default:
		return formatCount(int(age/day), "day") + " ago"
	}
}

// serveAsset serves a static file as immutable, since its URL includes a content hash.
func (*templateSet) serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "static/"+chi.URLParam(r, "name"))
}

func (s *server) renderPage(req *request, p page) error {
	p.Viewer = req.viewer
	var out bytes.Buffer
	if err := s.templates.pages[p.View].Execute(&out, p); err != nil {
		return fmt.Errorf("render %s: %w", p.View, err)
	}
	req.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	req.w.WriteHeader(cmp.Or(p.Status, http.StatusOK))
	_, _ = out.WriteTo(req.w) // This fails only if the client has disconnected.
	return nil
}
