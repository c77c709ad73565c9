package catalog

import (
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/lang/web"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
)

// Notify says who is told when a run ends.
type Notify struct {
	MailSuccess, MailFailure, MailApproval bool
	To                                     []string // beside the owner
	Webhook                                string   // with its placeholders
	Secrets                                []string // the names of those that sign it
}

type notifyKeys struct {
	Email   []string    `key:"email" words:"failure success approval" doc:"What sends mail: the endings, and a request for approval."`
	To      []spec.Text `key:"to" doc:"Addresses beside the owner's."`
	Webhook spec.Text   `key:"webhook" schema:"{type: string, pattern: '^[hH][tT][tT][pP][sS]?://|^#[{]'}" doc:"A URL that is told when a run ends. It may have #{var.NAME} and #{secret.NAME}."`
	Secret  []spec.Text `key:"secret,valued" doc:"The name of a secret that signs the webhook as Standard Webhooks says, or a list of names while it is rotated."`

	wanted Notify
}

// Check implements [spec.Checked].
func (k *notifyKeys) Check(r *spec.Reader, n *document.Node) {
	k.wanted = Notify{
		MailSuccess: slices.Contains(k.Email, "success"), Webhook: k.Webhook.Value, Secrets: secretNames(r, k.Secret, n.Get("secret")),
		MailFailure:  n.Get("email") == nil && len(k.To) > 0 || slices.ContainsFunc(k.Email, func(on string) bool { return on != "success" && on != "approval" }),
		MailApproval: n.Get("email") == nil && len(k.To) > 0 || slices.Contains(k.Email, "approval"),
	}
	for _, to := range k.To {
		k.wanted.To = append(k.wanted.To, mailAddress(r, to))
	}
	if len(k.Secret) > 0 && k.Webhook.Value == "" {
		r.Addf(k.Secret[0].At, `secret signs the webhook, so it needs the key "webhook"`)
	}
	if k.Webhook.Value != "" {
		checkWebhook(r, n.Get("webhook"))
	} else if given := n.Get("webhook"); given != nil {
		r.CheckData(given) // a placeholder without quotes is a comment
	}
}

// checkWebhook checks as much of the URL as is known without its vars and secrets.
func checkWebhook(r *spec.Reader, n *document.Node) {
	r.CheckText(n)
	valid := startOfWebhook.MatchString(n.Text)
	var placeholders document.Checker
	setting := web.ReadSetting(n, "webhook", &placeholders)
	for _, problem := range placeholders.Problems {
		r.Misreadf(problem.Position, n.Rewritten(asPlainURL(n.Text)), "%s", problem.Message)
	}
	if text, fixed := setting.Fixed(); fixed {
		u, err := url.Parse(text)
		valid = err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
	}
	if !valid {
		r.Addf(n.Position, "webhook must be a URL that starts with http:// or https://")
	}
}

// asPlainURL spells the address that a text gives if nothing in it is a placeholder. What follows a # is then never sent.
func asPlainURL(text string) string {
	sent, _, _ := strings.Cut(text, "#")
	return strings.NewReplacer("{", "%7B", "}", "%7D").Replace(sent)
}

var startOfWebhook = regexp.MustCompile(`(?i)^(https?://|#\{)`)

func mailAddress(r *spec.Reader, text spec.Text) string {
	address, err := mail.ParseAddress(text.Value)
	if err != nil {
		r.Addf(text.At, "%q is not a mail address", text.Value)
		return ""
	}
	return address.Address
}
