package ui_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// These tests use the workflow editor, for what every editor gets from editor.js.

const sums = "nodes:\n  a: {body: 1}\n  b: {body: 2}\n  c: {body: 3}\n"

func edited(old, now string) string { return strings.Replace(sums, old, now, 1) }

func (b *browser) wantDraft(want string) {
	b.t.Helper()
	if got := b.valueOf("definition"); got != want {
		b.t.Errorf("the editor holds %q, want %q", got, want)
	}
}

func wantSums(t *testing.T, c *servicetest.Client, version, text string) {
	t.Helper()
	if stored := c.Get("/v1/workflows/sums"); stored.Text("version") != version || stored.Text("definition") != text {
		t.Errorf("stored is %s, want version %s with %q", stored.Body, version, text)
	}
}

func TestADraftOutlastsALinkAndAReload(t *testing.T) {
	s, b := start(t)
	s.Expect(http.StatusCreated, "PUT", "/v1/workflows/sums", sums)
	b.signIn(servicetest.AdminToken)
	b.open("#/workflows/sums/edit")
	b.fill("definition", edited("1", "10"))
	b.press("nav a", "Runs")
	b.see(".toast", "draft", "kept")
	b.open("#/workflows/sums/edit")
	b.wantDraft(edited("1", "10"))

	b.reload()
	b.see(".notice", "unsaved draft")
	b.wantDraft(edited("1", "10"))
	if b.askedToStay.Load() != 1 {
		t.Error("the page was unloaded without a question, so closing the tab would have lost the draft")
	}
	b.press("button", "Discard it")
	b.reload()
	b.wantDraft(sums)
	if b.askedToStay.Load() != 1 {
		t.Error("the page asked although it had no draft")
	}
}

func TestTwoPeopleEditAtOnce(t *testing.T) {
	s, ann := start(t)
	s.Expect(http.StatusCreated, "PUT", "/v1/workflows/sums", sums)
	bo := newBrowser(t, s.URL)
	for b, name := range map[*browser]string{ann: "ann", bo: "bo"} {
		b.allowRefusal("/v1/workflows/sums")
		b.signIn(s.AddToken(name, "author"))
		b.open("#/workflows/sums/edit")
	}
	ann.fill("definition", edited("1", "10"))
	bo.fill("definition", edited("3", "30"))
	ann.press("button", "Save")
	ann.see(".heading", "Version 2")

	bo.press("button", "Save")
	bo.see(".notice", "Not saved", "ann", "version 2")
	bo.see(".diff ins", "a: {body: 10}")
	bo.wantDraft(edited("3", "30"))
	bo.inspect("stale-save")
	wantSums(t, s.Client, "2", edited("1", "10"))
	bo.press("button", "Add that to my draft")
	bo.press("button", "Save")
	bo.see(".heading", "Version 3")
	both := strings.Replace(edited("3", "30"), "1", "10", 1)
	wantSums(t, s.Client, "3", both)

	// A draft that is taken up later still knows the version that it started from.
	ann.open("#/workflows/sums/edit")
	ann.fill("definition", strings.Replace(both, "2", "21", 1))
	ann.open("#/runs")
	s.Put("/v1/workflows/sums", strings.Replace(both, "2", "22", 1))
	ann.open("#/workflows/sums/edit")
	ann.press("button", "Save")
	ann.see(".notice", "both changed the same lines")
	ann.seeNo("button", "Add that to my draft")

	ann.press("button", "Keep only my draft")
	s.Expect(http.StatusNoContent, "DELETE", "/v1/workflows/sums", "")
	ann.press("button", "Save")
	ann.see(".notice", "has been deleted")
	s.Expect(http.StatusNotFound, "GET", "/v1/workflows/sums", "")
}

func TestASlowSaveLosesNothingAndPullsNobodyBack(t *testing.T) {
	s, n, b := startBehindNetwork(t)
	s.Expect(http.StatusCreated, "PUT", "/v1/workflows/sums", sums)
	b.signIn(servicetest.AdminToken)
	b.open("#/workflows/sums/edit")

	slow := n.delayAnswers("PUT /v1/workflows")
	b.fill("definition", edited("1", "10"))
	b.press("button", "Save")
	slow.await(t)
	b.fill("definition", edited("1", "100"))
	slow.end()
	b.see(".toast", "Saved version 2", "not saved yet")
	b.wantDraft(edited("1", "100"))

	slow = n.delayAnswers("PUT /v1/workflows")
	b.press("button", "Save")
	slow.await(t)
	b.press("nav a", "Runs")
	slow.end()
	b.see(".toast", "Saved version 3")
	b.settle()
	b.see("h1", "Runs")
	wantSums(t, s.Client, "3", edited("1", "100"))

	// A second try after a lost answer finds its own change, and takes it for no one else's.
	b.open("#/workflows/sums/edit")
	b.seeNo(".notice", "unsaved draft")
	b.allowRefusal("/v1/workflows/sums")
	lost := n.loseAnswers("PUT /v1/workflows")
	b.fill("definition", edited("1", "1000"))
	b.press("button", "Save")
	b.see("[role=alert]", "502")
	lost.end()
	b.press("button", "Save")
	b.see(".heading", "Version 4")
}

func TestEachMistakeIsMarkedAndTheFirstIsScrolledTo(t *testing.T) {
	_, b := start(t)
	b.signIn(servicetest.AdminToken)
	b.open("#/new-workflow")
	b.allowRefusal("/v1/workflows")
	b.fill("definition", "name: long\nnodes:\n  a: {body: 1, depends: [nothing]}\n"+strings.Repeat("  # more\n", 200)+"  b: {body: 1, depends: [neither]}\n")
	b.press("button", "Save")
	b.see(".mistakes", "Line 3: ", "Line 204: ")
	inSight := `(text) => [...document.querySelectorAll("mark")].some(e => e.textContent.startsWith(text) && e.getBoundingClientRect().top > 0 && e.getBoundingClientRect().bottom < innerHeight)`
	b.until("the first mistake to be in sight", inSight, "nothing")
	b.press(".mistakes button", "Line 204")
	b.until("the second mistake to be in sight", inSight, "neither")
}

func TestMergingTwoEdits(t *testing.T) {
	_, b := start(t)
	for _, c := range []struct{ mine, theirs, want string }{
		{"a B c d", "a b c D", "a B c D"},
		{"a B c d", "a b C d", "a B C d"},
		{"x a b c d", "a b c d y", "x a b c d y"},
		{"a c d", "a b c", "a c"},
		{"a B c d", "a B c D", "a B c D"},
		{"a B c d", "a X c d", "conflict"},
		{"a d", "a b C d", "conflict"},
		{"a x b c d", "a y b c d", "conflict"},
	} {
		got := evaluate[string](b, `async (...texts) => (await import("./ui/diff.js")).merge(...texts.map(text => text.replaceAll(" ", "\n")))?.replaceAll("\n", " ") ?? "conflict"`,
			"a b c d", c.mine, c.theirs)
		if got != c.want {
			t.Errorf("%q and %q gave %q, want %q", c.mine, c.theirs, got, c.want)
		}
	}
}
