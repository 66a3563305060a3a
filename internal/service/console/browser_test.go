//go:build browser

package console_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browser is a headless Chromium, driven as a person would: by what the page says.
type browser struct {
	t   testing.TB
	ctx context.Context
}

// newBrowser fails the test at its end if a script threw or broke the page's policy.
func newBrowser(t testing.TB) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if path, err := exec.LookPath("chromium"); err == nil {
		options = append(options, chromedp.ExecPath(path))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)

	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("the page's console says: %s", m)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); quit(); <-done })

	b := &browser{t, ctx}
	b.do("start", chromedp.EmulateViewport(1280, 800))
	return b
}

// A step fails after stepTimeout. None should come near that: one that takes slowStep is logged, as
// it may be waiting for a timer of the server's, such as the sweep, and not for what the test did.
const (
	stepTimeout = 2 * time.Minute
	slowStep    = 15 * time.Second
)

func (b *browser) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, stepTimeout)
	defer cancel()
	start := time.Now()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.shoot("failure " + strings.ReplaceAll(b.t.Name(), "/", " "))
		b.t.Fatalf("%s: %v\nThe page says:\n%s", what, err, evaluate[string](b, "document.body.innerText"))
	}
	if took := time.Since(start); took > slowStep {
		b.t.Logf("slow: %s took %s", what, took.Round(time.Second))
	}
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do("open "+url, chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

func (b *browser) until(expression string) {
	b.t.Helper()
	// This polls from outside the page, which may be replaced by another meanwhile, as when someone signs out.
	b.do("wait for "+expression, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		for {
			holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
			if holds {
				return nil
			}
			select {
			case <-ctx.Done():
				return errors.Join(ctx.Err(), err)
			case <-time.After(25 * time.Millisecond):
			}
		}
	}))
}

// see waits until the page shows all the texts.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`document.querySelector("main")?.ariaBusy === "false" && document.body.innerText.includes(%q)`, text))
	}
}

// miss waits until the page shows none of the texts.
func (b *browser) miss(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`document.querySelector("main")?.ariaBusy === "false" && !document.body.innerText.includes(%q)`, text))
	}
}

// focus puts the keyboard on the last of the elements that can take it.
func (b *browser) focus(elements string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelector("main")?.ariaBusy === "false" && [...%s].reverse().some((e) => {
		e.focus();
		e.select?.();
		return e === document.activeElement && e.ariaDisabled !== "true";
	})`, elements))
}

// press presses Enter on the last button, link or section whose text starts so.
// Going by the keyboard shows that it can be reached that way.
func (b *browser) press(text string) {
	b.t.Helper()
	b.focus(fmt.Sprintf(`[...document.querySelectorAll("a, button, summary")].filter((e) => e.innerText.replace(/\s+/g, " ").startsWith(%q))`, text))
	b.do("press "+text, chromedp.KeyEvent("\r"))
}

// fill types over what the last control of that name holds. In a menu, it picks by typing.
func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.focus(fmt.Sprintf(`document.getElementsByName(%q)`, name))
	b.do("fill "+name, chromedp.KeyEvent(cmp.Or(text, kb.Backspace)))
}

// tick presses the space bar on a box or a radio button.
func (b *browser) tick(selector string) {
	b.t.Helper()
	b.focus(fmt.Sprintf(`document.querySelectorAll(%q)`, selector))
	b.do("tick "+selector, chromedp.KeyEvent(" "))
}

// holds waits until the last control of that name has a value.
func (b *browser) holds(name, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.getElementsByName(%q)].at(-1)?.value === %q`, name, value))
}

// keptFocus checks that the keyboard is still in the page, after its control has gone.
func (b *browser) keptFocus() {
	b.t.Helper()
	b.until(`document.activeElement.closest("main")`)
}

func (b *browser) run(script string) {
	b.t.Helper()
	b.do(script, chromedp.Evaluate[chromedp.Void](script))
}

func (b *browser) look(width int64, scheme string) {
	b.t.Helper()
	b.do("change the screen", chromedp.EmulateViewport(width, 800), chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := cdp.Call(ctx, tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	}))
}

// audit holds the page to axe's rules and to the screen's width, wide and narrow, light and dark.
func (b *browser) audit(name string) {
	b.t.Helper()
	if !evaluate[bool](b, `"axe" in window`) {
		axe, err := os.ReadFile("node_modules/axe-core/axe.min.js")
		if err != nil {
			b.t.Fatalf("%v; make test-browser installs it", err)
		}
		evaluate[bool](b, string(axe)+";true")
	}
	for _, width := range []int64{390, 1280} {
		for _, scheme := range []string{"dark", "light"} {
			b.look(width, scheme)
			b.shoot(fmt.Sprint(name, " ", width, " ", scheme))
			if (width == 390) != (scheme == "dark") { // the other two have the same layouts and the same colours
				continue
			}
			b.run(`window.found = undefined; axe.run({preload: false, resultTypes: ["violations"]}).then(({violations}) => window.found = [
				...violations.filter(({impact}) => impact === "serious" || impact === "critical").map(({id, nodes}) => id + " at " + nodes[0].html),
				...[...document.querySelectorAll("main *")].filter((e) => !e.closest("thead") && e.getBoundingClientRect().right > innerWidth + 1).slice(0, 1).map((e) => "off the screen: " + e.outerHTML),
				...[...document.querySelectorAll(".choice, td, .tile")].filter((e) => e.scrollWidth > e.clientWidth + 1).slice(0, 1).map((e) => "overflows: " + e.outerHTML),
			]); true`)
			b.until("window.found")
			for _, finding := range evaluate[[]string](b, "window.found") {
				b.t.Errorf("%s at %d px, %s: %.400s", name, width, scheme, finding)
			}
		}
	}
}

// shoot saves a picture of the page in the folder that SCREENSHOTS names, if any.
func (b *browser) shoot(name string) {
	dir := os.Getenv("SCREENSHOTS")
	if dir == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, strings.ReplaceAll(name, " ", "-")+".png"), picture, 0o644))
	}
	if err != nil {
		b.t.Error(err)
	}
}
