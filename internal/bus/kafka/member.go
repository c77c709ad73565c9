package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/duty"
)

const (
	commitEvery = 100 * time.Millisecond
	// Members learn of a rebalance from a heartbeat, so this bounds how soon a new topic is read.
	heartbeat = 500 * time.Millisecond
	// A partition that is resumed or newly assigned waits for the fetch that is under way.
	fetchWait = 250 * time.Millisecond
	// A commit or a goodbye that takes longer is given up: it would only have spared some redelivery.
	farewell = 3 * time.Second
)

// A member is this instance's place in the consumer group.
type member struct {
	*Bus
	handle     bus.Handler
	group      *kgo.Client
	joined     chan struct{}      // closed once group is set, which the callbacks may precede
	stop       context.CancelFunc // ends the loops
	cut        context.CancelFunc // ends the requests of group
	loops      sync.WaitGroup
	progressed duty.Bell

	committing sync.Mutex // keeps a commit from outliving the ownership of its partition

	owning     sync.Mutex
	sources    map[string]source
	partitions map[partitionID]*partition
}

type partitionID struct {
	name   string
	number int32
}

func (b *Bus) join(sources map[string]source, handle bus.Handler) (_ *member, err error) {
	m := &member{
		Bus: b, handle: handle, joined: make(chan struct{}), progressed: duty.NewBell(),
		sources: sources, partitions: map[partitionID]*partition{},
	}
	var connected context.Context
	connected, m.cut = context.WithCancel(context.Background())
	m.group, err = b.newClient(
		kgo.WithContext(connected),
		kgo.ConsumerGroup(b.config.Group),
		kgo.ConsumeTopics(slices.Collect(maps.Keys(sources))...),
		kgo.Balancers(newBalancer()),
		kgo.SessionTimeout(b.config.SessionTimeout),
		kgo.HeartbeatInterval(heartbeat),
		kgo.RebalanceTimeout(3*b.config.SessionTimeout),
		kgo.FetchMaxWait(fetchWait),
		kgo.WithPools(new(buffers)),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(m.take),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, gone map[string][]int32) { m.release(gone, true) }),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, gone map[string][]int32) { m.release(gone, false) }),
	)
	if err != nil {
		m.cut()
		return nil, err
	}
	close(m.joined)
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.loops.Go(func() { m.poll(ctx) })
	m.loops.Go(func() {
		for duty.Sleep(ctx, time.Second, m.progressed) {
			m.committing.Lock()
			m.commit(ctx, m.owned())
			m.committing.Unlock()
			duty.Sleep(ctx, commitEvery, nil)
		}
	})
	return m, nil
}

// follow takes on new topics and partitions. It reports false if a topic has gone or
// been replaced, for which the member must leave and start afresh.
func (m *member) follow(sources map[string]source) bool {
	m.owning.Lock()
	known := m.sources
	for name, old := range known {
		if s, ok := sources[name]; !ok || s.stamp() != old.stamp() {
			m.owning.Unlock()
			return false
		}
	}
	m.sources = sources
	m.owning.Unlock()
	for name, s := range sources {
		if old, ok := known[name]; !ok {
			m.group.AddConsumeTopics(name)
		} else if s.partitions != old.partitions {
			m.group.ForceMetadataRefresh()
		}
	}
	return true
}

// leave commits what is decided, and hands the partitions to the others at once.
func (m *member) leave() {
	m.stop()
	m.loops.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = m.group.LeaveGroupContext(ctx) // or else the session times out
	m.cut()
	m.group.Close()
	for _, p := range m.owned() {
		p.stop()
	}
}

func (m *member) owned() []*partition {
	m.owning.Lock()
	defer m.owning.Unlock()
	return slices.Collect(maps.Values(m.partitions))
}

// take starts work on newly assigned partitions, and says where to fetch each from.
func (m *member) take(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	<-m.joined
	sources, assigned := map[string]source{}, map[string][]int32{}
	m.owning.Lock()
	for name, partitions := range offsets {
		if s, ok := m.sources[name]; ok {
			sources[name], assigned[name] = s, slices.Collect(maps.Keys(partitions))
		}
	}
	m.owning.Unlock()
	m.release(assigned, false) // an assignment that was interrupted is made again

	all, err := m.measureAssigned(ctx, sources, assigned)
	if err != nil {
		return nil, err
	}
	m.owning.Lock()
	defer m.owning.Unlock()
	for name, numbers := range assigned {
		for _, number := range numbers {
			id, next := partitionID{name, number}, all[name][number].next
			offsets[name][number] = kgo.NewOffset().At(next.Offset).WithEpoch(next.Epoch)
			m.partitions[id] = m.startPartition(id, sources[name], next)
		}
	}
	m.host.Log.Debug("took Kafka partitions", "partitions", assigned)
	m.progressed.Ring() // to fix where they start, whatever times later records carry
	return offsets, nil
}

