package notify

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

func (c Config) check() error {
	if c.Server == "" {
		return nil
	}
	if _, err := c.client(); err != nil {
		return fmt.Errorf("--smtp must be host:port: %w", err)
	}
	if err := mail.NewMsg().From(c.From); err != nil {
		return fmt.Errorf("--mail-from must be a mail address, not %q", c.From)
	}
	if c.AdminEmail != "" && mail.NewMsg().To(c.AdminEmail) != nil {
		return fmt.Errorf("--admin-email must be a mail address, not %q", c.AdminEmail)
	}
	return nil
}

func (c Config) client() (*mail.Client, error) {
	host, portText, err := net.SplitHostPort(c.Server)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, err
	}
	options := []mail.Option{mail.WithPort(port), mail.WithTLSPolicy(mail.TLSOpportunistic), mail.WithTimeout(sendTimeout)}
	if port == mail.DefaultPortSSL {
		options = append(options, mail.WithSSL())
	}
	if c.Username != "" {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(c.Username), mail.WithPassword(c.Password))
	}
	return mail.NewClient(host, options...)
}

func (n *Notifier) recipients(owner string, wanted catalog.Notify) []string {
	if n.config.Server == "" {
		return nil
	}
	own := n.config.AdminEmail
	if client := n.catalog.Client(owner); client != nil {
		own = client.Email
	} else if !n.catalog.Exists(owner) {
		own = ""
	}
	all := slices.Compact(slices.Sorted(slices.Values(append([]string{own}, wanted.To...))))
	return slices.DeleteFunc(all, func(address string) bool { return address == "" })
}

func (n *Notifier) sendMail(ctx context.Context, what notice) error {
	message := mail.NewMsg()
	if err := errors.Join(message.From(n.config.From), message.To(what.To)); err != nil {
		return final{err}
	}
	subject, body := compose(what)
	message.Subject(subject)
	message.SetBodyString(mail.TypeTextPlain, body)
	message.SetMessageIDWithValue(fmt.Sprintf("%x@pollen", store.KeyOf(what.ID, what.To)))
	message.SetGenHeader("Auto-Submitted", "auto-generated")

	client, err := n.config.client()
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, message)
	if refused, ok := errors.AsType[*mail.SendError](err); ok && refused.ErrorCode() >= 500 {
		return final{err}
	}
	if message.IsDelivered() {
		return nil // a failure to say goodbye is no reason to send it twice
	}
	return err
}

func compose(what notice) (subject, body string) {
	parsed, _ := value.ParseDepth(what.Event, len(what.Event)) // written by the service
	event, _ := parsed.(*value.Object)
	kind, _ := event.Get("type")
	outcome := strings.TrimPrefix(value.Text(kind), "run.")

	var text strings.Builder
	fmt.Fprintf(&text, "A run of the workflow %s %s.\n\nRun: %s\n", what.Workflow, outcome, what.RunID)
	line := func(label string, from *value.Object, key string) {
		if v, _ := from.Get(key); v != nil {
			fmt.Fprintf(&text, "%s: %.4000s\n", label, value.Text(v))
		}
	}
	line("Rule", event, "rule")
	line("Message id", event, "message_id")
	line("Parameters", event, "params")
	line("Result", event, "result")
	failure, _ := event.Get("error")
	if failure, ok := failure.(*value.Object); ok {
		line("Node", failure, "node")
		line("Error code", failure, "code")
		line("Error", failure, "message")
	}
	return fmt.Sprintf("[pollen] %s %s", what.Workflow, outcome), text.String()
}
