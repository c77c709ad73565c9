package runs

import (
	"net/http"
	"testing"
	"time"
)

func TestARunKeepsItsErrorIfTheStoreFailsBeforeItIsUndone(t *testing.T) {
	inWorld(t, func(w *world) {
		refuse := make(chan struct{})
		w.web.handle("/ship", func(reply http.ResponseWriter, _ *http.Request) {
			<-refuse
			reply.WriteHeader(http.StatusUnprocessableEntity)
		})
		w.resize(1)
		w.workflow(`{name: f, pool: p, nodes: {
			charge: {http: {url: "http://web.test/charge", verb: post}, undo: refund},
			ship: {http: {url: "http://web.test/ship"}, depends: [charge]},
			refund: {http: {url: "http://web.test/refund", verb: post}}}}`)
		w.start("f", "r")
		w.resize(0)
		close(refuse)
		w.did(nil, nil)

		w.sql(`ALTER TABLE steps RENAME TO unreadable`)
		w.resize(1)
		w.pass(time.Second)
		w.want("the calls while the steps cannot be read", w.web.paths, "[/charge /ship]")
		w.sql(`ALTER TABLE unreadable RENAME TO steps`)
		w.pass(2 * time.Second)

		w.want("the calls", w.web.paths, "[/charge /ship /refund]")
		w.want("the failures", w.failures(), "[r:http]")
	})
}
