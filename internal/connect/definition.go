// Package connect gives flows the systems that they name with connection.
//
// A [Definition] is what a user wrote. A [Keeper] fills in its vars and secrets for each call, and keeps what is
// costly to make for as long as those stay the same: an endpoint with its token and TLS client, or a database's
// pool. A pace spaces the calls of one connection over all instances, by the arithmetic in turns.go.
package connect

import (
	"net/http"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/lang/web"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
)

// The systems that a connection may lead to. Each is also its key.
const (
	HTTP     = "http"
	Postgres = "postgres"
	MySQL    = "mysql"
	SQLite   = "sqlite"
)

// Keys describe a connection.
type Keys struct {
	System systemChoice `key:"system,filled"`
	Rate   Rate         `key:"rate" doc:"The most calls of all runs together, such as 10/s, 600/m or 5000/h. They are spaced evenly."`
}

// A Definition is a connection as it was written. It is immutable.
type Definition struct {
	System string
	Rate   Rate

	http    *httpKeys // or else:
	address setting   // of the database
	holes   []web.Hole
}

// Definition returns what the keys say.
func (k *Keys) Definition() *Definition {
	d := &Definition{System: k.System.name, Rate: k.Rate}
	switch keys := k.System.keys.(type) {
	case *httpKeys:
		d.http = keys
	case *setting:
		d.address = *keys
	}
	for _, s := range d.settings() {
		d.holes = append(d.holes, s.Holes...)
	}
	return d
}

// Holes lists the vars and secrets that it needs. The caller must not change the list.
func (d *Definition) Holes() []web.Hole { return d.holes }

func (d *Definition) settings() []setting {
	h := d.http
	if h == nil {
		return []setting{d.address}
	}
	all := []setting{h.URL, h.TLS.CA, h.TLS.Cert, h.TLS.Key}
	if h.Basic != nil {
		all = append(all, h.Basic.Username, h.Basic.Password)
	}
	named := h.headers()
	if o := h.OAuth2; o != nil {
		all, named = append(append(all, o.TokenURL, o.ClientID, o.ClientSecret), o.Scopes...), append(named, o.Params...)
	}
	for _, entry := range named {
		all = append(all, entry.Value)
	}
	return all
}

// A systemChoice is the one key that says what a connection leads to, and what was read from it.
type systemChoice struct {
	name string
	keys any
}

// Rows implements [spec.Table].
func (*systemChoice) Rows() []spec.Row {
	address := func() any { return new(setting) }
	return []spec.Row{
		{Key: HTTP, Doc: "A server for web nodes: its URL, or {url, header, oauth2, basic, tls}.", New: func() any { return new(httpKeys) }},
		{Key: Postgres, Doc: "A PostgreSQL database for sql nodes, as postgres://user:password@host/name.", New: address},
		{Key: MySQL, Doc: "A MySQL or MariaDB database for sql nodes, as mysql://user:password@host/name.", New: address},
		{Key: SQLite, Doc: "A SQLite file for sql nodes. Only the admin may have one.", New: address},
	}
}

// Choose implements [spec.Table].
func (c *systemChoice) Choose(key *document.Node, keys any) { *c = systemChoice{key.Text, keys} }

// A setting is text that may have vars and secrets.
type setting struct {
	web.Setting
	node *document.Node // nil if it was left out
}

// Read implements [spec.Type].
func (s *setting) Read(r *spec.Reader, n *document.Node, what string) {
	*s = setting{web.ReadSetting(n, what, &r.Checker), n}
	for _, found := range s.Foreign {
		r.Addf(n.Within(found.Line, found.Column), "%s would be sent as it is; write #{secret.%s} or #{var.%[2]s}", found.Text, found.Expr)
	}
	if n.Kind == document.Scalar && strings.TrimSpace(n.Text) == "" && slices.Contains([]string{Postgres, MySQL, SQLite}, what) {
		r.Addf(n.Position, "%s needs the database's address", what)
	}
}

// Schema implements [spec.Type].
func (*setting) Schema() string { return new(spec.Text).Schema() }

