package trace

import (
	"encoding/json"
	"slices"
	"strings"

	"hrun/eval/plan"

	"hrun/adapters"
)

// A run has many conversations, each in a scope of its own. That of an agent node is the
// node's id. Those of sub-agents, judges and the like go on from it after a slash.

// Talk is one conversation as it stands.
type Talk struct {
	System   string
	Messages []*adapters.Message
	// Turns are all the replies in its scope. Those before Start were in earlier conversations there.
	Turns []*Step
	Start int
	// Pending are the calls of the last reply that have no result.
	Pending []adapters.Call
	// Dialogue is what a person would have seen of it: prompts, users' messages, and the answers between.
	Dialogue []Line
	// InFlight is the worst case of a request that has been sent under a limit.
	InFlight *Charge
	// These are set once a sub-agent has begun, and ended.
	Delegated *Delegated
	Returned  *Returned
}

// Line is part of a dialogue. An agent's answer has no Cause.
type Line struct {
	Cause Cause
	Text  string
}

// Step is a reply, with those of its calls that have their result.
type Step struct {
	*Replied
	Scope string
	Calls []Call
}

// Delegated begins a sub-agent, in its scope.
type Delegated struct {
	Agent     string     `json:"agent"`
	Approvals []Approval `json:"approvals,omitempty"`
	// Note is that of the person who approved, for the caller.
	Note string `json:"note,omitempty"`
}

// Returned ends a sub-agent. Text is for its caller.
type Returned struct {
	OK   bool   `json:"ok"`
	Text string `json:"text"`
}

// Critiqued is a critic's verdict on the last reply.
type Critiqued struct{ Checked }

// Voted is the verdict of one of a check's voters.
type Voted struct {
	Checked
	Of string `json:"of"`
}

func (*Delegated) Kind() Kind { return "delegated" }
func (*Returned) Kind() Kind  { return "returned" }
func (*Critiqued) Kind() Kind { return "critique" }
func (*Voted) Kind() Kind     { return "vote" }

// Talk returns the conversation of a scope, which may be empty.
func (s *State) Talk(scope string) *Talk {
	if s.Talks[scope] == nil {
		s.Talks[scope] = new(Talk)
	}
	return s.Talks[scope]
}

// Last returns the latest reply, of which there must be one.
func (t *Talk) Last() *Step { return t.Turns[len(t.Turns)-1] }

// NextCall locates the first call that has no result.
func (t *Talk) NextCall() (step, index int) { return t.Last().Step, len(t.Last().Calls) }

// Answer is what the last reply gives a reader: its text, and any result that it finishes with.
func (t *Talk) Answer() string {
	text := t.Last().Message.Text
	for _, call := range t.Last().Calls {
		if call.Name == plan.FinishTool && call.Status == StatusOK {
			text += "\n" + string(call.Args)
		}
	}
	return strings.TrimSpace(text)
}

func (s *State) applySaid(scope string, b *Said) {
	t := s.Talk(scope)
	if scope == s.Node {
		s.Lead = scope
	}
	if b.Cause == CauseSystem {
		t.System, t.Messages, t.Dialogue, t.Start = b.Text, nil, nil, len(t.Turns)
		return
	}
	t.Messages = append(t.Messages, &adapters.Message{Role: adapters.User, Text: b.Text, Images: b.Images})
	if b.Cause == CausePrompt || b.Cause == CauseUser || b.Cause == CauseFollowUp {
		if len(t.Turns) > t.Start {
			t.Dialogue = append(t.Dialogue, Line{Text: t.Answer()})
		}
		t.Dialogue = append(t.Dialogue, Line{b.Cause, b.Text})
	}
}

func (s *State) applyReply(scope string, r *Replied) {
	t, step := s.Talk(scope), &Step{Replied: r, Scope: scope}
	if s.Turns, t.Turns = append(s.Turns, step), append(t.Turns, step); !r.Unread {
		t.Messages = append(t.Messages, r.Message)
	}
	s.Replies[r.Provider]++
	s.charge(scope, r.Usage, r.Charge)
	if s.share(scope, Share{Steps: 1}); !r.Advice {
		t.Pending = r.Message.Calls
	}
	if scope == s.Node {
		if s.Answer = ""; len(t.Pending) == 0 {
			s.Answer = r.Message.Text
		}
	}
}

func (s *State) applyResult(t *Talk, r *CallEnded) {
	call := Call{Call: t.Pending[0], Step: r.Step, Result: r.Result}
	t.Pending, t.Last().Calls, s.Calls = t.Pending[1:], append(t.Last().Calls, call), append(s.Calls, call)
	t.Messages = append(t.Messages, &adapters.Message{
		Role: adapters.Tool, CallID: call.ID, Tool: call.Name, Text: r.Text, Images: r.Images, IsError: r.Status != StatusOK,
	})
	if !r.Unrun {
		s.endCall(r.Approvals, len(t.Turns))
	}
}

// takeBackUnrun makes the calls pending again that never ran, in conversations that can go on.
func (s *State) takeBackUnrun() {
	steps := map[int]bool{}
	for _, t := range s.Talks {
		for len(t.Turns) > t.Start && t.Returned == nil {
			last, n := t.Last(), len(t.Last().Calls)
			if n == 0 || !last.Calls[n-1].Unrun || t.Messages[len(t.Messages)-1].Role != adapters.Tool {
				break
			}
			t.Pending, steps[last.Step] = last.Message.Calls[n-1:], true
			last.Calls, t.Messages = last.Calls[:n-1], t.Messages[:len(t.Messages)-1]
		}
	}
	if len(steps) > 0 {
		s.Calls = slices.DeleteFunc(s.Calls, func(c Call) bool { return c.Unrun && steps[c.Step] })
	}
}

// StagesJSON returns the value of stage in expressions: each of those named, or null if it has not run.
func (s *State) StagesJSON(names []string) json.RawMessage {
	stages := map[string]*Stage{}
	for _, name := range names {
		stages[name] = s.Stages[name]
	}
	doc, _ := json.Marshal(stages) // Each output is valid JSON.
	return doc
}
