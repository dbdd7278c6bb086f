// Package acp gives a prompt to an outside agent, by the Agent Client Protocol.
//
// hrun offers it no files, terminal or server. It uses its own tools, in the sandbox.
package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"hrun/adapters"
)

// Agent is a program that has been started, and who hears of its work. The functions are called one at a time.
type Agent struct {
	In  io.Writer
	Out io.Reader
	// Dir is the folder to work in.
	Dir string
	// CommandTime bounds each command that it reports.
	CommandTime time.Duration
	// Permit returns the refusal of a call for which the agent asks leave, or nil.
	Permit func(Wish) error
	// Did is told of each call that has ended. An error ends the prompt.
	Did func(Deed) error
}

// Wish is what can be told of a call from the way that it is reported.
type Wish struct {
	Read, Write []string
	// Runs is set for a command. Its Script is empty if it is not known.
	Runs   bool
	Script string
	// Fetches is set for a request to the web. Its URL is empty if it is not known.
	Fetches bool
	URL     string
}

// Deed is a call that has ended.
type Deed struct {
	// Reply has the call, and all that the agent said since the one before.
	Reply  *adapters.Reply
	Output string
	Paths  []string
	Failed bool
	// Refusal is that of [Agent.Permit].
	Refusal error
}

// ErrEnded means that the agent's output closed before it had answered.
var ErrEnded = errors.New("it ended without an answer")

// Prompt opens a session, and returns the agent's last reply to a prompt. Beside an error, that has only what it has cost.
func (a Agent) Prompt(ctx context.Context, prompt *adapters.Message) (*adapters.Reply, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &client{Agent: a, stop: stop, calls: map[sdk.ToolCallId]*call{}}
	conn := sdk.NewClientSideConnection(c, a.In, c.listen(ctx))
	conn.SetLogger(slog.New(slog.DiscardHandler))
	// The SDK may be stuck in a write to an agent that does not read. That ends with the program.
	var response sdk.PromptResponse
	ended := make(chan error, 1)
	go func() {
		var err error
		response, err = exchange(ctx, conn, a.Dir, prompt)
		ended <- err
	}()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	reply := c.close()
	if err = cmp.Or(context.Cause(ctx), explain(err, conn)); err != nil {
		return reply, err
	}
	var known bool
	if reply.Stop, known = stops[response.StopReason]; !known {
		return reply, fmt.Errorf("it stopped for the reason %.100q", response.StopReason)
	}
	if u := response.Usage; u != nil {
		count := func(n *int64) int { return int(*cmp.Or(n, new(int64))) }
		// Some agents count cached tokens within the input, and some beside it.
		reply.Usage = adapters.Usage{
			Input: int(max(u.InputTokens, u.TotalTokens-u.OutputTokens)), Output: int(u.OutputTokens),
			CachedInput: count(u.CachedReadTokens), CacheWrite: count(u.CachedWriteTokens), Reasoning: count(u.ThoughtTokens),
		}
	}
	return reply, nil
}

var stops = map[sdk.StopReason]adapters.Stop{
	sdk.StopReasonEndTurn: adapters.StopEnd, sdk.StopReasonRefusal: adapters.StopRefusal,
	sdk.StopReasonMaxTokens: adapters.StopLength, sdk.StopReasonMaxTurnRequests: adapters.StopLength,
}

func exchange(ctx context.Context, conn *sdk.ClientSideConnection, dir string, prompt *adapters.Message) (none sdk.PromptResponse, _ error) {
	hello, err := conn.Initialize(ctx, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "hrun", Version: "1"}})
	if err != nil {
		return none, err
	} else if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return none, fmt.Errorf("it speaks version %d of the protocol, and hrun version %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	} else if len(prompt.Images) > 0 && !hello.AgentCapabilities.PromptCapabilities.Image {
		return none, errors.New("it takes no images, and the prompt has one")
	}
	session, err := conn.NewSession(ctx, sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
	if err != nil {
		return none, err
	}
	blocks := []sdk.ContentBlock{sdk.TextBlock(prompt.Text)}
	for _, image := range prompt.Images {
		blocks = append(blocks, sdk.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType))
	}
	return conn.Prompt(ctx, sdk.PromptRequest{SessionId: session.SessionId, Prompt: blocks})
}

func explain(err error, conn *sdk.ClientSideConnection) error {
	refusal := new(sdk.RequestError)
	if !errors.As(err, &refusal) {
		return err
	}
	select {
	case <-conn.Done():
		return ErrEnded
	default:
	}
	if refusal.Code == sdk.NewAuthRequired(nil).Code {
		return errors.New("it is not signed in: give it its key with allow { env } in the provider block")
	}
	return fmt.Errorf("%.500s: %.2000s", refusal.Message, cmp.Or(string(refusal.Data), "it says no more"))
}
