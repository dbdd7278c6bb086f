package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hrun/adapters"
	"hrun/policy"
)

// Status is how a call ended.
type Status string

// A call that never ran, because the run ended first, is an error.
const (
	StatusOK     Status = "ok"
	StatusError  Status = "error"
	StatusDenied Status = "denied"
)

// Result is the one answer that every call gets.
type Result struct {
	Status Status           `json:"status"`
	Text   string           `json:"text,omitempty"`
	Images []adapters.Image `json:"images,omitempty"`
	// Rule is the rule that denied the call.
	Rule string `json:"rule,omitempty"`
	// Paths are those that the call read, wrote or was refused.
	Paths     []string   `json:"paths,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	// Commands are those that the rules let the call run, as exec patterns: a star
	// stands for what is too long to keep.
	Commands []string `json:"commands,omitempty"`
	// Net holds the decision on each host that the call's programs tried to reach.
	Net []Connection `json:"net,omitempty"`
	// Outside is set if the call acted outside the run, or may have.
	Outside bool `json:"outside,omitempty"`
	// The run was stopped during the call, or before it.
	Stopped bool `json:"stopped,omitempty"`
	Unrun   bool `json:"unrun,omitempty"`
}

// Connection is the decision on one host and port.
type Connection struct {
	Target  string `json:"target"`
	Allowed bool   `json:"allowed"`
	Rule    string `json:"rule"`
}

// Ran is the end of a program that the task declares.
type Ran struct {
	// Name is the node, or the check.
	Name string `json:"name"`
	Code int    `json:"code"`
	// Stopped says why it failed whatever its status: a limit, or what the agent
	// did to a program that it needs.
	Stopped string `json:"stopped,omitempty"`
	// Unrunnable says why it could not do its work at all, as when it is missing.
	Unrunnable string `json:"unrunnable,omitempty"`
	// Output is the start and end of all that it wrote.
	Output    string       `json:"output,omitempty"`
	Net       []Connection `json:"net,omitempty"`
	Millis    int          `json:"ms"`
	Approvals []Approval   `json:"approvals,omitempty"`
	// LeftOut is what the setups made that the policy keeps from all that follows.
	LeftOut *LeftOut `json:"left_out,omitempty"`
	// Exit is set for a stage.
	Exit *Exit `json:"exit,omitempty"`
	// Undone tells of a stage's changes that the rules did not allow.
	Undone string `json:"undone,omitempty"`
	// Stdout and Stderr are whole, and are for a check's expression alone.
	Stdout string `json:"-"`
	Stderr string `json:"-"`
}

// Failed reports whether a program did not succeed.
func (r *Ran) Failed() bool { return r.Code != 0 || r.Stopped != "" || r.Unrunnable != "" }

// Failure describes a program's end, with its output, for one that did not succeed.
func (r *Ran) Failure() string {
	text := cmp.Or(r.Unrunnable, r.Stopped, fmt.Sprint("exit status ", r.Code))
	for _, c := range r.Net {
		if !c.Allowed {
			text += "\nIt was refused a connection to " + c.Target + ", which allow { net } in its block would grant."
		}
	}
	return strings.TrimSpace(text + "\n" + r.Output)
}

// Question is what a call needs a person to agree to.
type Question struct {
	Tool     string           `json:"tool"`
	Requests []policy.Request `json:"requests"`
	Rule     string           `json:"rule"`
	// Preview is what would happen: a diff, or the call's arguments.
	Preview string `json:"preview,omitempty"`
	// Partway is set if a command was stopped for the question after it had acted
	// outside the run. It is not run again: a yes lets the agent's next step ask for the rest.
	Partway bool `json:"partway,omitempty"`
}

// GateAction is that of the one request in a gate's question, whose target is the gate's node.
const GateAction policy.Action = "pass"

// IsGate reports whether a gate asks, and not a rule.
func (q Question) IsGate() bool { return q.Requests[0].Action == GateAction }

// AnswerAction is that of the one request in a question of the agent's own, which is its Preview.
const AnswerAction policy.Action = "answer"

// IsAgents reports whether the agent asks.
func (q Question) IsAgents() bool { return len(q.Requests) > 0 && q.Requests[0].Action == AnswerAction }

// Approval is the answer to a question.
type Approval struct {
	Requests []policy.Request `json:"requests"`
	Rule     string           `json:"rule"`
	Granted  bool             `json:"granted"`
	// Millis is how long the answer took, which uses none of the run's time.
	Millis int `json:"ms,omitempty"`
}

// Covers reports whether a request was part of the question.
func (a Approval) Covers(req policy.Request) bool {
	return slices.ContainsFunc(a.Requests, func(r policy.Request) bool { return r.String() == req.String() })
}

// Waiting is the error of a call whose question nobody is there to answer.
type Waiting struct {
	Question Question `json:"question"`
	Held     *Held    `json:"held,omitempty"`
}

func (w *Waiting) Error() string {
	if w.Question.IsGate() {
		return w.Question.Requests[0].Target + " needs approval"
	} else if w.Question.IsAgents() {
		return "the agent has a question"
	}
	return w.Question.Requests[0].String() + " needs approval (" + w.Question.Rule + ")"
}
