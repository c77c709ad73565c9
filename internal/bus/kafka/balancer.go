package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A balancer deals out the partitions of each topic in turn. The sticky one evens only
// the totals, and so may give one instance the busy topic and another the idle ones.
// Unlike the plain round robin, it lets members go on deciding during a rebalance.
type balancer struct{ kgo.GroupBalancer }

func newBalancer() balancer { return balancer{kgo.CooperativeStickyBalancer()} }

func (balancer) ProtocolName() string { return "cooperative-roundrobin" }

func (b balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return group, group.MemberTopics(), nil
}

func (balancer) Balance(group *kgo.ConsumerBalancer, topics map[string]int32) kgo.IntoSyncAssignment {
	plan := kgo.RoundRobinBalancer().(kgo.ConsumerBalancerBalance).Balance(group, topics).(*kgo.BalancePlan)
	plan.AdjustCooperative(group)
	return plan
}
