//go:build unix

package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// freePorts finds a row of ports below those that the system hands out, so that they stay free over a restart.
func freePorts(t *testing.T, count int) (first int) {
	for range 100 {
		first = 27000 + 10*rand.N(400)
		free := 0
		for port := first; port < first+count; port++ {
			if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && listener.Close() == nil {
				free++
			}
		}
		if free == count {
			return first
		}
	}
	t.Fatal("no free ports")
	return 0
}
