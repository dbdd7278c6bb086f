package gateway

import (
	"context"
	"net"
	"sync"
)

// maxConnections bounds those of one program at one time, since each costs hrun
// descriptors that its other runs need. Further ones wait.
const maxConnections = 512

// boundedListener shares a number of places with a program's other listeners.
type boundedListener struct {
	net.Listener
	ctx    context.Context
	places chan struct{}
}

func (l boundedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	select {
	case l.places <- struct{}{}:
		return &placedConn{conn.(*net.TCPConn), sync.OnceFunc(func() { <-l.places })}, nil
	case <-l.ctx.Done():
		conn.Close()
		return nil, net.ErrClosed
	}
}

type placedConn struct {
	*net.TCPConn
	leave func()
}

func (c *placedConn) Close() error {
	defer c.leave()
	return c.TCPConn.Close()
}