// measureAssigned keeps quiet about the moment in which new partitions have no leader.
func (m *member) measureAssigned(ctx context.Context, sources map[string]source, assigned map[string][]int32) (all spans, err error) {
	once := func(ctx context.Context) error {
		if all, err = m.measure(ctx, sources); err != nil {
			return err
		}
		for name, numbers := range assigned {
			if slices.ContainsFunc(numbers, func(number int32) bool { _, ok := all[name][number]; return !ok }) {
				return kerr.UnknownTopicOrPartition
			}
		}
		return nil
	}
	if once(ctx) == nil {
		return all, nil
	}
	duty.Sleep(ctx, fetchWait, nil)
	err = duty.Retry(ctx, m.host.Log, "find where Kafka partitions start", once)
	if err != nil {
		return nil, ctx.Err()
	}
	return all, nil
}

// release stops work on partitions. Unless they are lost already, it commits what is decided.
func (m *member) release(gone map[string][]int32, commit bool) {
	<-m.joined
	m.committing.Lock()
	defer m.committing.Unlock()
	var released []*partition
	m.owning.Lock()
	for name, numbers := range gone {
		for _, number := range numbers {
			if p := m.partitions[partitionID{name, number}]; p != nil {
				p.cancel()
				released = append(released, p)
				delete(m.partitions, p.partitionID)
			}
		}
	}
	m.owning.Unlock()
	for _, p := range released {
		p.stop()
	}
	m.group.ResumeFetchPartitions(gone)
	if commit {
		m.commit(m.group.Context(), released)
	}
}

// commit saves the progress of partitions. What fails is tried again with the next
// commit, or else redelivered.
func (m *member) commit(ctx context.Context, partitions []*partition) {
	offsets, moved := map[string]map[int32]kgo.EpochOffset{}, map[partitionID]*partition{}
	for _, p := range partitions {
		if next := *p.next.Load(); next.Offset != p.committed {
			if offsets[p.name] == nil {
				offsets[p.name] = map[int32]kgo.EpochOffset{}
			}
			offsets[p.name][p.number], moved[p.partitionID] = next, p
		}
	}
	if len(moved) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i].Metadata = new(moved[partitionID{topic.Topic, p.Partition}].source.stamp())
			}
		}
		return nil
	})
	m.group.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		if err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				if p := moved[partitionID{topic.Topic, answer.Partition}]; p != nil && answer.ErrorCode == 0 {
					p.committed = offsets[p.name][p.number].Offset
				}
			}
		}
	})
}

// poll hands fetched records to their partitions until ctx ends.
func (m *member) poll(ctx context.Context) {
	logged := map[string]time.Time{} // by topic
	for ctx.Err() == nil {
		fetches := m.group.PollFetches(ctx)
		fetches.EachError(func(name string, number int32, err error) {
			if ctx.Err() == nil && !m.away.Load() && (errors.As(err, new(*kgo.ErrDataLoss)) || time.Since(logged[name]) > time.Minute) {
				m.host.Log.Warn("cannot fetch from Kafka; will keep trying", "topic", name, "partition", number, "error", err)
				logged[name] = time.Now()
			}
		})
		var fed []*partition
		m.owning.Lock()
		for _, fetch := range fetches {
			for _, topic := range fetch.Topics {
				for _, fetched := range topic.Partitions {
					// Records of a topic's successor are for the member that comes after this one.
					p := m.partitions[partitionID{topic.Topic, fetched.Partition}]
					if p != nil && len(fetched.Records) > 0 && (topic.TopicID == p.source.id || topic.TopicID == [16]byte{}) {
						p.feed(fetched.Records)
						fed = append(fed, p)
					}
				}
			}
		}
		m.owning.Unlock()
		deadline := time.Now().Add(fetchWait)
		for _, p := range fed {
			p.awaitRoom(ctx, deadline)
		}
		m.group.AllowRebalance()
	}
}
