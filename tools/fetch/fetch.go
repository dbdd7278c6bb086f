// Package fetch is the tool that reads a web page, where the net rules allow its host.
package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"hrun/internal/document"

	"golang.org/x/net/html/charset"

	"hrun/policy"
	"hrun/tools"
	"hrun/tools/files"
	"hrun/tools/sandbox/gateway"
)

const (
	// maxBytes bounds a body once it is unpacked, and maxTime each request.
	maxBytes     = 10 << 20
	maxTime      = time.Minute
	maxRedirects = 10
)

type args struct {
	URL    string `json:"url"`
	Offset int    `json:"offset,omitempty" doc:"First line, from 1"`
}

// Tool returns fetch.
func Tool() tools.Tool {
	return tools.NewCommand(tools.Tool{Name: "fetch", Needs: policy.Net, Description: "Get a URL: a page as Markdown, or a text, document or image."}, fetch)
}

func fetch(ctx context.Context, access *tools.Access, args args) (tools.Result, error) {
	address, err := url.Parse(args.URL)
	for hops := 0; err == nil; hops++ {
		if hops > maxRedirects {
			return tools.Result{}, fmt.Errorf("it was redirected more than %d times", maxRedirects)
		}
		var got *answer
		if got, err = get(ctx, access, address); err != nil && hops > 0 {
			err = fmt.Errorf("it was redirected to %.300s: %w", address.Redacted(), err)
		} else if err == nil && got.next == "" {
			return got.show(ctx, address, args.Offset, hops > 0)
		} else if err == nil {
			address, err = address.Parse(got.next)
		}
	}
	return tools.Result{}, err
}

// Target returns the host and port of an HTTP address.
func Target(address *url.URL) (string, error) {
	port := map[string]string{"http": "80", "https": "443"}[address.Scheme]
	if port == "" || address.Hostname() == "" {
		return "", errors.New("a URL must start with https:// or http://, and name a host")
	}
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port)), nil
}

type answer struct {
	*http.Response
	body []byte
	// next is set for a redirection.
	next string
}

// get makes one request, on a connection of its own.
func get(ctx context.Context, access *tools.Access, address *url.URL) (*answer, error) {
	target, err := Target(address)
	if err != nil {
		return nil, err
	}
	conn, err := gateway.Decide(func(target string, private bool) error { return access.Connect(target, private, address.String()) }).Dial(ctx, target)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, stop := context.WithTimeoutCause(ctx, maxTime, fmt.Errorf("there was no whole answer within %v", maxTime))
	defer stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"User-Agent": {"hrun"}, "Accept": {"text/markdown, text/html;q=0.9, */*;q=0.8"}}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	got := &answer{Response: response}
	if got.next = response.Header.Get("Location"); got.next != "" && response.StatusCode/100 == 3 {
		return got, nil
	}
	if got.next = ""; response.ContentLength <= maxBytes {
		got.body, err = io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	}
	if response.ContentLength > maxBytes || len(got.body) > maxBytes {
		return nil, fmt.Errorf("it has more than %d MiB", maxBytes>>20)
	}
	return got, err
}

func (a *answer) show(ctx context.Context, address *url.URL, offset int, moved bool) (result tools.Result, err error) {
	text, err := a.text(ctx, address)
	if err != nil {
		return result, err
	}
	result, err = files.Show(ctx, "the answer", bytes.NewReader(text), int64(len(text)), offset, 0)
	if a.StatusCode/100 != 2 {
		return tools.Result{Text: fmt.Sprintf("%.2000s", result.Text)}, fmt.Errorf("the server answered %.100s", a.Status)
	} else if moved {
		result.Text = fmt.Sprintf("[Redirected to %.300s]\n%s", address.Redacted(), result.Text)
	}
	return result, err
}

// text returns the body, in UTF-8 if it is a text, and as Markdown if it is HTML.
func (a *answer) text(ctx context.Context, address *url.URL) ([]byte, error) {
	header := cmp.Or(a.Header.Get("Content-Type"), http.DetectContentType(a.body))
	kind, params, _ := mime.ParseMediaType(header) // One that cannot be read leaves the body as it is.
	isHTML := strings.Contains(kind, "html")
	if len(a.body) == 0 || !isHTML && (params["charset"] == "" || !strings.HasPrefix(kind, "text/")) {
		return a.body, nil
	}
	// An HTML page that names no encoding is judged by its first kilobyte, which may well be ASCII.
	if params["charset"] == "" && utf8.Valid(a.body) {
		header = kind + "; charset=utf-8"
	}
	decoded, err := charset.NewReader(bytes.NewReader(a.body), header)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(decoded)
	if err != nil || !isHTML {
		return text, err
	}
	markdown, err := document.Markdown(ctx, text, address.String())
	if err != nil {
		err = fmt.Errorf("the page cannot be shown: %w", err)
	}
	return []byte(markdown), err
}
