package trace

import (
	"encoding/json"

	"hrun/adapters"
)

// Transcript is a run's summary with every call and every reply.
type Transcript struct {
	Summary
	Calls []TranscriptCall `json:"calls"`
	Turns []Turn           `json:"turns"`
	Path  []Visit          `json:"path"`
	// Stages are those that have run.
	Stages map[string]*Stage `json:"stages,omitempty"`
	// Question is the one that the run waits on.
	Question *Question `json:"question,omitempty"`
}

// TranscriptCall is a call and its result.
type TranscriptCall struct {
	Step   int             `json:"step"`
	Scope  string          `json:"scope"`
	Tool   string          `json:"tool"`
	Args   json.RawMessage `json:"args"`
	Status Status          `json:"status"`
	Result string          `json:"result"`
	Rule   string          `json:"rule"`
	Paths  []string        `json:"paths"`
}

// Turn is one reply.
type Turn struct {
	Scope       string        `json:"scope"`
	Text        string        `json:"text"`
	Thinking    string        `json:"thinking,omitempty"`
	ToolCalls   []TurnCall    `json:"tool_calls"`
	Input       int           `json:"input_tokens"`
	CachedInput int           `json:"cached_input_tokens"`
	Output      int           `json:"output_tokens"`
	Stop        adapters.Stop `json:"stop"`
	Reasoning   int           `json:"reasoning_tokens"`
	Model       string        `json:"model"`
	Seconds     float64       `json:"seconds"`
	Cost        *float64      `json:"cost"`
}

// TurnCall is a call as the model made it.
type TurnCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// Transcript returns the run in full.
func (s *State) Transcript() Transcript {
	t := Transcript{Summary: s.Summary(), Calls: []TranscriptCall{}, Turns: []Turn{}, Path: append([]Visit{}, s.Path...), Stages: s.Stages}
	if s.Waiting != nil {
		t.Question = &s.Waiting.Question
	}
	for _, c := range s.Calls {
		t.Calls = append(t.Calls, TranscriptCall{
			Step: c.Step, Scope: s.Turns[c.Step-1].Scope, Tool: c.Name, Args: c.Args, Status: c.Status, Result: c.Text, Rule: c.Rule, Paths: append([]string{}, c.Paths...),
		})
	}
	for _, r := range s.Turns {
		turn := Turn{
			Scope: r.Scope, Text: r.Message.Text, Thinking: r.Message.Thinking, ToolCalls: []TurnCall{}, Stop: r.Stop,
			Input: r.Usage.Input, CachedInput: r.Usage.CachedInput, Output: r.Usage.Output, Reasoning: r.Usage.Reasoning,
			Model: r.Model, Seconds: float64(r.Millis) / 1000, Cost: r.Cost,
		}
		for _, call := range r.Message.Calls {
			turn.ToolCalls = append(turn.ToolCalls, TurnCall{Name: call.Name, Arguments: call.Args})
		}
		t.Turns = append(t.Turns, turn)
	}
	return t
}
