package ui_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// These tests use the list of runs, for what every page gets from live.js, lists.js and app.js.

const echo = `{name: echo, params: {order: string}, nodes: {out: {body: order}}}`

func runEcho(s *servicetest.Service, order string) {
	s.Run("echo", `{"order": "`+order+`"}`)
}

const statusInSight = `(text) => {
	const line = document.querySelector("#status .notice"), box = line?.getBoundingClientRect();
	return !!line && line.textContent.includes(text) && box.top >= 0 && box.bottom <= innerHeight;
}`

func TestAPageSaysWhenItIsBehindAndRecovers(t *testing.T) {
	s, n, b := startBehindNetwork(t)
	s.Post("/v1/workflows", echo)
	for i := range 40 {
		runEcho(s, fmt.Sprint("A-", i))
	}
	b.allowErrors()
	b.signIn(servicetest.AdminToken)
	b.open("#/runs")
	evaluate[bool](b, `() => (scrollTo(0, 10000), true)`)

	hang := n.delayAnswers("GET /v1/runs")
	b.until("a word on the hang", statusInSight, "slow to answer")
	hang.end()
	down := n.refuse("GET /v1/")
	b.until("a word on the outage", statusInSight, "does not answer")

	evaluate[bool](b, `() => (location.hash = "#/workflows", true)`)
	b.see("main", "keeps trying")
	down.end()
	b.see("tr", "echo")
	b.seeNo("#status .notice", "")
}

func TestAListStaysStillUnderThePointerAndTheSelection(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", echo)
	runEcho(s, "A-1")
	b.signIn(servicetest.AdminToken)
	b.open("#/runs")

	b.pointAt(`td a[href^="#/runs/"]`, "")
	runEcho(s, "A-2")
	b.until("a word on the pause", statusInSight, "while you point")
	b.seeNo("tr", "A-2")
	b.pointAway()
	b.see("tr", "A-2")

	evaluate[bool](b, `() => (getSelection().selectAllChildren(document.querySelector("tbody tr")), true)`)
	runEcho(s, "A-3")
	b.until("a word on the pause", statusInSight, "text is selected")
	evaluate[bool](b, `() => (getSelection().empty(), true)`)
	b.see("tr", "A-3")
	b.seeNo("#status .notice", "")
}

func TestBackFindsThePlaceAndTheFilters(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", echo)
	s.Post("/v1/rules", `{name: all, topic: in, match: "true", run: echo}`)
	var orders []string
	for i := range 120 {
		orders = append(orders, fmt.Sprintf(`{"order": "A-%03d"}`, i))
	}
	s.Send("in", orders...)
	s.Settle()
	b.signIn(servicetest.AdminToken)
	b.open("#/runs?workflow=echo")
	scrolled := func() float64 { return evaluate[float64](b, `() => scrollY`) }

	b.press("a", "Older")
	b.see("tr", "A-069")
	if scrolled() != 0 {
		t.Error("the older page is not shown from its top")
	}
	b.press("a", "Older")
	b.see("tr", "A-000")
	b.press("a", "Newer")
	b.see("tr", "A-020")

	b.focus(`tbody tr:last-child a[href^="#/runs/"]`, "")
	place := scrolled()
	b.press(`tbody tr:last-child a[href^="#/runs/"]`, "")
	b.see("h1", "Run of")
	if address := evaluate[string](b, `() => document.querySelector("a.parent").hash`); !strings.Contains(address, "workflow=echo&cursor=") {
		t.Errorf("the way up leads to %s", address)
	}
	evaluate[bool](b, `() => (history.back(), true)`)
	b.see("tr", "A-020")
	if b.settle(); place == 0 || scrolled() != place {
		t.Errorf("the list was left at %v, and is now at %v", place, scrolled())
	}
}

func TestADialogDoesNotFollowToTheNextPage(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", echo)
	b.signIn(servicetest.AdminToken)
	b.open("#/workflows/echo")
	b.press(".heading button", "Delete")
	b.see("dialog", "Delete the workflow echo?")
	b.open("#/runs")
	b.seeNo("dialog", "")
	s.Get("/v1/workflows/echo")
}

func TestKeysThatLookLikeIntegersKeepTheirOrder(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", `{name: keys, engine: zmb, params: {m: map}, nodes: {out: {body: m}}}`)
	const typed = `{"b":{"10":1,"9":"\"2\": x"},"2":[{"1":true,"0":null}],"1":3,"__proto__":4}`
	b.signIn(servicetest.AdminToken)
	b.open("#/workflows/keys")
	b.fill("m", typed)
	b.press("button", "Start a run")
	b.see("h1", "Run of")
	if got := s.Await("/v1/runs?status=succeeded", 1)[0].Text("result"); got != typed {
		t.Errorf("the service got %s", got)
	}
	b.until("the result in its order", `(text) => [...document.querySelectorAll("pre")].some(e => e.textContent.replace(/\s/g, "") === text.replace(/\s/g, ""))`, typed)
}
