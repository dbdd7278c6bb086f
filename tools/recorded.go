package tools

import (
	"context"
	"slices"
	"strings"

	"hrun/adapters"
	"hrun/policy"
	"hrun/trace"
	"hrun/trace/patch"
)

// The methods here conclude calls that ran in another process. The workspace must
// have been given the contents of their changes.

// Release makes the changes that a command held for an answer, and returns its result.
func (g *Gate) Release(w trace.Waiting, granted bool) trace.Result {
	result, changes, q := w.Held.Result, w.Held.Free, w.Question
	result.Approvals = append(slices.Clone(result.Approvals), trace.Approval{Requests: q.Requests, Rule: q.Rule, Granted: granted})
	fail := func(status trace.Status, text string) {
		result.Status, result.Text = status, strings.TrimSuffix(result.Text, "\n")+"\n"+text
	}
	if granted {
		changes = slices.Concat(changes, w.Held.Asked)
	} else {
		result.Rule = q.Rule
		fail(trace.StatusDenied, "Denied: "+(&Undone{[]error{refused(q)}}).Error())
	}
	if err := g.Workspace.Change(changes); err != nil {
		status := trace.StatusDenied
		if granted {
			status = trace.StatusError
		}
		fail(status, "Its other changes could not be kept: "+err.Error())
		return result
	}
	a := &Access{paths: slices.Clone(result.Paths)}
	for _, c := range changes {
		a.touch(c.Path)
	}
	result.Paths = a.paths
	return result
}

// Feed gives a call its recorded result and makes its recorded changes, if the rules
// permit all that it did. It runs nothing.
func (g *Gate) Feed(offered []string, call adapters.Call, was trace.Result, changes []patch.Change) (trace.Result, error) {
	a := &Access{gate: g, ctx: context.Background(), call: call}
	if err := a.redo(offered, was, changes); err != nil {
		return a.conclude(Result{}, err)
	}
	return was, nil
}

func (a *Access) redo(offered []string, was trace.Result, changes []patch.Change) error {
	t, err := a.admit(offered)
	if err != nil {
		return err
	}
	var did []policy.Request
	for _, command := range was.Commands {
		if req, err := policy.ParseRequest(policy.Exec, command, policy.Place{}); err == nil {
			did = append(did, req)
		}
	}
	for _, c := range was.Net {
		if c.Allowed {
			did = append(did, policy.Request{Action: policy.Net, Target: c.Target})
		}
	}
	if t.Needs == policy.Write && was.Status == trace.StatusOK {
		did = append(did, requestsFor(policy.Write, was.Paths)...)
	}
	return a.repeat(did, changes)
}

// Redo makes recorded changes, if the rules permit them.
func (g *Gate) Redo(changes []patch.Change) error {
	return (&Access{gate: g, ctx: context.Background()}).repeat(nil, changes)
}

func (a *Access) repeat(did []policy.Request, changes []patch.Change) error {
	for _, c := range changes {
		did = append(did, policy.Request{Action: policy.Write, Target: c.Path})
	}
	for _, req := range did {
		if err := a.Authorize(func() string { return "" }, req); err != nil {
			return err
		}
	}
	return a.gate.Workspace.Change(changes)
}
