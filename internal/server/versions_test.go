package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestVersionsSayWhoChangedWhatAndCanBeSavedAnew(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		ci := s.Bearing(s.AddToken("ci", "author"))
		const path = "/v1/workflows/w"
		first := ci.Expect(201, "PUT", path, `{definition: "nodes: {a: {body: '@_/a.js'}} # one", files: {a.js: "1"}}`)
		wantFields(t, first, "updated_by", "ci")
		ci.Expect(409, "POST", path+"/rollback", "", "no earlier version")
		ci.Put(path, `{nodes: {b: {body: "2"}}}`)
		ci.With("If-Match", first.Text("etag")).Expect(412, "POST", path+"/rollback", "")
		ci.Expect(204, "DELETE", path, "")
		wantFields(t, s.Get(path+"?version=2"), "nodes.0", "b", "version", "2")
		s.Expect(404, "GET", path+"?version=3", "", "is its deletion")
		s.Expect(422, "GET", path+"?version=first", "")
		s.Expect(404, "GET", "/v1/workflows/nothing/versions", "")
		s.Expect(404, "GET", "/v1/workflows/%00/versions", "")

		wantFields(t, ci.Expect(200, "POST", path+"/rollback", ""), "version", "4", "nodes.0", "b")
		wantFields(t, ci.Expect(200, "POST", path+"/rollback", `{"version": 1}`), "definition", first.Text("definition"), "files", `{"a.js":"1"}`)
		s.Expect(200, "POST", path+"/call", "", "1")
		versions := s.List(path + "/versions")
		wantColumn(t, versions, "change", "created", "updated", "deleted", "created", "updated")
		wantFields(t, versions[2], "version", "3", "actor", "admin", "by", "ci")
		wantFields(t, s.Get(path+"/versions?limit=1"), "items.0.note", "rolled back to version 1")
		s.AddClient("ann").Expect(404, "GET", path+"/versions", "")
	})
}

func TestNoVersionGivesAwayASecretOrRevivesAToken(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	for _, password := range []string{"hunter1", "hunter2"} {
		for path, body := range map[string]string{
			"/v1/secrets/A":     "value: " + password,
			"/v1/connections/a": "postgres: postgres://ann:" + password + "@db.example/shop # was " + password,
		} {
			_, err := s.Try("PUT", path, body)
			servicetest.Must(t, err)
		}
	}
	for _, path := range []string{"/v1/secrets/A", "/v1/connections/a"} {
		wantColumn(t, s.List(path+"/versions"), "version", "1", "2")
		for _, below := range []string{"?version=1", "?version=2", "/source", "/source?version=1"} {
			if body := s.Get(path + below).Body; strings.Contains(body, "hunter") || strings.Contains(body, "sealed") {
				t.Errorf("%s%s gives %s", path, below, body)
			}
		}
	}
	s.Expect(409, "POST", "/v1/secrets/A/rollback", "", "erased")
	s.Expect(405, "PATCH", "/v1/secrets/A", "value: b")
	s.Expect(422, "POST", "/v1/connections/a/rollback", "", "write the password again")

	// Only who may change a connection can tell a right guess at its password from a wrong one.
	guess := `{"definitions": [{"kind": "connection", "name": "a", "text": "postgres: postgres://ann:wrong@db.example/shop"}]}`
	wantFields(t, s.Expect(200, "POST", "/v1/deployments/plan", guess), "steps.0.action", "update")
	wantFields(t, s.Expect(200, "POST", "/v1/deployments/plan", strings.Replace(guess, "wrong", "hunter2", 1)), "steps.0.action", "none")
	wantFields(t, s.Bearing(s.AddToken("look", "viewer")).Expect(200, "POST", "/v1/deployments/plan", guess), "steps.0.action", "none")

	revoked := s.AddClient("ann")
	s.Put("/v1/clients/ann", `{email: new@shop.example}`)
	current := s.Bearing(s.Expect(200, "POST", "/v1/clients/ann/token", "").Text("token"))
	wantFields(t, s.Expect(200, "POST", "/v1/clients/ann/rollback", `{"version": 1}`), "email", "ann@shop.example")
	revoked.Expect(401, "GET", "/v1/me", "")
	current.Get("/v1/me")
	s.Expect(204, "DELETE", "/v1/clients/ann", "")
	s.Expect(409, "POST", "/v1/clients/ann/rollback", "", "restore")
	current.Expect(401, "GET", "/v1/me", "")
}

func TestAPatchLeavesTheOtherKeysAndTheComments(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", echoWorkflow)
	const text = "# Bills.\ntopic: in\nmatch: n > 1 # not samples\nrun: echo\n"
	etag := s.Expect(201, "PUT", "/v1/rules/r", text).Text("etag")
	wantFields(t, s.Expect(200, "PATCH", "/v1/rules/r", `{"enabled": false}`), "enabled", "false", "match", "n > 1")
	wantFields(t, s.Get("/v1/rules/r/source"), "text", text+"enabled: false\n")
	s.With("If-Match", etag).Expect(412, "PATCH", "/v1/rules/r", `{"enabled": true}`)
	s.Expect(422, "PATCH", "/v1/rules/r", `{"enabeld": true}`, "did you mean")
	s.Expect(422, "PATCH", "/v1/rules/r", `[]`)
	s.Expect(404, "PATCH", "/v1/rules/nothing", `{"enabled": true}`)
	s.Expect(200, "PATCH", "/v1/rules/r", `{"enabled": null}`)
	wantFields(t, s.Get("/v1/rules/r/source"), "text", text)
}

