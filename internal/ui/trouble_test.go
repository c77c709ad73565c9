package ui_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestAStalledPoolSaysWhy(t *testing.T) {
	servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
	config := servicetest.Config(t)
	config.AlertStall = time.Millisecond
	s := servicetest.Start(t, config)
	b := newBrowser(t, s.URL)
	s.Post("/v1/pools", `{name: shut, slots: 0}`)
	s.Post("/v1/workflows", `{name: w, pool: shut, nodes: {out: {body: 1}}}`)
	s.Run("w", "{}")
	servicetest.Eventually(t, "the stall", func() bool { return s.Get("/v1/pools/shut").At("stalled") != nil })
	b.signIn(servicetest.AdminToken)
	b.open("#/pools")
	b.see("main", "It is paused")

	// What GET gives can be sent back.
	s.Put("/v1/pools/shut", s.Get("/v1/pools/shut").Body)
}

func TestARuleThatIsSetAsideSaysSo(t *testing.T) {
	servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
	config := servicetest.Config(t)
	config.Limits.RuleWork = 100
	s := servicetest.Start(t, config)
	b := newBrowser(t, s.URL)
	s.Post("/v1/workflows", `{name: w, nodes: {out: {body: 1}}}`)
	s.Post("/v1/rules", `{name: costly, topic: in, match: "items[n + 1 < 0]", run: w}`)
	servicetest.Eventually(t, "the rule to be set aside", func() bool {
		s.Send("in", `{"items": [`+strings.Repeat(`{"n": 1}, `, 500)+`{}]}`)
		return s.Get("/v1/rules/costly").At("aside") == true
	})
	b.signIn(servicetest.AdminToken)
	b.open("#/rules/costly")
	b.see("main", "It is set aside")
	b.open("#/failures")
	b.see("main", "was set aside")
}

func TestARuleThatCannotBeIndexedSaysWhichClauseIsTheCause(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", `{name: w, nodes: {out: {body: 1}}}`)
	s.Post("/v1/rules", `{name: slow, topic: in, match: "paid and total > limit", run: w}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/rules/slow")
	b.see("main > p", "cannot be indexed", "total > limit is")
	b.fill("match", `kind = "sale" and total > limit`)
	b.press("button", "Save")
	b.see(".heading", "Version 2")
	b.seeNo("main", "cannot be indexed")
}
