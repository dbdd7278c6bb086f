package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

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
}

func (s *server) connect(ctx context.Context, program *shell.Session) (_ *link, err error) {
	l := &link{program: program}
	var transport sdk.Transport
	if program != nil {
		transport = &sdk.IOTransport{Reader: program.Out, Writer: program.In}
	} else {
		token := strings.TrimSpace(s.Getenv(s.TokenEnv))
		if s.TokenEnv != "" && token == "" {
			return nil, fmt.Errorf("%s is not set", s.TokenEnv)
		}
		l.http = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
		client := &http.Client{Transport: bearer{l.http, token}, CheckRedirect: sameOrigin}
		transport = &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, DisableStandaloneSSE: true}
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
