package api_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

// eachRoute visits those of the OpenAPI document that need a token, with x for each name in the path.
func eachRoute(t *testing.T, s *servicetest.Service, visit func(method, path string)) {
	count := 0
	for path, methods := range s.Get("/openapi.json").At("paths").(*value.Object).All() {
		for _, method := range methods.(*value.Object).Keys() {
			if path != "/healthz" && path != "/readyz" && path != "/openapi.json" && path != "/hooks/{topic}" && !strings.HasPrefix(path, "/v1/sign-in") {
				visit(strings.ToUpper(method), regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x"))
				count++
			}
		}
	}
	if count < 50 {
		t.Fatalf("there are only %d routes", count)
	}
}

func TestEveryRouteAsksWhoAndForWhom(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		s.AddClient("shop")
		stranger := s.AddClient("stranger").With("X-Acp-Orchestrate-As-Clientid", "shop", "Referrer", "test")
		eachRoute(t, s, func(method, path string) {
			s.With("Authorization", "Bearer wrong").Expect(http.StatusUnauthorized, method, path, "")
			stranger.Expect(http.StatusForbidden, method, path, "")
			if !strings.HasSuffix(path, "/call") { // whose query has the flow's parameters
				s.Expect(http.StatusUnprocessableEntity, method, path+"?unheard_of=1", "", "unheard_of")
			}
		})
	})
}

func TestNoGrantReachesTheServiceOrTheGrants(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		deputy := s.AddClient("deputy").With("X-Acp-Orchestrate-As-Clientid", "admin", "Referrer", "test")
		s.Post("/v1/users", `{client_id: deputy, operations: [read, trigger, manage]}`)
		closed := regexp.MustCompile(`^/(metrics|v1/(users|tokens|airflow|pools/|clients|deleted-clients|topics(/x(/versions|/source|/rollback|/refusals)?)?$))`)
		eachRoute(t, s, func(method, path string) {
			reply, err := deputy.Try(method, path, "")
			servicetest.Must(t, err)
			// An event for a topic that is not there is refused too, so that its name is not given away.
			if want := closed.MatchString(path) || method == "POST" && (path == "/v1/pools" || path == "/v1/topics/x/events"); (reply.Status == http.StatusForbidden) != want {
				t.Errorf("%s %s: got %d %s", method, path, reply.Status, reply.Body)
			}
		})
	})
}

func TestEachKindOfRefusalHasItsStatus(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		config := servicetest.Config(t)
		config.Limits.EventBytes, config.Limits.Backlog = 2000, 1
		s := servicetest.StartInMemory(t, config)
		s.Post("/v1/topics", `{name: in}`)
		s.Post("/v1/pools", `{name: shut, slots: 0}`)
		s.Post("/v1/workflows", `{name: w, pool: shut, nodes: {a: {body: 1}}}`)
		s.Run("w", "{}")
		servicetest.Pass(3 * time.Second)

		s.With("X-Acp-Orchestrate-As-Clientid", "shop").Expect(400, "GET", "/v1/runs", "", "referrer")
		s.Expect(403, "POST", "/v1/topics/pollen.rules/events", "{}", "built-in")
		s.Expect(404, "GET", "/v1/workflows/v", "", "there is no workflow")
		s.Expect(405, "PATCH", "/v1/runs", "", "GET")
		s.Expect(409, "POST", "/v1/topics", `{name: in}`, "already exists")
		s.Expect(413, "POST", "/v1/topics/in/events", `{"a": "`+strings.Repeat("x", 2000)+`"}`, "limit")
		s.With("Content-Encoding", "compress").Expect(415, "POST", "/v1/topics/in/events", "{}", "Content-Encoding")
		s.Expect(422, "POST", "/v1/rules", `{name: r, topic: in, match: "a ==", run: w}`, `"column"`)
		s.Expect(429, "POST", "/v1/workflows/w/runs", "{}", "backlog limit")
	})
}

func TestACallEndsAtItsTimeout(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		s.Post("/v1/workflows", `{name: w, timeout: 2s, nodes: {a: {body: "throw 1", retry: {interval: 1h}}}}`)
		started := time.Now()
		s.Expect(504, "GET", "/v1/workflows/w/call", "", `"code":"timeout"`)
		if took := time.Since(started); took != 2*time.Second {
			t.Errorf("it took %v", took)
		}
	})
}
