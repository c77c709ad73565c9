// Package notify tells owners how their runs ended, by mail and by webhook. A notice is
// a job, written with the run's end, so it outlives a crash or a dead server.
package notify

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cluster/jobs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
)

const (
	sendTimeout = 15 * time.Second
	giveUpAfter = 72 * time.Hour
)

// Config says where mail goes. Without a Server none is sent.
type Config struct {
	Server             string // host:port
	Username, Password string
	From, AdminEmail   string
	TLS                string // auto (or ""), starttls, implicit or off
	CAFile             string // PEM certificates to trust in place of the system's
}

// A Notifier sends notices.
type Notifier struct {
	config    Config
	relay     *relay // nil without a server
	catalog   *catalog.Catalog
	outbound  *auth.Outbound
	telemetry *telemetry.Telemetry
	silence   silence
}

// GiveUp lists a notice that cannot be delivered among the failures. If it fails, the notice is tried again.
type GiveUp func(context.Context, *store.Failure) error

// A notice is one delivery. Mail and webhooks have a queue each, so that neither holds up the other.
type notice struct {
	ID       string `json:"id"` // the same at every try
	Owner    string `json:"owner"`
	Workflow string `json:"workflow"`
	RunID    string `json:"run_id"`
	To       string `json:"to"`    // an address, or a URL with its placeholders
	Event    []byte `json:"event"` // the run's last lifecycle event

	Secrets []string        `json:"secrets,omitempty"` // the names of those that sign a webhook
	Trace   telemetry.Trace `json:"trace,omitzero"`    // of the run
}

type (
	mailJob    struct{ notice }
	webhookJob struct{ notice }
)

func (mailJob) Kind() string    { return "mail" }
func (webhookJob) Kind() string { return "webhook" }

// New checks config, but does not call the mail server.
func New(config Config, c *catalog.Catalog, outbound *auth.Outbound, t *telemetry.Telemetry) (*Notifier, error) {
	relay, err := newRelay(config)
	if err != nil {
		return nil, err
	}
	return &Notifier{config: config, relay: relay, catalog: c, outbound: outbound, telemetry: t, silence: silence{probed: map[string]bool{}}}, nil
}

// Work has queue deliver the notices.
func (n *Notifier) Work(queue *jobs.Queue, giveUp GiveUp) {
	jobs.Handle(queue, 4, func(ctx context.Context, job *river.Job[mailJob]) error {
		return n.deliver(ctx, job.Args, job.Args.notice, job.CreatedAt, n.sendMail, giveUp)
	})
	jobs.Handle(queue, 64, func(ctx context.Context, job *river.Job[webhookJob]) error {
		return n.deliver(ctx, job.Args, job.Args.notice, job.CreatedAt, n.callWebhook, giveUp)
	})
}

// Jobs returns the notices that the end of a run calls for. id and event are its last lifecycle event's.
func (n *Notifier) Jobs(wanted catalog.Notify, run *store.Run, succeeded bool, id string, event []byte) (all []river.JobArgs) {
	trace := telemetry.Trace{Parent: run.Request.Traceparent, State: run.Request.Tracestate}
	to := func(target string) notice {
		return notice{id, run.Owner, run.Workflow, run.ID, target, event, nil, trace}
	}
	if wanted.Webhook != "" {
		job := webhookJob{to(wanted.Webhook)}
		job.Secrets = wanted.Secrets
		all = append(all, job)
	}
	if succeeded && wanted.MailSuccess || !succeeded && wanted.MailFailure {
		// One mail each, so that a refused address costs the others nothing.
		for _, address := range n.recipients(run.Owner, wanted) {
			all = append(all, mailJob{to(address)})
		}
	}
	return all
}

// Warning says why the mail that a workflow asks for will not be sent, or is "".
func (n *Notifier) Warning(workflow *catalog.Workflow) string {
	switch {
	case !workflow.Notify.MailSuccess && !workflow.Notify.MailFailure && !workflow.Notify.MailApproval:
		return ""
	case n.config.Server == "":
		return "no mail will be sent: the service was started without --smtp"
	case len(n.recipients(workflow.Owner, workflow.Notify)) == 0 && (workflow.Notify.MailSuccess || workflow.Notify.MailFailure):
		return "no mail will be sent: the owner has no address, and notify has no \"to\""
	}
	return ""
}

// final marks a failure that another try would not cure.
type final struct{ error }

// postponed marks a failure after which the server has asked for a pause.
type postponed struct {
	error
	pause time.Duration
}

func (n *Notifier) deliver(ctx context.Context, job river.JobArgs, what notice, since time.Time, send func(context.Context, notice) error, giveUp GiveUp) error {
	sendCtx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := send(sendCtx, what)
	if err == nil {
		n.telemetry.Notices.WithLabelValues(job.Kind(), "sent").Inc()
		return nil
	}
	n.telemetry.Notices.WithLabelValues(job.Kind(), "failed").Inc()
	age := time.Since(since)
	if errors.As(err, new(final)) || age > giveUpAfter {
		resume, _ := json.Marshal(what) // plain strings and bytes
		failure := &store.Failure{Owner: what.Owner, Data: what.Event, FailureDetail: store.FailureDetail{
			Kind: store.NoticeFailure, Code: job.Kind(), Message: err.Error(), Workflow: what.Workflow, RunID: what.RunID, Resume: resume,
		}}
		if err = giveUp(ctx, failure); err == nil {
			return nil
		}
	}
	pause := min(max(age/4, time.Second), 10*time.Minute)
	if asked, ok := errors.AsType[postponed](err); ok {
		pause = max(pause, asked.pause)
	}
	n.telemetry.Log.Warn("cannot send a notice; will try again", "channel", job.Kind(), "run_id", what.RunID, slog.Duration("in", pause), "error", err)
	return river.JobSnooze(pause)
}

// Redrive returns the job that tries a failed notice again.
func Redrive(failure *store.Failure) (river.JobArgs, error) {
	var what notice
	err := json.Unmarshal(failure.Resume, &what)
	if failure.Code == (mailJob{}).Kind() {
		return mailJob{what}, err
	}
	return webhookJob{what}, err
}
