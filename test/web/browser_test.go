package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

// browser is shared by all tests, each of which has cookies of its own.
var browser struct {
	once sync.Once
	ctx  context.Context
	stop context.CancelFunc
	err  error
}

func TestMain(m *testing.M) {
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

func startBrowser(path string) {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for flag := range strings.FieldsSeq(`headless disable-gpu disable-quic no-first-run disable-background-networking
		disable-component-update disable-sync no-proxy-server disable-dev-shm-usage hide-scrollbars`) {
		options = append(options, chromedp.Flag(flag, true))
	}
	browser.ctx, browser.stop = chromedp.NewExecAllocator(context.Background(), options...)
	browser.ctx, _ = chromedp.NewContext(browser.ctx)
	browser.err = chromedp.Do(browser.ctx)
}

// A tab fails its test if a page logs an error, throws, opens an alert or breaks the content security policy.
// Its methods wait until what they need is there, and until nothing is loading.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	faults []string
}

func newTab(t *testing.T) *tab {
	path := testenv.Need(t, "TARN_CHROMIUM")
	browser.once.Do(func() { startBrowser(path) })
	require.NoError(t, browser.err)
	b := &tab{t: t}
	ctx, cancel := chromedp.NewContext(browser.ctx, chromedp.WithNewBrowserContext(), chromedp.WithListener(b.hear))
	b.ctx = ctx
	t.Cleanup(func() {
		cancel()
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.Empty(t, b.faults, "the browser's console")
	})
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1360, 860)))
	return b
}

func (b *tab) hear(event any) {
	var fault string
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		fault = (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error()
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" {
			fault = "console.error: " + string(e.Args[0].Value) + e.Args[0].Description
		}
	case *log.EventEntryAdded:
		// A page may be refused, which is an answer like any other.
		refused := e.Entry.Source == "network" && strings.Contains(e.Entry.Text, "status of 4") && !strings.Contains(e.Entry.URL, "/static/")
		if e.Entry.Level == "error" && !refused {
			fault = e.Entry.Text + " " + e.Entry.URL
		}
	case *page.EventJavascriptDialogOpening:
		if e.Type != "confirm" {
			fault = "a dialog: " + e.Message
		}
		go func() {
			_, _ = chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}()
	}
	if fault != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.faults = append(b.faults, fault)
	}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// eval runs an expression, and stores its value, or that of its promise, in out unless that is nil.
func (b *tab) eval(expression string, out any) {
	b.t.Helper()
	text := run(b, chromedp.Evaluate[string]("(async () => JSON.stringify(await ("+expression+") ?? null))()", chromedp.EvalAwaitPromise))
	if out != nil {
		require.NoError(b.t, json.Unmarshal([]byte(text), out))
	}
}

// until waits for an expression to be true. It outlasts a change of the document.
func (b *tab) until(condition string) {
	b.t.Helper()
	settled := `document.readyState == "complete" && !document.querySelector("[aria-busy=true]") && Boolean(` + condition + ")"
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if met, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](settled)); met {
			return
		}
	}
	require.FailNow(b.t, "never true: "+condition, run(b, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`)))
}

func element(selector string) string { return "document.querySelector(" + quote(selector) + ")" }

func (b *tab) waitFor(selector string) {
	b.t.Helper()
	b.until(element(selector) + "?.checkVisibility()")
}

func (b *tab) see(text string) {
	b.t.Helper()
	b.until("document.body.innerText.includes(" + quote(text) + ")")
}

// text is that of the first element that matches, or its value if it is a field.
func (b *tab) text(selector string) (text string) {
	b.t.Helper()
	b.waitFor(selector)
	b.eval("(e => e.matches('input, textarea, select') ? e.value : e.innerText ?? e.textContent)("+element(selector)+")", &text)
	return text
}

func (b *tab) count(selector string) (n int) {
	b.t.Helper()
	b.until("true")
	b.eval("document.querySelectorAll("+quote(selector)+").length", &n)
	return n
}

func (b *tab) url() string {
	b.t.Helper()
	b.until("true")
	return run(b, chromedp.Location())
}

// navigate loads a URL, or a path of the current site.
func (b *tab) navigate(url string) {
	b.t.Helper()
	if strings.HasPrefix(url, "/") {
		url = run(b, chromedp.Evaluate[string]("location.origin")) + url
	}
	run(b, chromedp.Navigate(url))
}

func (b *tab) reload() { run(b, chromedp.Reload()) }

func (b *tab) back() {
	b.t.Helper()
	b.until("true")
	b.eval(`new Promise(done => { addEventListener("popstate", () => done(), {once: true}); history.back() })`, nil)
}

func (b *tab) middle(selector string) (x, y float64) {
	b.t.Helper()
	b.waitFor(selector)
	var box struct{ X, Y, Width, Height float64 }
	b.eval("(e => (e.scrollIntoView({block: 'nearest', inline: 'nearest'}), e.getClientRects()[0]))("+element(selector)+")", &box)
	return box.X + box.Width/2, box.Y + box.Height/2
}

func (b *tab) click(selector string) {
	b.t.Helper()
	run(b, chromedp.MouseClickXY(b.middle(selector)))
}

func (b *tab) hover(selector string) {
	b.t.Helper()
	x, y := b.middle(selector)
	run(b, chromedp.MouseEvent("mouseMoved", x, y))
}

// fill replaces a field's text, or picks the option of that value.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.waitFor(selector)
	var typed bool
	b.eval(fmt.Sprintf(`(e => {
		e.focus();
		if (!e.matches("select, [type=date]")) return e.select(), true;
		e.value = %s;
		for (const type of ["input", "change"]) e.dispatchEvent(new Event(type, {bubbles: true}));
	})(%s)`, quote(text), element(selector)), &typed)
	if typed {
		_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
		require.NoError(b.t, err)
	}
}

// press types keys, which may be those of package chromedp/kb.
func (b *tab) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// download gives what a link leads to.
func (b *tab) download(selector string) (content string) {
	b.t.Helper()
	b.until(element(selector))
	b.eval("fetch("+element(selector)+".href).then(response => response.text())", &content)
	return content
}

// shot checks that the page fits a narrow screen and took no text for markup. On demand it also takes pictures.
func (b *tab) shot(name string) {
	b.t.Helper()
	assert.Zero(b.t, b.count("#injected"), "text became markup")
	b.picture(name+"-light", "light")
	b.picture(name+"-dark", "dark")
	run(b, chromedp.EmulateViewport(390, 800))
	var beyond int
	b.eval("document.documentElement.scrollWidth - innerWidth", &beyond)
	assert.LessOrEqual(b.t, beyond, 0, "%s is wider than a narrow screen", name)
	b.picture(name+"-narrow", "light")
	run(b, chromedp.EmulateViewport(1360, 860))
}

func (b *tab) picture(name, scheme string) {
	dir := os.Getenv("TARN_SCREENSHOTS")
	if dir == "" {
		return
	}
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	require.NoError(b.t, err)
	require.NoError(b.t, os.MkdirAll(dir, 0o750))
	require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
}
