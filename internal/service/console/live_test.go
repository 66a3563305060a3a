//go:build browser

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

func (b *browser) point(x, y float64) {
	b.t.Helper()
	b.do("move the mouse", chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseMoved", X: x, Y: y})
		return err
	}))
}

// hover puts the mouse on an element, and notes in each frame whether that is still there.
// The mouse keeps stirring, since one that rests holds updates back for only 15 s.
func (b *browser) hover(element string) {
	b.t.Helper()
	at := evaluate[[]float64](b, fmt.Sprintf(`{
		const control = %s;
		control.scrollIntoView({block: "center"});
		const {x, y} = control.getBoundingClientRect();
		const hover = window.hover = {frames: 0, moved: false, over: false};
		const eachFrame = () => {
			if (hover.over) return;
			document.dispatchEvent(new PointerEvent("pointermove", {pointerType: "mouse", clientX: x + 4, clientY: y + 4}));
			const now = control.getBoundingClientRect();
			hover.moved ||= now.x !== x || now.y !== y || document.elementFromPoint(x + 4, y + 4) !== control;
			hover.frames++;
			requestAnimationFrame(eachFrame);
		};
		eachFrame();
		[x + 4, y + 4];
	}`, element))
	b.point(at[0], at[1])
}

// leave moves the mouse away, and fails the test if what it was on has moved.
func (b *browser) leave() {
	b.t.Helper()
	b.until("hover.frames > 1")
	if evaluate[bool](b, "hover.over = true; hover.moved") {
		b.t.Error("a control moved under the pointer")
	}
	b.point(1, 1)
}

func TestLiveUpdatesKeepTheUsersPlace(t *testing.T) {
	s := newSite(t, "")
	var many strings.Builder
	for i := range 55 {
		fmt.Fprintf(&many, "- {name: shop/europe-west1/m%02d, deletionProtection: false}\n", i)
	}
	s.slipway(many.String(), "apply", "-f", "-", "--yes")
	rows := func(n int) {
		t.Helper()
		s.until(fmt.Sprintf(`document.querySelectorAll("tbody tr").length === %d`, n))
	}
	s.visit("/clusters")
	rows(50)
	s.press("Next")
	rows(5)
	s.press("Previous")
	rows(50)
	s.fill("q", "colour = red")
	s.see("Invalid request")
	s.fill("q", "pro") // which is in "projects", and in no cluster's own name
	s.see("No cluster matches")
	s.fill("q", "shop")
	s.see("55 of 55 clusters")
	s.fill("q", "m")
	rows(50)
	s.press("m40")
	s.see("Conditions")
	s.run("history.back()")
	rows(50)
	s.until("scrollY > 0")

	s.tick(`[aria-label="Select m20"]`)
	s.run(`window.link = [...document.links].find((a) => a.innerText === "m30"); link.focus(); getSelection().selectAllChildren(link.nextSibling); window.top0 = link.getBoundingClientRect().top`)
	s.apply("m00-new", "")
	s.see("m00-new")
	s.until(`document.activeElement === link && String(getSelection()) === "shop · europe-west1" && scrollY > 0 &&
		document.querySelector('[aria-label="Select m20"]').checked && document.querySelector("[name=q]").value === "m"`)

	// What would move the row under the pointer waits until the pointer has left.
	s.hover(`[...document.links].find((a) => a.innerText === "m01")`)
	s.apply("m00-newer", "")
	s.see("There is news")
	s.miss("m00-newer")
	s.leave()
	s.see("m00-newer")
	s.miss("There is news")

	// That holds too if the row would go, and the page become too short for its scroll position.
	s.fill("q", "m1")
	rows(10)
	s.hover(`[...document.links].find((a) => a.innerText === "m19")`)
	s.slipway("", "delete", "m19", "--yes")
	s.see("There is news")
	s.leave()
	rows(9)

	// An error goes with what it was about, and a dialog and the buttons with their cluster.
	s.slipway("", "pause", "m01")
	s.visit(pathOf("m01"))
	s.press("Reconcile")
	s.see("Dismiss")
	s.slipway("", "resume", "m01")
	s.miss("Dismiss")
	s.press("Pause")
	s.see("Pause m01")
	s.slipway("", "delete", "m01", "--yes")
	s.see("This cluster is gone")
	s.until(`!document.querySelector("dialog, main button")`)

	s.sim(http.MethodPut, "/sim/hold", "")
	s.apply("m02", "spec: {observability: {costAllocation: true}}", "--no-wait")
	s.visit(pathOf("m02"))
	s.press("Follow its steps")
	s.press("Cancel")
	s.see("Cancel this operation")
	s.sim(http.MethodDelete, "/sim/hold", "")
	s.see("Succeeded")
	s.miss("Cancel this operation")
}
