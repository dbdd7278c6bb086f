package sandbox

import (
	"context"
	"net"
	"net/netip"
)

// Network is a program's way out. It has no other.
type Network struct {
	// Serve answers until stop is called, as an HTTP proxy and for each of the Forwards. Without it nothing does.
	Serve func(ctx context.Context, proxy net.Listener, forwards []net.Listener, targets []string) (stop func())
	// Forwards are loopback host:port pairs that the program may also dial directly, with any protocol.
	Forwards []string
	// Loopback is set if the proxy may allow a loopback port that is not forwarded.
	Loopback bool
}

// forwardAddress is where a program dials one of [Network.Forwards].
func forwardAddress(target string) netip.AddrPort {
	host, port, _ := net.SplitHostPort(target)
	if _, err := netip.ParseAddr(host); err != nil {
		host = "127.0.0.1"
	}
	address, _ := netip.ParseAddrPort(net.JoinHostPort(host, port))
	return address
}
