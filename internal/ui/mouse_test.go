package ui_test

import (
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// A spot is a place in the window.
type spot struct{ X, Y float64 }

// pointAt waits for an element that has the text, and moves the mouse onto it.
func (b *browser) pointAt(selector, text string) spot {
	b.t.Helper()
	b.focus(selector, text)
	at := evaluate[spot](b, `() => {
		document.activeElement.scrollIntoView({block: "nearest"});
		const {left, top, width, height} = document.activeElement.getClientRects()[0];
		return {X: left + width / 2, Y: top + height / 2};
	}`)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at.X, at.Y))
	return at
}

// pointAway moves the mouse to the window's corner.
func (b *browser) pointAway() {
	b.t.Helper()
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, 1, 1))
}

// click presses an element with the mouse, which is how a checkbox is worked too.
func (b *browser) click(selector string) {
	b.t.Helper()
	at := b.pointAt(selector, "")
	b.do(chromedp.MouseClickXY(at.X, at.Y))
	b.pointAway()
	b.settle()
}

// doubleClick leaves as long between its clicks as a person does, in which the page may change.
func (b *browser) doubleClick(selector, text string) {
	b.t.Helper()
	at := b.pointAt(selector, text)
	b.do(chromedp.MouseClickXY(at.X, at.Y))
	time.Sleep(200 * time.Millisecond)
	b.do(chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(2)))
	b.pointAway()
	b.settle()
}
