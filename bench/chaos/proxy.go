package main

import (
	"io"
	"net"
	"sync"
)

// A proxy passes connections on to a server, and can cut them in the middle of anything.
type proxy struct {
	listener net.Listener
	open     sync.Map // of net.Conn
}

func newProxy(server string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.pass(client, server)
		}
	}()
	return p, nil
}

func (p *proxy) address() string { return p.listener.Addr().String() }

func (p *proxy) pass(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	p.open.Store(client, nil)
	defer p.open.Delete(client)
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // it ends when either side does
	}()
	_, _ = io.Copy(client, server)
}

func (p *proxy) cut() {
	for client := range p.open.Range {
		_ = client.(net.Conn).Close() // it may have ended meanwhile
	}
}
