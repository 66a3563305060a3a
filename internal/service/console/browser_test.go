//go:build browser

package console_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser is a headless Chromium, driven as a person would: by what the page says.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser fails the test at its end if a script threw or broke the page's policy.
func newBrowser(t *testing.T) *browser {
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

func (b *browser) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.shoot("failure")
		b.t.Fatalf("%s: %v\nThe page says:\n%s", what, err, evaluate[string](b, "document.body.innerText"))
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
	b.do("wait for "+expression, chromedp.Poll[chromedp.Void](expression, chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(0)))
}

// see waits until the page shows all the texts.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`document.querySelector("main").ariaBusy === "false" && document.body.innerText.includes(%q)`, text))
	}
}

// press presses Enter on the last visible button, link or section whose text starts so.
// Going by the keyboard shows that it can be reached that way.
func (b *browser) press(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(() => {
		const control = [...document.querySelectorAll("a, button, summary")].findLast((e) => e.checkVisibility() && e.innerText.startsWith(%q));
		control?.focus();
		return control === document.activeElement;
	})()`, text))
	b.do("press "+text, chromedp.KeyEvent("\r"))
}

// fill types over what the last control of that name holds. In a menu, it picks by typing.
func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(() => {
		const control = [...document.getElementsByName(%q)].at(-1);
		control?.focus();
		control?.select?.();
		return control === document.activeElement;
	})()`, name))
	b.do("fill "+name, chromedp.KeyEvent(text))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do("click "+selector, chromedp.Click(selector))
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
