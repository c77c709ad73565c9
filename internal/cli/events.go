package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/inspect"
	"github.com/pollen-flow/pollen/value"
)

// followPause is how long --follow waits before it asks again.
const followPause = 300 * time.Millisecond

type eventPrinter struct {
	remote
	topic, since, match string
	last                countFlag
	follow, transformed bool

	out       *bufio.Writer
	splitFrom string          // of the event that was printed last
	said      map[string]bool // the notes that have been printed
}

// A keptPage is an [inspect.KeptPage] whose items keep their text.
type keptPage struct {
	Items  []client.Reply[inspect.RecentEvent] `json:"items"`
	Next   *string                             `json:"next"`
	Follow string                              `json:"follow"`
	Missed bool                                `json:"missed"`
}

func eventsCommand() *cobra.Command {
	p := &eventPrinter{said: map[string]bool{}}
	cmd := &cobra.Command{
		Use:   "events TOPIC",
		Short: "Print the events that a service's topic keeps",
		Long: `Print a topic's events as JSON Lines, oldest first and as they were sent, so that pollen send
and pollen replay can read them. With --json, each line also has the message id, time and position.`,
		Example: "  pollen events orders --since 1h --match 'total > 100'\n  pollen events orders --limit 10 --follow",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: p.complete(false, p.readableTopics),
		RunE: p.run(p.print),
	}
	p.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&p.since, "since", "", "only those received since then: a `DURATION` or a time")
	flags.StringVar(&p.match, "match", "", "only those that this `PQL` matches, as a rule would")
	flags.Var(&p.last, "limit", "only the last N of them")
	flags.BoolVarP(&p.follow, "follow", "f", false, "go on printing events as they arrive")
	flags.BoolVar(&p.transformed, "transformed", false, "print them as rules see them, after the topic's split, filter and transform")
	return cmd
}

func (p *eventPrinter) readableTopics(ctx context.Context, _ []string) (names []string) {
	me, _ := client.Get[api.Me](ctx, p.client, "me") // then there is nothing to offer
	for _, topic := range me.Value.Topics {
		if topic.Read {
			names = append(names, topic.Name)
		}
	}
	return names
}

func (p *eventPrinter) print(ctx context.Context, args []string) (err error) {
	p.topic, p.out = args[0], bufio.NewWriter(p.cmd.OutOrStdout())
	var cursor string
	if p.last > 0 {
		if cursor, err = p.printLast(ctx); err != nil || !p.follow {
			return err
		}
	}
	for {
		page, err := p.fetch(ctx, "oldest", cursor, 1000)
		switch {
		case p.follow && ctx.Err() != nil: // which is how following ends
			return nil
		case p.follow && cursor != "" && (errors.Is(err, client.ErrUnreachable) || client.Status(err) >= http.StatusInternalServerError):
			p.note("The service does not answer. Trying on; no event is lost meanwhile.")
		case err != nil:
			return err
		default:
			if page.Missed {
				fmt.Fprintln(p.cmd.ErrOrStderr(), "The topic deleted some events before they could be printed.")
			}
			if cursor, err = page.Follow, p.write(page.Items); err != nil || page.Next == nil && !p.follow {
				return err
			}
		}
		if page.Next == nil {
			duty.Sleep(ctx, followPause, nil)
		}
	}
}

// printLast prints the latest events, and returns the cursor for those that come after them.
func (p *eventPrinter) printLast(ctx context.Context) (follow string, _ error) {
	var events []client.Reply[inspect.RecentEvent]
	for cursor := new(""); cursor != nil && len(events) < int(p.last); {
		page, err := p.fetch(ctx, "newest", *cursor, min(int(p.last)-len(events), 1000))
		if err != nil {
			return "", err
		}
		events, cursor, follow = append(events, page.Items...), page.Next, follow+page.Follow
	}
	slices.Reverse(events)
	return follow, p.write(events)
}

func (p *eventPrinter) fetch(ctx context.Context, order, cursor string, limit int) (keptPage, error) {
	query := url.Values{"order": {order}, "cursor": {cursor}, "limit": {strconv.Itoa(limit)}, "since": {p.since}, "match": {p.match}}
	reply, err := client.Do[keptPage](ctx, p.client, client.Request{Method: http.MethodGet, Path: client.Path("topics", p.topic, "events"), Query: query})
	return reply.Value, err
}

func (p *eventPrinter) write(events []client.Reply[inspect.RecentEvent]) error {
	// Only one of the events that a split made has what they were made from.
	wholes := map[string]*value.Object{}
	for _, event := range events {
		if event.Value.SplitFrom != "" && event.Value.Sent != nil {
			wholes[event.Value.SplitFrom] = event.Value.Sent
		}
	}
	for _, event := range events {
		if p.json {
			fmt.Fprintf(p.out, "%s\n", event.JSON)
		} else if object := p.objectOf(event.Value, wholes[event.Value.SplitFrom]); object != nil {
			fmt.Fprintln(p.out, object)
		}
	}
	return p.out.Flush()
}

// objectOf gives what to print for an event, or nil. whole is what a split made it from, if that is known.
func (p *eventPrinter) objectOf(event inspect.RecentEvent, whole *value.Object) *value.Object {
	switch {
	case p.transformed:
		return event.Event
	case whole != nil && event.SplitFrom == p.splitFrom:
		return nil
	case whole != nil:
		p.splitFrom = event.SplitFrom
		return whole
	case event.Sent != nil:
		return event.Sent
	case event.Changed:
		p.note("These events are as rules see them. Only the admin may see them as they were sent.")
	case event.Dropped == "undecodable":
		p.note("Records that cannot be decoded are left out.")
	}
	return event.Event
}

// note says something once.
func (p *eventPrinter) note(text string) {
	if !p.said[text] {
		p.said[text] = true
		fmt.Fprintln(p.cmd.ErrOrStderr(), text)
	}
}
