package pql

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/value"
)

// networks are the arguments of inNetwork.
type networks []netip.Prefix

func (p *parser) networks(args []node) (all networks) {
	for i := range args {
		if args[i].op != opLiteral || args[i].data == nil {
			p.failf(args[i].start, `a network must be a string literal, such as "10.0.0.0/8"`)
		}
		for _, literal := range elements(args[i].data) {
			all = append(all, p.network(args[i].start, literal))
		}
	}
	return all
}

func (p *parser) network(at int32, literal value.Value) netip.Prefix {
	text, _ := literal.(string)
	text = strings.TrimSpace(text)
	network, err := netip.ParsePrefix(text)
	if address, notAlone := netip.ParseAddr(text); notAlone == nil {
		network, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		p.failf(at, `%s is not a network; write one as in "10.0.0.0/8" or "2001:db8::/32", and several as separate arguments`, shorten(string(value.Marshal(literal))))
	}
	if network != network.Masked() {
		p.failf(at, "%q has bits set past its length; write %q for the network, or %q for that address alone", text, network.Masked(), network.Addr())
	}
	return unmapped(network)
}

// networksAmong picks the literals that are networks with a length, such as "10.0.0.0/8".
func networksAmong(literals []value.Value) (all networks) {
	for _, literal := range literals {
		if text, _ := literal.(string); strings.Contains(text, "/") {
			if network, err := netip.ParsePrefix(text); err == nil && network == network.Masked() {
				all = append(all, unmapped(network))
			}
		}
	}
	return all
}

// listedNetworks are those in the list of in or notIn. They are nil for any other test.
func listedNetworks(n *node) networks {
	if set, _ := n.data.(*valueSet); set != nil {
		return set.networks
	}
	return nil
}

func unmapped(network netip.Prefix) netip.Prefix {
	if network.Addr().Is4In6() {
		return netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network
}

// address reads an IP address as logs and headers give it: perhaps with a port or a zone, or as IPv4 inside IPv6.
func (e *evaluator) address(text string) (netip.Addr, bool) {
	e.spend(4 + len(text)/bytesPerStep)
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone(""), address.IsValid()
}

func (e *evaluator) inNetwork(subject value.Value, all networks) bool {
	return e.anyOf(subject, func(v value.Value) bool {
		text, _ := v.(string)
		address, ok := e.address(text)
		e.spend(len(all))
		return ok && slices.ContainsFunc(all, func(network netip.Prefix) bool { return network.Contains(address) })
	})
}

// addressKey orders addresses so that each network is one range.
func addressKey(address netip.Addr) []byte {
	return append([]byte{byte(address.BitLen())}, address.AsSlice()...)
}

func (a *analyzer) networkTerms(subject *node, all networks) []term {
	f := a.computed(computation{subject: subject, reading: asAddresses})
	if f == nil || len(all) == 0 {
		return nil
	}
	branches := make([][]term, len(all))
	for i, network := range all {
		first := addressKey(network.Addr())
		last := slices.Clone(first)
		for bit := network.Bits(); bit < network.Addr().BitLen(); bit++ {
			last[1+bit/8] |= 0x80 >> (bit % 8)
		}
		branches[i] = textRangeTerm(f, bounds[string]{string(first), string(last)})
	}
	return anyOneOf(branches)
}
