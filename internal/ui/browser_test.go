package ui_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// longestStep is generous, since the machine may be busy.
const longestStep = 2 * time.Minute

var patience = flag.Duration("patience", time.Minute, "how long a test waits for a page to show something")

// A browser is one tab of a headless Chromium. Any error on its console, which is also
// where breaches of the content policy go, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string

	mu       sync.Mutex
	refusals []string // the routes whose error statuses are expected
	blocks   bool     // any error is expected

	askedToStay atomic.Int32 // how often a page has asked before it was unloaded
}

// stopChromium ends the one process that all tests share, if they have started it.
var stopChromium = func() {}

var chromium = sync.OnceValues(func() (context.Context, error) {
	// chromedp turns the sandbox off only for root, for whom Chromium does not start with it.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(os.Getenv("POLLEN_TEST_CHROMIUM")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(longestStep),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeFirstTab := chromedp.NewContext(allocator)
	stopChromium = func() {
		closeFirstTab()
		release()
	}
	return ctx, chromedp.Do(ctx) // the process lives as long as the context that starts it
})

func TestMain(m *testing.M) {
	status := servicetest.Run(m)
	stopChromium()
	os.Exit(status)
}

// newBrowser opens a page in a profile of its own, as one more person would.
func newBrowser(t *testing.T, url string) *browser {
	servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
	process, err := chromium()
	servicetest.Must(t, err)
	return openTab(process, t, url, chromedp.WithNewBrowserContext())
}

// newTab opens the first page in one more tab of the same profile.
func (b *browser) newTab() *browser {
	return openTab(b.ctx, b.t, b.url, chromedp.WithExistingBrowserContext(chromedp.FromContext(b.ctx).BrowserContextID))
}

func openTab(parent context.Context, t *testing.T, url string, profile chromedp.ContextOption) *browser {
	ctx, closeTab := chromedp.NewContext(parent, profile, chromedp.WithNewWindow(true))
	b := &browser{t: t, ctx: ctx, url: url}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		b.allowErrors() // requests that are under way get cut off
		closeTab()
		listening.Wait()
	})
	servicetest.Must(t, chromedp.Do(ctx))
	questions := chromedp.Events(ctx, page.JavascriptDialogOpening)
	listening.Go(func() {
		for _, err := range questions {
			if err != nil {
				return
			}
			b.askedToStay.Add(1)
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}
	})
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if (message.Type == chromedp.ConsoleError || message.IsException()) && !b.expects(message) {
				t.Errorf("on the console: %s (%s:%d)", message, message.URL, message.Line+1)
			}
		}
	})
	send(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.resize(1280, 800, "light")
	b.do(chromedp.Navigate(url))
	return b
}

// allowRefusal lets a route answer with an error status, which Chromium always logs.
func (b *browser) allowRefusal(route string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusals = append(b.refusals, b.url+route)
}

// allowErrors is for a test of what Chromium blocks, which it always logs.
func (b *browser) allowErrors() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blocks = true
}

func (b *browser) expects(message chromedp.ConsoleMessage) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.blocks || message.Source == "network" && slices.ContainsFunc(b.refusals, func(route string) bool { return strings.HasPrefix(message.URL, route) })
}

func perform[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, longestStep)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	servicetest.Must(b.t, err)
	return result
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	perform(b, chromedp.Steps(steps...))
}

func send[P, R any](b *browser, command cdp.Command[P, R], params P) {
	b.t.Helper()
	b.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, command, params)
		return err
	}))
}

// evaluate calls the text of a JavaScript function in the page, and waits for it if it is async.
func evaluate[T any](b *browser, function string, args ...any) T {
	b.t.Helper()
	list, err := json.Marshal(append([]any{}, args...))
	servicetest.Must(b.t, err)
	return perform(b, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise))
}

// until calls a function until it returns true.
func (b *browser) until(what, function string, args ...any) {
	b.t.Helper()
	for started := time.Now(); !evaluate[bool](b, function, args...); time.Sleep(25 * time.Millisecond) {
		if time.Since(started) > *patience {
			b.screenshot("failure")
			b.t.Fatalf("gave up waiting for %s; the page says:\n%s", what, b.text())
		}
	}
}

