// Package scripted is a model whose replies are written in the task file. It
// uses no network, and the same turns always give the same replies.
package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"hrun/adapters"
)

// Model gives each of its turns once, in order, whatever it is asked.
type Model struct {
	turns []adapters.Turn
	// Position returns how many turns have been given. A run that has several
	// conversations, or goes on from an earlier process, sets its own count.
	Position func() int
	given    int
}

// New returns a model that starts at the first turn.
func New(turns []adapters.Turn) *Model {
	m := &Model{turns: turns}
	m.Position = func() int { return m.given }
	return m
}

// Name implements [adapters.Model].
func (*Model) Name() string { return "scripted" }

// Window implements [adapters.Model]. A script has none.
func (*Model) Window() int { return 0 }

// Reply implements [adapters.Model]. It streams word by word and reports no
// usage.
func (m *Model) Reply(ctx context.Context, _ *adapters.Request, onDelta func(adapters.Delta)) (*adapters.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	position := m.Position()
	if position >= len(m.turns) {
		return nil, adapters.Errorf(adapters.BadRequest,
			"the scripted provider ran out of turns: it has %d, and the run asked for another; add one to turns, such as { say = \"done\" }", len(m.turns))
	}
	turn := m.turns[position]
	m.given++

	for word := range strings.SplitAfterSeq(turn.Say, " ") {
		if word != "" && onDelta != nil {
			onDelta(adapters.Delta{Text: word})
		}
	}
	reply := &adapters.Reply{Message: &adapters.Message{Role: adapters.Assistant, Text: turn.Say}, Stop: adapters.StopEnd}
	for i, call := range turn.Calls {
		// Nine letters and digits, so that any real model can take over.
		call.ID = fmt.Sprintf("t%04dc%03d", position+1, i+1)
		if len(call.Args) == 0 {
			call.Args = json.RawMessage("{}")
		}
		reply.Message.Calls = append(reply.Message.Calls, call)
		reply.Stop = adapters.StopToolCalls
	}
	return reply, nil
}
