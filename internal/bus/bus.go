// Package bus carries topics: in the store, or on Kafka.
package bus

import (
	"context"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/store"
)

// The topics that the service writes itself.
const (
	Rules     = "pollen.rules"
	Lifecycle = "pollen.lifecycle"
	Errors    = "pollen.errors"
	Alerts    = "pollen.alerts"
)

// BuiltIn lists them.
var BuiltIn = []string{Rules, Lifecycle, Errors, Alerts}

// IsBuiltIn reports whether a name is in the space kept for them.
func IsBuiltIn(topic string) bool { return strings.HasPrefix(topic, "pollen.") }

// The headers of a record. HeaderOwner counts only on built-in topics.
const (
	HeaderMessageID   = "messageId"
	HeaderFallbackID  = "fallbackId" // stands in for the record's position as its id
	HeaderContentType = "content-type"
	HeaderEncoding    = "content-encoding"
	HeaderItem        = "pollen-item" // its number among the events that were posted together, and so share the sender's headers
	HeaderSent        = "sentAt"      // microseconds since 1970; orders the records of one Time in different partitions
	HeaderTraceparent = "traceparent"
	HeaderTracestate  = "tracestate"
	HeaderOwner       = "pollen-owner" // who may see the event
	HeaderDepth       = "pollen-depth" // of a run that it starts
	HeaderRoot        = "pollen-root"  // the event at the head of its chain
)

// HTTPPrefix starts the name under which a record keeps a header of the request that posted it. A sender's header thus never passes for one of those above.
const HTTPPrefix = "http-"

// NumberedID is the message id of one of the service's own events that has a serial number. Another
// installation has the same numbers, and the time keeps its runs from getting the same idempotency keys.
func NumberedID(kind string, number int64, at time.Time) string {
	return kind + "-" + strconv.FormatInt(number, 10) + "-" + strconv.FormatInt(at.UnixMicro(), 36)
}

// A Header is a name and a value that travel beside a record.
type Header struct{ Key, Value string }

// A Record is one message on a topic.
type Record struct {
	Key     string // records with one key stay in order
	Headers []Header
	Value   []byte // nil is a tombstone

	// Time is when the topic received it. It is set by the topic, unless the publisher has.
	Time time.Time
	// Partition and Offset are its position. Partition also tells a topic from an earlier one of its name.
	Partition string
	Offset    int64
	// Origin tells a record in the store from the one at its offset in any other store.
	Origin string

	// Item is set if this is not a record of the topic, but one of several events in such a record. Value is then its JSON.
	Item *Item `json:",omitzero"`
}

// An Item tells an event from the others of its record. A failure stores it.
type Item struct {
	Place   string // its number in each list that it came from, as in #2#5
	Ordinal int    // counts the items of the whole record
	ID      string // the message id of what it came from, followed by its number there
	Split   bool   // it came from the topic's split, and not from an array
	Given   bool   // ID is from the topic's id or its webhook, so it outranks what the item says of itself
}

// Header returns the last header of that name in any letter case, or "".
func (r *Record) Header(key string) string {
	for i := len(r.Headers) - 1; i >= 0; i-- {
		if strings.EqualFold(r.Headers[i].Key, key) {
			return r.Headers[i].Value
		}
	}
	return ""
}

// A Batch is consecutive records of one topic.
type Batch struct {
	Topic   string
	Records []Record
	// Consume must come before the decisions in the transaction that records those of the first
	// count records, if there is one. It reports false if another instance has decided any of them.
	Consume func(tx *store.Tx, count int) (bool, error)
	// Loss is set in a batch without records. The bus goes on past it once the handler has succeeded.
	Loss *Loss
}

// A Handler decides as many of a batch's first records as make a bounded piece of work, and returns
// how many. The rest are delivered again, and so are all after an error. Decided records and
// their bytes are reused, so it must copy what it keeps. One that cannot go on must return and not
// wait, since its records hold memory that other topics need.
type Handler func(context.Context, Batch) (decided int, err error)

// A Subscription asks for a topic's records from a time on. Once some are consumed,
// consumption goes on from there.
type Subscription struct {
	Topic string
	Since time.Time // zero is from the oldest
	// Registered tells a topic from an earlier one of its name, whose progress does not count.
	Registered time.Time
}

// A Bus holds topics and hands each record to one instance, at least once.
type Bus interface {
	// Publish returns once the records are on disk. Those without a key stay in order among themselves.
	Publish(ctx context.Context, topic string, records []Record) error
	// Subscribe adds topics to those that Consume reads, or changes them, and drops others.
	Subscribe(subscriptions []Subscription, dropped ...string)
	// Consume calls handle until ctx ends: concurrently for different partitions, and in order within one.
	Consume(ctx context.Context, handle Handler)
	// End marks where a topic ends now. It returns nil if it knows that all before there is decided.
	// It does not wait for a broker that is away: the mark then goes by time.
	End(ctx context.Context, topic string) (*Mark, error)
	// Horizon is a time before which every record of the topic has been decided.
	Horizon(ctx context.Context, topic string) (time.Time, error)
	// Progress says how far each topic has been decided.
	// If topics are given, it need measure only those.
	Progress(ctx context.Context, only ...string) (map[string]Progress, error)
	// Ping fails if the topics are on servers of their own, and those do not answer.
	Ping(ctx context.Context) error
	// IsOutside reports whether the topics are on servers of their own, which take records while no instance runs.
	IsOutside() bool
	// Scan yields the records that a topic has received since a time, up to now.
	Scan(ctx context.Context, topic string, since time.Time) iter.Seq2[[]Record, error]
	// Browse gives, for each partition of a topic, the records that it has received since a time, up to now.
	Browse(ctx context.Context, topic string, since time.Time) ([]Stretch, error)
}

// A Stretch is some offsets of one partition, which can be read in any order.
type Stretch struct {
	Label      string // its records' Partition
	First, End int64  // End is the offset after the last
	// Read gives the first few records from first until end, and the later offset from which to go on.
	// An offset may have no record, so there may be none.
	Read func(ctx context.Context, first, end int64) (records []Record, next int64, err error)
}

// Outgoing gathers records by topic. The zero value is ready to use.
type Outgoing map[string][]Record

// Add queues records for a topic.
func (o *Outgoing) Add(topic string, records ...Record) {
	if *o == nil {
		*o = Outgoing{}
	}
	(*o)[topic] = append((*o)[topic], records...)
}