func TestAnOperatorPausesWhatAServedProjectDefines(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		config.Project = t.TempDir()
		write := func(path, text string) {
			servicetest.Must(t, os.MkdirAll(filepath.Join(config.Project, filepath.Dir(path)), 0o700))
			servicetest.Must(t, os.WriteFile(filepath.Join(config.Project, path), []byte(text), 0o600))
		}
		write("pools/ovens.yaml", `slots: 3`)
		write("workflows/echo.yaml", strings.Replace(echoWorkflow, "{", "{pool: ovens, ", 1))
		write("rules/all.yaml", `{topic: in, match: n > 0, run: echo}`)
		s := servicetest.Start(t, config)
		token := s.AddToken("oncall", "operator")
		operator := s.Bearing(token)
		operator.Expect(403, "PATCH", "/v1/rules/all", `{"paused": true}`)
		wantFields(t, operator.Expect(200, "POST", "/v1/rules/all/pause", ""), "state", "paused", "updated_by", "oncall")
		wantFields(t, operator.Expect(200, "POST", "/v1/pools/ovens/pause", ""), "slots", "0", "resumes_with", "3")
		s.Send("in", numbered(1, 3)...)
		s.Await("/v1/audit?outcome=paused&kind=match", 2)

		// The pause outlasts an edit, a new name while another file is broken, and a restart.
		write("workflows/broken.yaml", `nodes: 1`)
		write("pools/ovens.yaml", `slots: 4`)
		servicetest.Must(t, os.Rename(filepath.Join(config.Project, "rules/all.yaml"), filepath.Join(config.Project, "rules/each.yaml")))
		servicetest.Eventually(t, "the edits", func() bool {
			return slices.Equal(servicetest.Column(s.List("/v1/rules"), "name"), []string{"each"}) && s.Get("/v1/pools/ovens").Text("resumes_with") == "4"
		})
		s.Stop()
		servicetest.Must(t, os.Remove(filepath.Join(config.Project, "workflows/broken.yaml")))
		s = servicetest.Start(t, config)
		operator = s.Bearing(token)
		wantFields(t, s.Get("/v1/rules/each"), "state", "paused", "queued", "2")

		wantFields(t, operator.Expect(200, "POST", "/v1/rules/each/resume", ""), "state", "enabled")
		s.Await("/v1/runs?status=queued", 2)
		wantFields(t, operator.Expect(200, "POST", "/v1/pools/ovens/resume", ""), "slots", "4")
		wantResults(t, s, "each", "1", "2")
		wantColumn(t, s.List("/v1/pools/ovens/versions"), "change", "created", "paused", "updated", "resumed")
	})
}

func TestResumingRestoresWhatWasThere(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	ann := s.AddClient("ann")
	ann.Post("/v1/workflows", echoWorkflow)
	s.Post("/v1/workflows", echoWorkflow)
	s.Post("/v1/pools", "name: ovens\nslots: 3 # measured\n")
	post := func(c *servicetest.Client, path string) servicetest.Reply {
		return c.Expect(http.StatusOK, "POST", path, "")
	}

	const own = "/v1/pools/ann%2Fecho"
	wantColumn(t, ann.List("/v1/pools"), "name", "ann/echo")
	ann.Expect(403, "POST", "/v1/pools/admin%2Fecho/pause", "")
	ann.Expect(403, "POST", "/v1/pools/ovens/pause", "")
	ann.Expect(403, "GET", "/v1/pools/ovens/versions", "")
	wantFields(t, post(ann, own+"/pause"), "slots", "0", "paused", "true")
	wantFields(t, post(ann, own+"/resume"), "slots", "16", "defined_slots", "null")
	ann.Put(own, `{slots: 5}`)
	post(ann, own+"/pause")
	post(ann, own+"/pause")
	wantFields(t, post(ann, own+"/resume"), "slots", "5")
	ann.Put(own, `{slots: 0}`)
	wantFields(t, post(ann, own+"/resume"), "slots", "5")
	wantFields(t, ann.Expect(200, "POST", own+"/rollback", `{"version": 2}`), "slots", "16")
	wantFields(t, ann.Get(own+"?version=3"), "slots", "5")

	s.Expect(200, "PATCH", "/v1/workflows/echo", `{slots: 7}`)
	s.Expect(200, "PATCH", "/v1/workflows/echo", `{slots: 0}`)
	wantFields(t, post(s.Client, "/v1/pools/admin%2Fecho/resume"), "slots", "7")

	post(s.Client, "/v1/pools/ovens/pause")
	wantFields(t, s.Expect(200, "PATCH", "/v1/pools/ovens", `{description: hot}`), "slots", "0")
	wantFields(t, s.Expect(200, "PATCH", "/v1/pools/ovens", `{slots: 4}`), "slots", "4")
	s.Expect(200, "PATCH", "/v1/pools/ovens", `{slots: 0}`)
	post(s.Client, "/v1/pools/ovens/resume")
	wantFields(t, s.Get("/v1/pools/ovens/source"), "text", "name: ovens\nslots: 4 # measured\ndescription: hot\n")

	const rule = `{topic: in, match: n > 0, run: echo`
	s.Expect(201, "PUT", "/v1/rules/r", rule+`, paused: true}`)
	wantFields(t, post(s.Client, "/v1/rules/r/resume"), "state", "enabled")
	post(s.Client, "/v1/rules/r/pause")
	wantFields(t, s.Put("/v1/rules/r", rule+`, description: mended}`), "state", "paused")
	wantFields(t, s.Put("/v1/rules/r", rule+`, paused: false}`), "state", "enabled")
}
