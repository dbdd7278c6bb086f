package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hrun/adapters"
	"hrun/trace"
)

// An outside agent has its own loop. Each message to it is a stint: a new process, which is told the
// conversation so far. Each call that it reports is recorded as a step, and so is its last reply.

const (
	undoneNudge = "\nFinish the task within the rules, or say why it cannot be done."
	interrupted = "[You were stopped here. Your changes since the last message may be gone, so look at the files, and repeat nothing that had an effect elsewhere. Go on.]"
)

// host is [agent.work] for an outside agent.
func (a *agent) host(ctx context.Context, brief func() error) (*trace.NodeLeft, error) {
	if latest(a.Run, func(*trace.Said) bool { return true }) == nil {
		if err := brief(); err != nil {
			return nil, err
		}
	}
	for {
		last, undone, err := a.lastStint()
		switch {
		case err != nil:
			return nil, err
		case last == nil || last.Stop == adapters.StopLength && a.isResumed():
			if err := a.stint(ctx); err != nil {
				return nil, err
			}
			continue
		case a.Recording.isCutShort():
			return nil, a.Recording.end()
		case last.Stop == adapters.StopRefusal:
			return nil, a.givesUp(strings.TrimSuffix("the agent refused: "+last.Message.Text, ": "))
		case last.Stop == adapters.StopLength:
			return nil, a.ownLimit("max_tokens", "the outside agent stopped at a limit of its own")
		}
		// It believes that those changes stand, and so would its answer.
		warned := latest(a.Run, func(s *trace.Said) bool { return strings.HasSuffix(s.Text, undoneNudge) }) != nil
		if undone != "" && !warned {
			a.emit(&trace.Said{Cause: trace.CauseNudge, Text: "After your turn, " + undone + undoneNudge})
			continue
		} else if spoke, err := a.hearUser(ctx); err != nil {
			return nil, err
		} else if spoke {
			continue
		}
		left := &trace.NodeLeft{}
		if !a.checked && strings.TrimSpace(last.Message.Text) == "" {
			left.Reason = "the agent stopped without an answer"
		} else if !a.checked {
			left.Reason = undone
		}
		left.OK = left.Reason == ""
		return left, nil
	}
}

// isResumed reports whether this process has yet to add to the conversation, which an earlier one began.
func (a *agent) isResumed() bool {
	for _, body := range slices.Backward(a.visits[a.scope]) {
		switch body.(type) {
		case *trace.Resumed:
			return true
		case *trace.Replied, *trace.Said:
			return false
		}
	}
	return false
}

// lastStint returns the agent's answer to the last message, if it has given one, and tells of its changes since
// that were undone. It first makes any that were held for a person who has now answered.
func (a *agent) lastStint() (last *trace.Replied, undone string, err error) {
	held := false
	var before string
	for _, body := range a.visits[a.scope] {
		switch b := body.(type) {
		case *trace.Said:
			last, before, undone = nil, "", ""
		case *trace.Replied:
			if last, before = b, undone; len(b.Message.Calls) > 0 {
				last = nil
			}
		case *trace.Ran:
			held, undone = false, strings.TrimSpace(before+"\n"+b.Undone)
		case *trace.Waiting:
			held = b.Held != nil
		}
	}
	if !held {
		return last, undone, nil
	} else if _, err := a.release(a.state.LatestAnswer()); err != nil {
		return nil, "", err
	} else if err := a.recordWork(); err != nil {
		return nil, "", err
	}
	return a.lastStint()
}

