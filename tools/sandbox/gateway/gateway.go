// Package gateway is the one way out of a run to a host. It checks each name, resolves
// it once and dials the result, for programs by way of an HTTP proxy.
package gateway

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"hrun/policy"
)

// Decide returns nil if host:port may be reached. It is asked again, with private
// set, if the name leads to this machine or its own network.
type Decide func(target string, private bool) error

// refusal is an error of Decide.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// gateway serves one program.
type gateway struct {
	Decide
	ctx context.Context
	// deciding is held around Decide, so that none is under way after stop.
	deciding sync.Mutex
}

// Dial connects to a target, if it may be reached.
func (d Decide) Dial(ctx context.Context, target string) (net.Conn, error) {
	return (&gateway{Decide: d, ctx: ctx}).dial(target)
}

// Serve answers a program until stop is called: as a proxy, and on a listener for each target that it dials directly.
func (d Decide) Serve(ctx context.Context, proxy net.Listener, forwards []net.Listener, targets []string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	g := &gateway{Decide: d, ctx: ctx}
	transport := &http.Transport{DisableCompression: true, DialContext: func(_ context.Context, _, target string) (net.Conn, error) { return g.dial(target) }}
	quiet := log.New(io.Discard, "", 0)
	relay := &httputil.ReverseProxy{
		// The query is the program's own, and goes on whether or not it parses.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
	}
	server := &http.Server{ErrorLog: quiet, ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			g.tunnel(w, r)
		} else {
			relay.ServeHTTP(w, r)
		}
	})}
	// Closing the server does not end an upgraded connection, but its context does.
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	places := make(chan struct{}, maxConnections)
	go func() { _ = server.Serve(boundedListener{proxy, ctx, places}) }() // It ends when the server is closed.
	for i, listener := range forwards {
		go g.forward(boundedListener{listener, ctx, places}, targets[i])
	}
	return func() {
		cancel()
		for _, closer := range append([]net.Listener{proxy}, forwards...) {
			closer.Close()
		}
		server.Close()
		transport.CloseIdleConnections()
		g.deciding.Lock()
		defer g.deciding.Unlock()
		g.Decide = nil
	}
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if errors.As(err, new(refusal)) {
		status = http.StatusForbidden
	}
	http.Error(w, "hrun: "+err.Error(), status)
}

func (g *gateway) tunnel(w http.ResponseWriter, r *http.Request) {
	outer, err := g.dial(r.Host)
	if err != nil {
		refuse(w, err)
		return
	}
	inner, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		outer.Close()
		return
	}
	_, _ = io.WriteString(inner, "HTTP/1.1 200 OK\r\n\r\n") // A failure ends the splice.
	g.splice(inner, buffered.Reader, outer)
}

func (g *gateway) forward(listener net.Listener, target string) {
	for {
		inner, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			if outer, err := g.dial(target); err != nil {
				inner.Close()
			} else {
				g.splice(inner, inner, outer)
			}
		}()
	}
}

// splice joins two connections until both directions, or the program, have ended.
func (g *gateway) splice(inner net.Conn, fromInner io.Reader, outer net.Conn) {
	closeBoth := func() {
		inner.Close()
		outer.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(g.ctx, closeBoth)()
	pour := func(to net.Conn, from io.Reader) {
		_, _ = io.Copy(to, from) // The other side learns of any end by the close.
		if tcp, ok := to.(interface{ CloseWrite() error }); ok {
			_ = tcp.CloseWrite()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pour(outer, fromInner) })
	pour(inner, outer)
	both.Wait()
}

func (g *gateway) decide(target string, private bool) error {
	g.deciding.Lock()
	defer g.deciding.Unlock()
	if g.Decide == nil {
		return refusal{fmt.Errorf("%s may not be reached", target)}
	}
	if err := g.Decide(target, private); err != nil {
		return refusal{err}
	}
	return nil
}

// dial connects to a target if it is allowed. A name that is not is never even
// resolved, since the query would carry it out.
func (g *gateway) dial(target string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	// The rules compare ports as text, and the dialler would take "080" or "http" for 80.
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q is not a port number", port)
	}
	port = strconv.FormatUint(number, 10)
	target = net.JoinHostPort(host, port)
	if err := g.decide(target, false); err != nil {
		return nil, err
	}
	upstream, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: target}})
	if err != nil {
		return nil, err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(g.ctx, "ip", host)
	if err != nil && upstream == nil {
		return nil, err
	}
	if slices.ContainsFunc(addresses, isNear) {
		if err := g.decide(target, true); err != nil {
			return nil, err
		}
	}
	dialer := net.Dialer{Timeout: 30 * time.Second / time.Duration(max(1, min(len(addresses), 6)))}
	if upstream != nil {
		return g.dialThrough(&dialer, upstream, target)
	}
	for _, address := range addresses {
		var conn net.Conn
		if conn, err = dialer.DialContext(g.ctx, "tcp", net.JoinHostPort(address.Unmap().String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// isNear reports whether an address is private, or one of this machine's own.
func isNear(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // Without the list, the ranges still hold.
	return policy.IsPrivate(address) || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr().Unmap() == address.Unmap()
	})
}

// dialThrough connects by way of the proxy that hrun itself has to use.
func (g *gateway) dialThrough(dialer *net.Dialer, upstream *url.URL, target string) (net.Conn, error) {
	if upstream.Scheme != "http" {
		return nil, fmt.Errorf("HTTPS_PROXY is a %s proxy, and programs can be led only through an http one", upstream.Scheme)
	}
	address := upstream.Host
	if upstream.Port() == "" {
		address += ":80"
	}
	conn, err := dialer.DialContext(g.ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(g.ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err = request.Write(conn); err == nil {
		var response *http.Response
		// Reading a byte at a time leaves what the target says first in the connection.
		response, err = http.ReadResponse(bufio.NewReader(byteReader{conn}), request) //nolint:bodyclose // The body is the tunnel.
		if err == nil && response.StatusCode != http.StatusOK {
			err = fmt.Errorf("the proxy in HTTPS_PROXY answered %s", response.Status)
		}
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }
