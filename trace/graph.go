package trace

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"hrun/eval/plan"
	"hrun/trace/patch"
)

// The events here tell of a run's way through its graph.

// NodeEntered begins a visit to a node of the plan's graph.
type NodeEntered struct {
	Node string `json:"node"`
	// From is the node that the edge came from, if any, and Edge is the counter of one that has a bound.
	From string `json:"from,omitempty"`
	Edge string `json:"edge,omitempty"`
	// Renews is a counter that starts again here.
	Renews string `json:"renews,omitempty"`
	// Retry is set where the visit begins a new attempt.
	Retry bool `json:"retry,omitempty"`
	// Stage is the one of which the node is a part, if any.
	Stage string `json:"stage,omitempty"`
	// Checks is set where the node's verdicts replace the earlier ones of its stage, or of the task.
	Checks bool `json:"checks,omitempty"`
	// Program is set where the node is one.
	Program bool `json:"program,omitempty"`
	// Gives is set for a stage whose output, or lack of one, becomes the run's.
	Gives bool `json:"gives,omitempty"`
	// Marks is set where a retry may go back to the files as they are now.
	Marks bool `json:"marks,omitempty"`
}

// NodeLeft ends a visit that did not end the run.
type NodeLeft struct {
	OK      bool `json:"ok"`
	Skipped bool `json:"skipped,omitempty"`
	// Reason says why the node failed.
	Reason string `json:"reason,omitempty"`
	// Output is an agent's or a program's typed result.
	Output json.RawMessage `json:"output,omitempty"`
	// Decision is a gate's.
	Decision *Answered `json:"decision,omitempty"`
}

// Status is "ok", "failed" or "skipped".
func (l *NodeLeft) Status() plan.Condition {
	switch {
	case l.Skipped:
		return plan.OnSkipped
	case l.OK:
		return plan.OnOK
	}
	return plan.OnFailed
}

// Rewound says that the work of an attempt has been taken back. It follows the changes
// that do so, and leaves the run with its first so many commits.
type Rewound struct {
	Commits int `json:"commits"`
}

func (*NodeEntered) Kind() Kind { return "node_entered" }
func (*NodeLeft) Kind() Kind    { return "node_left" }
func (*Rewound) Kind() Kind     { return "rewound" }

// Visit is one step of a run's path. It has no Status if the run ended in it.
type Visit struct {
	Node   string         `json:"node"`
	Status plan.Condition `json:"status"`
}

// Mark is a run's work at one time.
type Mark struct {
	Changes []patch.Change
	Commits int
}

// Stage is how one fared when it last ran. Expressions see it as stage.NAME.
type Stage struct {
	OK     bool            `json:"ok"`
	Visits int             `json:"visits"`
	Answer string          `json:"answer"`
	Output json.RawMessage `json:"output"`
	Result *Exit           `json:"result"`
}

// Exit is all that a program stage printed, with its status.
type Exit struct {
	Code   int    `json:"code"`
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
}

// Share is what a part of a run has used.
type Share struct {
	Steps int
	// Charged is what counts against a limit on tokens, and Cost is in dollars.
	Charged int
	Cost    float64
	Elapsed time.Duration
}

// ShareOf returns what has been used in a scope and all within it, or for "" in the run.
func (s *State) ShareOf(scope string) Share {
	if scope == "" {
		return Share{len(s.Turns), s.Charged, s.Cost, s.Elapsed}
	}
	return s.shares[scope]
}

// share adds to what a scope has used, and so have those around it.
func (s *State) share(scope string, more Share) {
	for ; scope != ""; scope = scope[:max(strings.LastIndexByte(scope, '/'), 0)] {
		had := s.shares[scope]
		s.shares[scope] = Share{had.Steps + more.Steps, had.Charged + more.Charged, had.Cost + more.Cost, had.Elapsed + more.Elapsed}
	}
}

func (s *State) applyEntered(b *NodeEntered, at time.Time) {
	s.Node, s.Entry, s.Left, s.Running, s.exit = b.Node, b, nil, time.Time{}, nil
	if s.Path = append(s.Path, Visit{Node: b.Node}); b.Program {
		s.Running = at
	}
	if delete(s.Taken, b.Renews); b.Edge != "" || b.Retry {
		s.Taken[cmp.Or(b.Edge, (&plan.Edge{From: b.From, To: b.Node}).Counter())]++
	}
	// A stage's verdicts are of its last visit.
	if b.Checks || b.Stage != "" && b.Node == plan.StageID(b.Stage) && !b.Retry {
		s.Checks = slices.DeleteFunc(slices.Clone(s.Checks), func(c Checked) bool { return c.Stage == b.Stage })
	}
	if b.Retry {
		if s.Attempt++; b.Stage == "" {
			s.Output = nil
		}
	}
	if b.Marks {
		s.Marks[b.Node] = Mark{s.Patch.Changes(), len(s.Commits)}
	}
}

func (s *State) applyLeft(b *NodeLeft) {
	s.Left, s.Running, s.Reaching, s.Answers = b, time.Time{}, false, nil
	s.Path[len(s.Path)-1].Status = b.Status()
	talk := s.Talks[s.Node]
	if b.Output != nil && talk != nil {
		s.Answer = talk.Last().Message.Text
	}
	if s.Entry.Gives && !b.Skipped || s.Entry.Stage == "" && b.Output != nil {
		s.Output = b.Output
	}
	name := s.Entry.Stage
	switch was := s.Stages[name]; {
	case name == "" || b.Skipped:
	case s.Node != plan.StageID(name):
		was.OK = b.OK
	default:
		now := &Stage{OK: b.OK, Visits: cmp.Or(was, new(Stage)).Visits, Output: b.Output, Result: s.exit}
		if !s.Entry.Retry {
			now.Visits++
		}
		if talk != nil {
			now.Answer = s.Answer
		} else if d := b.Decision; d != nil {
			now.Output, _ = json.Marshal(struct { // They are a boolean and a string.
				Approved bool   `json:"approved"`
				Note     string `json:"note"`
			}{d.Granted, d.Note})
		}
		s.Stages[name] = now
	}
}

// HasBuilt reports whether a program stage has run, whose scratch files later ones may need.
func (s *State) HasBuilt() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Stages)), func(stage *Stage) bool { return stage.Result != nil })
}

// ChecksOf returns the latest verdicts of a stage, or for "" of the task.
func (s *State) ChecksOf(stage string) []Checked {
	return slices.DeleteFunc(slices.Clone(s.Checks), func(c Checked) bool { return c.Stage != stage })
}