// stint has the agent work on the conversation as it stands, to its end or a limit.
func (a *agent) stint(ctx context.Context) error {
	if err := cmp.Or(a.hasStepLeft(), a.store(false)); err != nil {
		return err
	} else if a.Recording != nil {
		return a.feedStint()
	}
	since := time.Now()
	charge := func(reply *adapters.Reply) trace.Charge {
		took := time.Since(since)
		since = time.Now()
		return trace.Charge{Provider: a.provider, Model: a.provider, Millis: int(took.Milliseconds()), Cost: reply.Billed}
	}
	last, ran, err := a.world.Outsider(ctx, a.provider, a.narrow, a.retell(), func(reply *adapters.Reply, result trace.Result) error {
		reply.Message.Calls[0].ID = fmt.Sprint("outside_", len(a.state.Turns)+1)
		a.emit(&trace.Replied{Step: len(a.state.Turns) + 1, Reply: *reply, Charge: charge(reply)})
		a.endCall(result)
		return cmp.Or(a.store(false), a.hasStepLeft())
	})
	if ran == nil {
		return err
	} else if last.Stop != "" {
		a.emit(&trace.Replied{Step: len(a.state.Turns) + 1, Reply: *last, Charge: charge(last)})
	} else if ran.Unrunnable == "" {
		a.emit(&trace.Lost{Charge: charge(last)})
	}
	// Its answer and its changes reach the journal together.
	a.emit(ran)
	if waiting := new(trace.Waiting); ctx.Err() != nil && errors.As(err, &waiting) {
		// The run ends for another reason, and what is held waits until it goes on.
		return cmp.Or(a.emitChanges(waiting), ctx.Err())
	}
	return cmp.Or(a.recordWork(), err)
}

func (a *agent) hasStepLeft() error {
	release, err := a.claimStep()
	if err == nil {
		release()
	}
	return err
}

// retell returns the conversation as one message.
func (a *agent) retell() *adapters.Message {
	// Of a long stint, the latest calls say enough.
	const mostCalls = 50
	messages, prompt := a.talk.Messages, new(adapters.Message)
	parts := []string{a.talk.System}
	for i, m := range messages {
		switch {
		case m.Role == adapters.User:
			if prompt.Images = append(prompt.Images, m.Images...); i > 0 {
				parts = append(parts, "[You were then told:]")
			}
			parts = append(parts, m.Text)
		case m.Role == adapters.Assistant && len(m.Calls) == 0:
			parts = append(parts, "[You have worked on this, and answered:]\n"+m.Text)
		case m.Role == adapters.Assistant && !slices.ContainsFunc(messages[i:], func(m *adapters.Message) bool { return m.Role == adapters.User }) && i >= len(messages)-2*mostCalls:
			parts = append(parts, fmt.Sprintf("[You called %s: %.300s]", m.Calls[0].Name, m.Calls[0].Args))
		}
	}
	if a.isResumed() {
		parts = append(parts, interrupted)
	}
	prompt.Text = strings.Join(parts, "\n\n")
	return prompt
}

// feedStint does what the agent was recorded to do after the last message.
func (a *agent) feedStint() error {
	was := a.Recording
	tools, err := a.world.Tools(a.narrow)
	if err != nil {
		return err
	}
	was.Fed, was.Unseen = was.Fed+1, cmp.Or(was.Unseen, &trace.Difference{Step: len(a.state.Turns), What: "the outside agent"})
	answered := false
	for _, body := range was.stints[place{a.scope, len(a.talk.Turns)}] {
		switch b := body.(type) {
		case *trace.Replied:
			if err := a.hasStepLeft(); err != nil {
				return err
			}
			answered = len(b.Message.Calls) == 0
			a.emit(&trace.Replied{Step: len(a.state.Turns) + 1, Reply: b.Reply, Charge: trace.Charge{Provider: b.Provider, Model: b.Model, Cost: new(0.0)}})
		case *trace.CallEnded:
			a.endCall(b.Result)
		case *trace.Ran:
			a.emit(new(*b))
		case *trace.FilesChanged:
			if err := was.Import(b.Changes); err != nil {
				return err
			} else if err := tools.Redo(b.Changes); errors.As(err, new(*trace.Waiting)) {
				return err
			} else if err != nil {
				return endAs(trace.Failed, "the outside agent's changes cannot be made: %v", err)
			} else if err := a.recordWork(); err != nil {
				return err
			}
		case *trace.Waiting:
			if was.Run.Waiting == b {
				answered = false
			}
		}
	}
	if !answered {
		return was.end()
	}
	return nil
}
