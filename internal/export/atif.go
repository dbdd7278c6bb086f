// Package export writes runs in the formats of other programs.
package export

import (
	"encoding/json"
	"time"

	"hrun/trace"
)

// Trajectory is a run in the Agent Trajectory Interchange Format.
type Trajectory struct {
	SchemaVersion string `json:"schema_version"`
	SessionID     string `json:"session_id"`
	Agent         struct {
		Name    string `json:"name"`
		Version string `json:"version"`
		Model   string `json:"model_name,omitempty"`
	} `json:"agent"`
	Steps        []*step `json:"steps"`
	FinalMetrics struct {
		Prompt     int      `json:"total_prompt_tokens"`
		Completion int      `json:"total_completion_tokens"`
		Cached     int      `json:"total_cached_tokens"`
		Cost       *float64 `json:"total_cost_usd,omitempty"`
		Steps      int      `json:"total_steps"`
	} `json:"final_metrics"`
	Extra trace.Summary `json:"extra"`
}

type step struct {
	ID          int          `json:"step_id"`
	Timestamp   time.Time    `json:"timestamp"`
	Source      string       `json:"source"`
	Model       string       `json:"model_name,omitempty"`
	Message     string       `json:"message"`
	Reasoning   string       `json:"reasoning_content,omitempty"`
	Calls       []toolCall   `json:"tool_calls,omitempty"`
	Observation *observation `json:"observation,omitempty"`
	Metrics     *metrics     `json:"metrics,omitempty"`
	// Extra is set in a run that has several conversations.
	Extra *origin `json:"extra,omitempty"`
}

type origin struct {
	Scope string `json:"scope"`
}

type toolCall struct {
	ID        string          `json:"tool_call_id"`
	Function  string          `json:"function_name"`
	Arguments json.RawMessage `json:"arguments"`
}

type observation struct {
	Results []callResult `json:"results"`
}

type callResult struct {
	CallID  string `json:"source_call_id"`
	Content string `json:"content"`
}

type metrics struct {
	Prompt     int      `json:"prompt_tokens"`
	Completion int      `json:"completion_tokens"`
	Cached     int      `json:"cached_tokens"`
	Cost       *float64 `json:"cost_usd,omitempty"`
}

// ATIF returns a run, whose state is the fold of its events, as made by a version of hrun. Images are left out.
func ATIF(events []trace.Event, run *trace.State, version string) *Trajectory {
	t := &Trajectory{SchemaVersion: "ATIF-v1.7", SessionID: run.Run, Steps: []*step{}, Extra: run.Summary()}
	t.Agent.Name, t.Agent.Version, t.Agent.Model = "hrun", version, t.Extra.Model
	for _, e := range events {
		s := &step{ID: len(t.Steps) + 1, Timestamp: e.Time, Source: "system"}
		switch b := e.Body.(type) {
		case *trace.Said:
			if s.Message = b.Text; b.Cause != trace.CauseSystem {
				s.Source = "user"
			}
		case *trace.Summarized:
			s.Message = b.Text
		case *trace.Replied:
			s.fill(b, run.Turns[b.Step-1].Calls)
		default:
			continue
		}
		if len(run.Talks) > 1 {
			s.Extra = &origin{e.Scope}
		}
		t.Steps = append(t.Steps, s)
	}
	used, total := t.Extra.Usage, &t.FinalMetrics
	total.Prompt, total.Completion, total.Cached, total.Cost, total.Steps = used.Input, used.Output, used.CachedInput, used.Cost, len(t.Steps)
	return t
}

func (s *step) fill(reply *trace.Replied, answered []trace.Call) {
	s.Source, s.Model, s.Message, s.Reasoning = "agent", reply.Model, reply.Message.Text, reply.Message.Thinking
	s.Metrics = &metrics{reply.Usage.Input, reply.Usage.Output, reply.Usage.CachedInput, reply.Cost}
	for _, call := range reply.Message.Calls {
		s.Calls = append(s.Calls, toolCall{call.ID, call.Name, call.Args})
	}
	if len(answered) > 0 {
		s.Observation = new(observation)
	}
	for _, call := range answered {
		s.Observation.Results = append(s.Observation.Results, callResult{call.ID, call.Text})
	}
}
