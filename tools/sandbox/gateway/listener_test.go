package gateway

import (
	"context"
	"errors"
	"net"
	"testing"
)

func TestConnectionsWaitForAPlace(t *testing.T) {
	inner, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer inner.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	listener := boundedListener{inner, ctx, make(chan struct{}, 1)}
	connect := func() (net.Conn, error) {
		client, err := net.Dial("tcp4", inner.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		return listener.Accept()
	}
	first, err := connect()
	if err != nil {
		t.Fatal(err)
	}
	first.Close()
	first.Close()
	second, err := connect()
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	cancel()
	if _, err := connect(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("with no place free, a connection is accepted: %v", err)
	}
}
