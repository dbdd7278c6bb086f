package acp

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"hrun/internal/lines"

	sdk "github.com/coder/acp-go-sdk"

	"hrun/adapters"
)

// maxSaid bounds what an agent says between two calls, and maxOpen the calls that it has under way.
const maxSaid, maxOpen = 8 << 20, 1000

// client hears an agent during one prompt.
type client struct {
	Agent
	stop context.CancelCauseFunc

	mu             sync.Mutex
	closed         bool
	text, thinking strings.Builder
	calls          map[sdk.ToolCallId]*call
	// open are those of them that have not ended, in order.
	open []*call
	cost *float64
}

// locked calls do, unless the prompt is over.
func (c *client) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		do()
	}
}

func (c *client) fail(err error) {
	c.closed = true
	c.stop(err)
}

// listen returns the agent's output without its updates, each of which it takes in before it reads on. The SDK
// would queue them, give up when it falls behind, and lose an answer that the end of the output overtakes.
func (c *client) listen(ctx context.Context) io.Reader {
	const requests, patience = 3, 5 * time.Second
	answers := 0
	return lines.Filter(c.Out, func(line []byte) bool {
		var message struct {
			Method        string
			Params        json.RawMessage
			Result, Error json.RawMessage
		}
		var update sdk.SessionNotification
		if json.Unmarshal(line, &message) != nil {
			return false
		} else if message.Method == sdk.ClientMethodSessionUpdate && json.Unmarshal(message.Params, &update) == nil {
			_ = c.SessionUpdate(ctx, update) // It has no error.
		} else if message.Result != nil || message.Error != nil {
			answers++
		}
		return message.Method != sdk.ClientMethodSessionUpdate
	}, func(why error) {
		if errors.Is(why, bufio.ErrTooLong) {
			c.stop(errTooMuch)
		} else if answers >= requests {
			select {
			case <-ctx.Done():
			case <-time.After(patience):
			}
		}
	})
}

var errTooMuch = errors.New("it reports more than hrun takes at once")

func (c *client) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	c.locked(func() {
		switch u := n.Update; {
		case u.AgentMessageChunk != nil:
			c.text.WriteString(textOf(u.AgentMessageChunk.Content))
		case u.AgentThoughtChunk != nil:
			c.thinking.WriteString(textOf(u.AgentThoughtChunk.Content))
		case u.ToolCall != nil:
			t := u.ToolCall
			c.conclude(c.update(sdk.ToolCallUpdate{
				ToolCallId: t.ToolCallId, Title: sdk.PatchSet(t.Title), Kind: sdk.PatchSet(t.Kind), Status: sdk.PatchSet(t.Status),
				Content: sdk.PatchSet(t.Content), Locations: sdk.PatchSet(t.Locations), RawInput: sdk.PatchSet(t.RawInput), RawOutput: sdk.PatchSet(t.RawOutput),
			}))
		case u.ToolCallUpdate != nil:
			t := u.ToolCallUpdate
			c.conclude(c.update(sdk.ToolCallUpdate{
				ToolCallId: t.ToolCallId, Title: t.Title, Kind: t.Kind, Status: t.Status, Content: t.Content, Locations: t.Locations, RawInput: t.RawInput, RawOutput: t.RawOutput,
			}))
		case u.UsageUpdate != nil && u.UsageUpdate.Cost != nil && u.UsageUpdate.Cost.Currency == "USD":
			c.cost = &u.UsageUpdate.Cost.Amount
		}
		if c.text.Len()+c.thinking.Len() > maxSaid || len(c.open) > maxOpen {
			c.fail(errTooMuch)
		}
	})
	return nil
}

// update returns a call with what has now been said of it. What the agent said before a new one goes with that.
func (c *client) update(u sdk.ToolCallUpdate) *call {
	own := c.calls[u.ToolCallId]
	if own == nil {
		own = &call{message: c.take()}
		c.calls[u.ToolCallId], c.open = own, append(c.open, own)
	}
	if own.merge(u); own.kind == sdk.ToolKindExecute && own.overdue == nil && slices.Contains(c.open, own) {
		own.overdue = time.AfterFunc(c.CommandTime, func() {
			c.stop(fmt.Errorf("one of its commands took more than command_time, which is %v", c.CommandTime))
		})
	}
	return own
}