func (b *browser) text() string { return evaluate[string](b, `() => document.body.innerText`) }

// see waits for an element that shows all the texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s with %q", selector, texts),
		`(selector, texts) => [...document.querySelectorAll(selector)].some(e => texts.every(text => e.innerText?.includes(text) ?? e.textContent.includes(text)))`,
		selector, append([]string{}, texts...))
}

// seeNo waits until no element shows the text.
func (b *browser) seeNo(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("no %s with %q", selector, text), `(selector, text) => ![...document.querySelectorAll(selector)].some(e => e.textContent.includes(text))`, selector, text)
}

// valueOf is what a field holds.
func (b *browser) valueOf(name string) string {
	b.t.Helper()
	b.see(fmt.Sprintf("[name=%q]", name))
	return evaluate[string](b, `(name) => document.getElementsByName(name)[0].value`, name)
}

// focus waits for an element that has the text, and moves to it.
func (b *browser) focus(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s with %q to take the focus", selector, text), `(selector, text) => {
		const found = [...document.querySelectorAll(selector)].find(e => e.textContent.includes(text) && !e.ariaDisabled && !e.dataset.settling);
		found?.focus();
		return document.activeElement === found && !document.querySelector("[aria-busy]");
	}`, selector, text)
}

// press works a link, a button or a summary.
func (b *browser) press(selector, text string) {
	b.t.Helper()
	b.focus(selector, text)
	// As one event with its text, so that a page which handles the key also stops the character.
	for _, kind := range []input.DispatchKeyEventType{"keyDown", "keyUp"} {
		send(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kind, Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13})
	}
	b.settle()
}

// settle waits for the page that the address names, if that has changed.
func (b *browser) settle() {
	b.t.Helper()
	// The event that starts loading a page comes a task after the address has changed.
	evaluate[bool](b, `() => new Promise(done => setTimeout(done, 0, true))`)
	b.until("the page to load", `() => !document.querySelector("[aria-busy]") && !!document.querySelector("h1")`)
}

// fill replaces the text of a field.
func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.focus(fmt.Sprintf("[name=%q]", name), "")
	evaluate[bool](b, `() => (document.activeElement.select(), true)`)
	send(b, input.InsertText, input.InsertTextParams{Text: text})
}

// choose picks an option by its value.
func (b *browser) choose(name, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf("the option %q of %s", value, name), `(name, value) => {
		const list = document.querySelector("select[name='" + name + "']");
		if (![...list?.options ?? []].some(option => option.value === value)) return false;
		list.value = value;
		for (const type of ["input", "change"]) list.dispatchEvent(new Event(type, {bubbles: true}));
		return true;
	}`, name, value)
	b.settle()
}

// reload is the browser's button.
func (b *browser) reload() {
	b.t.Helper()
	b.do(chromedp.Reload())
	b.settle()
}

// open goes to a page by its address.
func (b *browser) open(address string) {
	b.t.Helper()
	perform(b, chromedp.Evaluate[bool](fmt.Sprintf(`new Promise(done => {
		if (location.hash === %[1]q) return done(dispatchEvent(new Event("reload-page")));
		addEventListener("hashchange", () => done(true), {once: true});
		location.hash = %[1]q;
	})`, address), chromedp.EvalAwaitPromise))
	b.settle()
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.fill("token", token)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.until("the sign-in to end", `() => !document.querySelector(".sign-in") && !!document.querySelector(".account")`)
}

func (b *browser) resize(width, height int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	send(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// screenshot saves the page in the folder POLLEN_TEST_SCREENSHOTS, if that is set.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	if folder := os.Getenv("POLLEN_TEST_SCREENSHOTS"); folder != "" {
		servicetest.Must(b.t, os.WriteFile(filepath.Join(folder, name+".png"), perform(b, chromedp.FullScreenshot(100)), 0o644))
	}
}