// check reports at load what is wrong with a setting that has no placeholder.
func (s setting) check(r *spec.Reader, what string, check func(string) error) {
	if text, fixed := s.Fixed(); fixed && text != "" {
		if err := check(text); err != nil {
			r.Addf(s.node.Position, "%s %v", what, err)
		}
	}
}

func checkAddress(text string) error {
	_, err := web.ParseAddress(text)
	return err
}

type httpKeys struct {
	URL     setting           `key:"url,required,short" doc:"The address that the nodes' paths lie under. Without a scheme it is https."`
	Header  spec.Map[setting] `key:"header" entry:"the header %s" doc:"Headers for every request. A node's own header of the same name wins."`
	Headers spec.Map[setting] `key:"headers" entry:"the header %s" doc:"Another name for header."`
	OAuth2  *oauth2Keys       `key:"oauth2" doc:"Gets a token with the client credentials grant, and renews it."`
	Basic   *basicKeys        `key:"basic" doc:"Basic authentication."`
	TLS     tlsKeys           `key:"tls" doc:"A certificate authority of the server's own, and a client certificate."`
}

func (k *httpKeys) headers() spec.Map[setting] { return slices.Concat(k.Header, k.Headers) }

// Check implements [spec.Checked].
func (k *httpKeys) Check(r *spec.Reader, n *document.Node) {
	k.URL.check(r, "url", checkAddress)
	if k.OAuth2 != nil && k.Basic != nil {
		r.Addf(n.Get("basic").Position, "a connection has either oauth2 or basic, since each sets the header Authorization")
	}
	for _, header := range k.headers() {
		name := header.Key.Value
		text, _ := header.Value.Fixed()
		if err := web.CheckHeader(name, strings.TrimSpace(text)); err != nil {
			r.Addf(header.Key.At, "%v", err)
		} else if header.Node.IsNull() {
			r.Addf(header.Key.At, "the header %s has no value", name)
		} else if http.CanonicalHeaderKey(name) == "Authorization" && (k.OAuth2 != nil || k.Basic != nil) {
			r.Addf(header.Key.At, "oauth2 and basic set the header Authorization themselves; leave out one or the other")
		}
	}
}

type basicKeys struct {
	Username setting `key:"username,required" doc:"The user's name, or an API key that stands in its place."`
	Password setting `key:"password" doc:"The password, best as #{secret.NAME}."`
}

type oauth2Keys struct {
	TokenURL     setting           `key:"token_url,required" doc:"Where tokens are issued."`
	ClientID     setting           `key:"client_id,required" doc:"The client's id."`
	ClientSecret setting           `key:"client_secret" doc:"The client's secret, best as #{secret.NAME}. A client certificate may stand in for it."`
	Scopes       []setting         `key:"scopes" doc:"The scopes to ask for."`
	Params       spec.Map[setting] `key:"params" doc:"Further fields for the token's request, such as audience."`
}

// Check implements [spec.Checked].
func (k *oauth2Keys) Check(r *spec.Reader, _ *document.Node) {
	k.TokenURL.check(r, "token_url", checkAddress)
	for _, param := range k.Params {
		if own := map[string]string{"scope": "scopes", "client_id": "client_id", "client_secret": "client_secret"}[param.Key.Value]; own != "" {
			r.Addf(param.Key.At, "write this as %s, beside params", own)
		}
	}
}

type tlsKeys struct {
	CA   setting `key:"ca" doc:"PEM certificates to trust in place of the system's."`
	Cert setting `key:"cert" doc:"The client's certificate, in PEM."`
	Key  setting `key:"key" doc:"That certificate's private key, in PEM, best as #{secret.NAME}."`
}

// Check implements [spec.Checked].
func (k *tlsKeys) Check(r *spec.Reader, n *document.Node) {
	if k.Cert.IsEmpty() != k.Key.IsEmpty() {
		r.Addf(n.Position, "a client certificate needs both cert and key")
	}
	k.CA.check(r, "ca", checkPEM)
	k.Cert.check(r, "cert", checkPEM)
	k.Key.check(r, "key", checkPEM)
}
