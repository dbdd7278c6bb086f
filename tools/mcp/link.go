package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"hrun/internal/lines"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"hrun/tools/shell"
)

// link is a connection to a server.
type link struct {
	session *sdk.ClientSession
	// program is nil for a server that has a URL.
	program *shell.Session
	http    *http.Transport
	// died is set once the program's output has ended by itself, and broken once hrun has had to give the connection up.
	died, broken atomic.Bool
}

// bound gives the connection up if a request is still stuck some time after ctx has ended, as one is that a busy program does not read.
func (l *link) bound(ctx context.Context) (release func()) {
	returned := make(chan struct{})
	forget := context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(shell.Grace):
			if l.broken.Store(true); l.program != nil {
				l.program.In.Close()
			}
		}
	})
	return func() {
		forget()
		close(returned)
	}
}

// messages returns the program's output without the lines of its log, which many print there too.
func (l *link) messages() io.ReadCloser {
	isMessage := func(line []byte) bool { return gjson.GetBytes(line, "jsonrpc").Exists() && gjson.ValidBytes(line) }
	return struct {
		io.Reader
		io.Closer
	}{lines.Filter(l.program.Out, isMessage, func(why error) { l.died.Store(!l.broken.Swap(true) && errors.Is(why, io.EOF)) }), l.program.Out}
}

func (s *server) connect(ctx context.Context, program *shell.Session) (_ *link, err error) {
	l := &link{program: program}
	var transport sdk.Transport
	if program != nil {
		transport = &sdk.IOTransport{Reader: l.messages(), Writer: program.In, MaxLineLength: -1}
	} else {
		token := strings.TrimSpace(s.Getenv(s.TokenEnv))
		if s.TokenEnv != "" && token == "" {
			return nil, fmt.Errorf("%s is not set", s.TokenEnv)
		}
		l.http = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
		client := &http.Client{Transport: bearer{l.http, token}, CheckRedirect: sameOrigin}
		transport = &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, DisableStandaloneSSE: true, MaxEventSize: lines.MaxBytes}
	}
	timed, stop := s.timed(ctx)
	defer stop()
	// hrun gives a server nothing: no roots, no model and no person.
	client := sdk.NewClient(&sdk.Implementation{Name: "hrun", Version: "1"}, &sdk.ClientOptions{Capabilities: new(sdk.ClientCapabilities)})
	if l.session, err = client.Connect(timed, transport, nil); err != nil {
		return nil, l.explain(cmp.Or(context.Cause(timed), err))
	}
	return l, nil
}

type bearer struct {
	http.RoundTripper
	token string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if b.token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.RoundTripper.RoundTrip(r)
}

// sameOrigin keeps calls and the token to the host that was reviewed.
func sameOrigin(r *http.Request, via []*http.Request) error {
	if first := via[0].URL; r.URL.Scheme != first.Scheme || r.URL.Host != first.Host || len(via) > 5 {
		return errors.New("it redirects to another host, or in a circle: set url to where it leads")
	}
	return nil
}

// isLost reports whether an error is the SDK's own, for a request that reached no server or got no answer.
func isLost(e *jsonrpc.Error) bool {
	const clientClosing, rejectedByTransport = -32003, -32005
	return e.Code <= clientClosing && e.Code >= rejectedByTransport
}

// explain stops a program whose connection has failed, and adds how that ended.
func (l *link) explain(failure error) error {
	if l.program == nil {
		return failure
	}
	switch ran, err := l.program.Stop(shell.Grace); {
	case err != nil:
		return err
	case ran.Unrunnable != "":
		return errors.New(ran.Failure())
	default:
		return fmt.Errorf("%w; its program: %s", failure, ran.Failure())
	}
}

func (l *link) close() (err error) {
	if l.program != nil {
		_, err = l.program.Stop(shell.Grace)
	} else {
		defer l.http.CloseIdleConnections()
	}
	return errors.Join(err, l.session.Close())
}
