// Package browsertest drives a real Chromium that can reach only loopback addresses.
package browsertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
)

var screenshotDir = flag.String("screenshots", "", "directory for screenshots of the web UI")

// timeout only turns a hang into a test failure.
const timeout = 2 * time.Minute

// Viewport sizes, in pixels.
const (
	desktopWidth   = 1280
	phoneWidth     = 390
	viewportHeight = 800
)

// Browser is a Chromium process.
type Browser struct {
	tb  testing.TB
	ctx context.Context
}

// Start starts a browser that is stopped when the test ends.
func Start(tb testing.TB) *Browser {
	tb.Helper()
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testtools.FindProgram(tb, "chromium")), chromedp.StartTimeout(timeout), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	})...)
	tb.Cleanup(stopAllocator)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	tb.Cleanup(closeBrowser)
	require.NoError(tb, chromedp.Do(ctx))
	return &Browser{tb: tb, ctx: ctx}
}

// Tab is a browser window with its own cookies.
type Tab struct {
	tb  testing.TB
	ctx context.Context

	mu            sync.Mutex
	consoleErrors []chromedp.ConsoleMessage
}

// NewTab opens a window with a desktop viewport.
func (b *Browser) NewTab() *Tab {
	b.tb.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext(), chromedp.WithNewWindow(true))
	b.tb.Cleanup(closeTab)
	require.NoError(b.tb, chromedp.Do(ctx, chromedp.EmulateViewport(desktopWidth, viewportHeight)))
	t := &Tab{tb: b.tb, ctx: ctx}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleException || message.Type == "error") {
				t.mu.Lock()
				t.consoleErrors = append(t.consoleErrors, message)
				t.mu.Unlock()
			}
		}
	}()
	return t
}

// ConsoleErrors returns the console errors logged for pages under baseURL, including Content Security Policy
// violations.
func (t *Tab) ConsoleErrors(baseURL string) (texts []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, message := range t.consoleErrors {
		if message.URL == "" || strings.HasPrefix(message.URL, baseURL+"/") {
			texts = append(texts, message.Text)
		}
	}
	return texts
}

func runAction[T any](t *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func mustRunAction[T any](t *Tab, action chromedp.Action[T]) T {
	t.tb.Helper()
	result, err := runAction(t, action)
	require.NoError(t.tb, err)
	return result
}

// Eval evaluates script and returns its result, awaiting it if it is a promise.
func Eval[T any](t *Tab, script string) T {
	t.tb.Helper()
	return mustRunAction(t, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Navigate loads pageURL and returns the HTTP status after redirects.
func (t *Tab) Navigate(pageURL string) int {
	t.tb.Helper()
	return int(mustRunAction(t, chromedp.NavigateResponse(pageURL)).Status)
}

// URL returns the current URL of the tab.
func (t *Tab) URL() string {
	t.tb.Helper()
	return Eval[string](t, "location.href")
}

// WaitUntil polls script until it evaluates to true, across page loads.
func (t *Tab) WaitUntil(script string) {
	t.tb.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(100 * time.Millisecond) {
		satisfied, err := runAction(t, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+script+")"))
		if satisfied {
			return
		}
		if time.Now().After(deadline) {
			t.tb.Fatalf("timed out waiting for %s (%v) at %s:\n%s", script, err, t.URL(), t.GetText("body"))
		}
	}
}

func buildQuerySelector(selector string) string {
	return "document.querySelector(" + strconv.Quote(selector) + ")"
}

// WaitForText waits until the first element that matches selector contains text.
func (t *Tab) WaitForText(selector, text string) {
	t.tb.Helper()
	t.WaitUntil(fmt.Sprintf("%s?.innerText.includes(%q)", buildQuerySelector(selector), text))
}

// GetText returns the rendered text of the first element that matches selector.
func (t *Tab) GetText(selector string) string {
	t.tb.Helper()
	return Eval[string](t, buildQuerySelector(selector)+`?.innerText ?? ""`)
}

// CountVisible returns the number of visible elements that match selector.
func (t *Tab) CountVisible(selector string) int {
	t.tb.Helper()
	return Eval[int](t, fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).length", selector))
}

// Click sends a mouse click to the first element that matches selector.
func (t *Tab) Click(selector string) {
	t.tb.Helper()
	t.WaitUntil(buildQuerySelector(selector) + "?.checkVisibility()")
	center := Eval[[2]float64](t, `(e => {
		e.scrollIntoView({block: "center", inline: "center"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+buildQuerySelector(selector)+")")
	mustRunAction(t, chromedp.MouseClickXY(center[0], center[1]))
}

// ClickAndWaitForLoad clicks the element that matches selector and waits for the next page to load.
func (t *Tab) ClickAndWaitForLoad(selector string) {
	t.tb.Helper()
	t.MarkPage()
	t.Click(selector)
	t.WaitUntil("!window.marked")
}

// MarkPage sets window.marked, which stays true until another page is loaded.
func (t *Tab) MarkPage() {
	t.tb.Helper()
	Eval[bool](t, "window.marked = true")
}

// PressKeys sends a key press for each rune in keys.
func (t *Tab) PressKeys(keys string) {
	t.tb.Helper()
	for _, key := range keys {
		// A separate char event would insert the character even if the page called preventDefault.
		events := kb.Encode(key)
		keyDown, keyUp := events[0], events[len(events)-1]
		keyDown.Text = events[len(events)-2].Text
		for _, event := range []*input.DispatchKeyEventParams{keyDown, keyUp} {
			_, err := chromedp.Call(t.ctx, input.DispatchKeyEvent, *event)
			require.NoError(t.tb, err)
		}
	}
}

// FillField types text into the field that matches selector.
func (t *Tab) FillField(selector, text string) {
	t.tb.Helper()
	t.Click(selector)
	t.PressKeys(text)
}

// CheckLayout asserts that the page fits a phone viewport and supports dark mode. With -screenshots it saves the light,
// dark and phone variants.
func (t *Tab) CheckLayout(name string) {
	t.tb.Helper()
	const backgroundScript = "getComputedStyle(document.body).backgroundColor"
	t.SaveScreenshot(name)
	lightBackground := Eval[string](t, backgroundScript)
	t.setColorScheme("dark")
	assert.NotEqual(t.tb, lightBackground, Eval[string](t, backgroundScript), "background color of %s in dark mode", name)
	t.SaveScreenshot(name + "-dark")
	t.setColorScheme("light")
	mustRunAction(t, chromedp.EmulateViewport(phoneWidth, viewportHeight))
	assert.LessOrEqual(t.tb, Eval[int](t, "document.documentElement.scrollWidth"), phoneWidth, "width of %s in a phone viewport", name)
	t.SaveScreenshot(name + "-phone")
	mustRunAction(t, chromedp.EmulateViewport(desktopWidth, viewportHeight))
}

func (t *Tab) setColorScheme(name string) {
	t.tb.Helper()
	_, err := chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
	})
	require.NoError(t.tb, err)
}

// SaveScreenshot saves the top of the page as name.png. It does nothing without -screenshots.
func (t *Tab) SaveScreenshot(name string) {
	t.tb.Helper()
	if *screenshotDir == "" {
		return
	}
	const maxHeight = 1800
	width := Eval[int64](t, "innerWidth")
	mustRunAction(t, chromedp.EmulateViewport(width, min(Eval[int64](t, "scrollTo(0, 0), document.body.scrollHeight"), maxHeight)))
	require.NoError(t.tb, os.WriteFile(filepath.Join(*screenshotDir, name+".png"), mustRunAction(t, chromedp.CaptureScreenshot()), 0o644))
	mustRunAction(t, chromedp.EmulateViewport(width, viewportHeight))
}
