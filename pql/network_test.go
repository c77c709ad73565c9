package pql

import (
	"fmt"
	"strings"
	"testing"
)

func TestInNetwork(t *testing.T) {
	for networks, addresses := range map[string]map[string]bool{
		`"10.0.0.0/8"`: {
			`"10.0.0.0"`: true, `"10.255.255.255"`: true, `"11.0.0.0"`: false, `"9.255.255.255"`: false,
			`" 10.1.2.3 "`: true, `"10.1.2.3:443"`: true, `"::ffff:10.1.2.3"`: true, `["8.8.8.8", "10.1.2.3"]`: true,
			`"010.1.2.3"`: false, `"10.1.2"`: false, `"a00::1"`: false, `167838211`: false, `null`: false,
		},
		`"2001:DB8::/32"`:                {`"2001:db8:ffff::1"`: true, `"[2001:db8::1]:80"`: true, `"2001:db8::1%eth0"`: true, `"2001:db9::"`: false},
		`"::/0"`:                         {`"::1"`: true, `"10.0.0.1"`: false},
		`"::ffff:10.0.0.0/104"`:          {`"10.9.9.9"`: true, `"11.0.0.1"`: false},
		`"192.168.1.7", "172.16.0.0/12"`: {`"192.168.1.7"`: true, `"192.168.1.8"`: false, `"172.31.0.1"`: true},
		`["10.0.0.0/8", "fc00::/7"]`:     {`"fd12::1"`: true, `"10.0.0.1"`: true, `"fe80::1"`: false},
	} {
		rule := "ip.inNetwork(" + networks + ")"
		index := indexOf(t, 2, func(int) string { return rule })
		for address, want := range addresses {
			event := fmt.Sprintf(`{"ip": %s}`, address)
			held, err := mustParse(t, rule).Match(mustEvent(t, []byte(event)), testNow)
			if found := len(mustMatch(t, index, event)) == 2; held != want || found != want || err != nil {
				t.Errorf("%s on %s: the evaluator says %v, %v, and the index %v", rule, address, held, err, found)
			}
		}
	}
}

func TestABadNetworkIsRefused(t *testing.T) {
	for networks, want := range map[string]string{
		`"10.0.0.1/8"`:             `write "10.0.0.0/8" for the network, or "10.0.0.1"`,
		`"10.0.0.0/33"`:            "is not a network",
		`"10.0.0.0/8, 11.0.0.0/8"`: "separate arguments",
		`"10.*"`:                   "is not a network",
		`8`:                        "is not a network",
		`office`:                   "must be a string literal",
	} {
		if _, err := Parse("ip.inNetwork(" + networks + ")"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", networks, err)
		}
	}
}