func (c *client) take() *adapters.Message {
	defer c.text.Reset()
	defer c.thinking.Reset()
	return &adapters.Message{Role: adapters.Assistant, Text: c.text.String(), Thinking: c.thinking.String()}
}

// conclude reports a call, if it has just ended.
func (c *client) conclude(own *call) {
	i := slices.Index(c.open, own)
	if i < 0 || c.closed || own.status != sdk.ToolCallStatusCompleted && own.status != sdk.ToolCallStatusFailed {
		return
	}
	if own.overdue != nil {
		own.overdue.Stop()
	}
	deed := own.deed()
	c.open, *own = slices.Delete(c.open, i, i+1), call{}
	if err := c.Did(deed); err != nil {
		c.fail(err)
	}
}

// close reports the calls that never ended, and returns the last reply.
func (c *client) close() *adapters.Reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, own := range slices.Clone(c.open) {
		own.status, own.unended = sdk.ToolCallStatusFailed, true
		c.conclude(own)
	}
	c.closed = true
	return &adapters.Reply{Message: c.take(), Billed: c.cost}
}

// RequestPermission answers for this one call, so that the next is asked about too.
func (c *client) RequestPermission(_ context.Context, r sdk.RequestPermissionRequest) (sdk.RequestPermissionResponse, error) {
	outcome := sdk.NewRequestPermissionOutcomeCancelled()
	c.locked(func() {
		own, kind := c.update(r.ToolCall), sdk.PermissionOptionKindAllowOnce
		if own.refusal = c.Permit(own.wish()); own.refusal != nil {
			kind = sdk.PermissionOptionKindRejectOnce
		}
		if i := slices.IndexFunc(r.Options, func(o sdk.PermissionOption) bool { return o.Kind == kind }); i >= 0 {
			outcome = sdk.NewRequestPermissionOutcomeSelected(r.Options[i].OptionId)
		}
	})
	return sdk.RequestPermissionResponse{Outcome: outcome}, nil
}

func textOf(block sdk.ContentBlock) string {
	return cmp.Or(block.Text, new(sdk.ContentBlockText)).Text
}

// The agent is told that hrun has none of these.

var errNotOffered = sdk.NewMethodNotFound("hrun offers no files, terminal or person")

func (*client) ReadTextFile(context.Context, sdk.ReadTextFileRequest) (none sdk.ReadTextFileResponse, _ error) {
	return none, errNotOffered
}

func (*client) WriteTextFile(context.Context, sdk.WriteTextFileRequest) (none sdk.WriteTextFileResponse, _ error) {
	return none, errNotOffered
}

func (*client) CreateTerminal(context.Context, sdk.CreateTerminalRequest) (none sdk.CreateTerminalResponse, _ error) {
	return none, errNotOffered
}

func (*client) KillTerminal(context.Context, sdk.KillTerminalRequest) (none sdk.KillTerminalResponse, _ error) {
	return none, errNotOffered
}

func (*client) TerminalOutput(context.Context, sdk.TerminalOutputRequest) (none sdk.TerminalOutputResponse, _ error) {
	return none, errNotOffered
}

func (*client) ReleaseTerminal(context.Context, sdk.ReleaseTerminalRequest) (none sdk.ReleaseTerminalResponse, _ error) {
	return none, errNotOffered
}

func (*client) WaitForTerminalExit(context.Context, sdk.WaitForTerminalExitRequest) (none sdk.WaitForTerminalExitResponse, _ error) {
	return none, errNotOffered
}

func (*client) CreateElicitation(context.Context, sdk.CreateElicitationRequest) (none sdk.CreateElicitationResponse, _ error) {
	return none, errNotOffered
}

func (*client) CompleteElicitation(context.Context, sdk.CompleteElicitationNotification) error {
	return errNotOffered
}
