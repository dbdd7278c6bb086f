package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"hrun/eval/plan"

	"hrun/adapters"
	"hrun/internal/mask"
	"hrun/policy"
	"hrun/tools/workspace"
	"hrun/trace"
)

// Approver puts a question to a person, or answers for one. It returns a
// [*trace.Waiting] if nobody is there.
type Approver func(ctx context.Context, q trace.Question) (granted bool, err error)

// Gate is the one path by which calls reach tools, and tools reach files.
type Gate struct {
	// Tools are all that exist, offered or not.
	Tools     []Tool
	Policy    *policy.Set
	Workspace *workspace.Workspace
	Masker    *mask.Masker
	// Approver is nil where nobody can be asked.
	Approver Approver
	// Intend, if set, must succeed before a call first acts outside the run.
	Intend func() error

	handouts map[string]string
	// wide is the task's policy, where Policy has more rules. The workspace then holds files that may not be read.
	wide *policy.Set
	// narrow are those rules, and hides is set if any is on reading.
	narrow []policy.List
	hides  bool
}

// Narrowed returns the gate of an agent whom some rules bind beside the task's, which are given too.
func (g *Gate) Narrowed(task, more []policy.List) (*Gate, error) {
	if len(more) == 0 {
		return g, nil
	}
	rules, err := policy.New(slices.Concat(task, more), g.Policy.Place())
	if err != nil {
		return nil, err
	}
	if g.handouts == nil {
		g.handouts = map[string]string{}
	}
	own := *g
	own.Policy, own.wide, own.narrow, own.Tools = rules, g.Policy, more, slices.Clone(g.Tools)
	own.hides = slices.ContainsFunc(more, func(l policy.List) bool { return l.Action == policy.Read })
	for i, t := range own.Tools {
		if t.Useless == "" && (own.Refuses(t.Name) || t.Needs != "" && !rules.Permits(t.Needs)) {
			own.Tools[i].Useless = "the rules of this agent leave it nothing to do"
		}
	}
	return &own, nil
}

// hidden reports whether a file that the workspace may hold is kept from this agent.
func (g *Gate) hidden(name string) bool {
	if !g.hides {
		return false
	}
	req := policy.Request{Action: policy.Read, Target: name}
	return g.wide.Decide(req).Effect.Exceeds(g.Policy.Decide(req).Effect)
}

// Veil is [workspace.Workspace.Veil] for what is kept from this agent, if anything.
func (g *Gate) Veil() (unveil func() (displaced []string, err error), err error) {
	if !g.hides {
		return func() ([]string, error) { return nil, nil }, nil
	}
	return g.Workspace.Veil(g.hidden)
}

// Refuses reports whether a rule denies every call of a tool.
func (g *Gate) Refuses(name string) bool {
	return g.Policy.Decide(policy.Request{Action: policy.Tool, Target: name}).Effect == policy.Deny
}

// Admit holds a call to the rules on tools, for one that its caller carries out.
func (g *Gate) Admit(ctx context.Context, call adapters.Call) (trace.Result, error) {
	a := &Access{gate: g, ctx: ctx, call: call}
	return a.conclude(Result{}, a.Authorize(func() string { return string(call.Args) }, policy.Request{Action: policy.Tool, Target: call.Name}))
}

func (g *Gate) find(name string) *Tool {
	if i := slices.IndexFunc(g.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return &g.Tools[i]
	}
	return nil
}

// Specs describes those of the named tools that this run has.
func (g *Gate) Specs(names []string) []adapters.ToolSpec {
	var specs []adapters.ToolSpec
	for _, name := range names {
		for i := range g.Tools {
			if t := &g.Tools[i]; t.Useless == "" && plan.Offered([]string{name}, t.Name) {
				specs = append(specs, t.Spec())
			}
		}
	}
	return specs
}

// Concurrent reports whether calls of a tool may run beside others of which the
// same is true. Questions are put one at a time, in the order of the calls.
func (g *Gate) Concurrent(name string) bool {
	t := g.find(name)
	return t != nil && t.ReadOnly && !g.Policy.Asks()
}

// StartsPrograms reports whether a tool's calls do.
func (g *Gate) StartsPrograms(name string) bool {
	t := g.find(name)
	return t != nil && t.Programs
}

// Fault is an error of the machine or the sandbox, which no agent can mend.
type Fault struct{ Err error }

func (f *Fault) Error() string { return f.Err.Error() }

// Call runs one call of an agent that was offered the named tools. Whatever
// goes wrong is in the result, whose secrets are not yet masked. After a
// [*trace.Waiting] the call has no result and has changed no file; after a
// [*Fault] it has one, and the run cannot go on.
func (g *Gate) Call(ctx context.Context, offered []string, call adapters.Call) (trace.Result, error) {
	a := &Access{gate: g, ctx: ctx, call: call}
	return a.conclude(a.run(offered))
}

// conclude turns what a call does into its result.
func (a *Access) conclude(out Result, err error) (trace.Result, error) {
	for _, name := range out.Paths {
		a.touch(name)
	}
	result := trace.Result{Status: trace.StatusOK, Text: out.Text, Images: out.Images, Paths: a.paths, Approvals: a.approvals, Net: a.net, Commands: a.commands, Outside: a.outside}
	var (
		denied  *Denial
		waiting *trace.Waiting
		fault   *Fault
		verdict string
	)
	switch {
	case errors.As(err, &waiting):
		return trace.Result{}, waiting
	case errors.As(err, &denied):
		result.Status, result.Rule, verdict = trace.StatusDenied, denied.Rule, "Denied: "+err.Error()
	case err != nil && a.ctx.Err() != nil:
		result.Status, result.Stopped, verdict = trace.StatusError, true, "Error: the run was stopped during this call."
	case err != nil:
		result.Status, verdict = trace.StatusError, "Error: "+err.Error()
	}
	if verdict != "" && result.Text != "" && !strings.HasSuffix(result.Text, "\n") {
		result.Text += "\n"
	}
	result.Text = strings.ToValidUTF8(result.Text+verdict, "\uFFFD")
	if errors.As(err, &fault) {
		return result, fault
	}
	if a.waiting != nil {
		a.waiting.Held.Result = result
		return trace.Result{}, a.waiting
	}
	return result, nil
}

// admit returns the call's tool, if the call may start.
func (a *Access) admit(offered []string) (*Tool, error) {
	g, name := a.gate, a.call.Name
	t := g.find(name)
	if t == nil && name == plan.DelegateTool {
		return nil, &Denial{policy.Request{Action: policy.Tool, Target: name}, policy.Decision{Effect: policy.Deny, Rule: policy.RuleDefault, Why: "this agent has no sub-agents"}}
	} else if t == nil {
		names := []string{plan.GiveUpTool}
		for _, spec := range g.Specs(offered) {
			names = append(names, spec.Name)
		}
		return nil, fmt.Errorf("there is no tool %q. The tools are: %s", name, strings.Join(names, ", "))
	}
	use := policy.Request{Action: policy.Tool, Target: name}
	if d := g.Policy.Decide(use); d.Effect == policy.Deny {
		return nil, &Denial{use, d}
	}
	if !plan.Offered(offered, name) || t.Useless != "" {
		why := cmp.Or(t.Useless, "this task does not offer it")
		if t.Needs != "" && !g.Policy.Permits(t.Needs) {
			why = "the rules allow no " + string(t.Needs) + " at all"
		}
		return nil, &Denial{use, policy.Decision{Effect: policy.Deny, Rule: policy.RuleDefault, Why: why}}
	}
	if a.call.Malformed != "" {
		return nil, fmt.Errorf("the arguments are not a JSON object, so the call did not run. They began: %.200s", a.call.Malformed)
	}
	// A hook, a person and the program could each take another of the two.
	if name := repeatedKey(gjson.ParseBytes(a.call.Args)); name != "" {
		return nil, fmt.Errorf("the arguments have %.100s twice, so the call did not run", name)
	}
	if t.Guard != nil {
		if err := t.Guard(a.ctx, a.call.Args); err != nil {
			return nil, err
		}
	}
	if err := a.Authorize(func() string { return string(a.call.Args) }, use); err != nil || t.Rules == nil {
		return t, err
	}
	rules, err := t.Rules(g.narrow)
	if err != nil {
		return nil, &Fault{err}
	}
	a.gate = new(*g)
	a.gate.Policy = rules
	return t, nil
}

func (a *Access) run(offered []string) (_ Result, err error) {
	t, err := a.admit(offered)
	if err != nil {
		return Result{}, err
	}
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("hrun has a fault in the %s tool: %v", t.Name, fault)
			if t.Programs {
				err = &Fault{err} // The workspace may not have been audited.
			}
		}
	}()
	return t.run(a.ctx, a, a.call.Args)
}

// Denial is the error of a request that the policy, or a person, refused.
type Denial struct {
	Request policy.Request
	policy.Decision
}

func (d *Denial) Error() string { return d.Request.String() + ": " + d.Why + "." }

// Authorize holds requests to the policy. If none is denied, those under an ask
// rule become one question, which shows the preview.
func (a *Access) Authorize(preview func() string, requests ...policy.Request) (err error) {
	defer func() {
		if err == nil {
			a.noteCommands(requests)
		}
	}()
	q := trace.Question{Tool: a.call.Name}
	for _, req := range requests {
		switch d := a.gate.Policy.Decide(req); {
		case d.Effect == policy.Deny:
			return &Denial{req, d}
		case d.Effect == policy.Ask && !a.approved(req):
			q.Requests = append(q.Requests, req)
			if q.Rule == "" {
				q.Rule = d.Rule
			}
		}
	}
	if len(q.Requests) == 0 {
		return nil
	}
	q.Preview = a.gate.Masker.String(preview())
	if a.gate.Approver == nil {
		return &trace.Waiting{Question: q}
	}
	asked := time.Now()
	granted, err := a.gate.Approver(a.ctx, q)
	if err != nil {
		return err
	}
	a.approvals = append(a.approvals, trace.Approval{Requests: q.Requests, Rule: q.Rule, Granted: granted, Millis: int(time.Since(asked).Milliseconds())})
	if !granted {
		return refused(q)
	}
	return nil
}

func refused(q trace.Question) *Denial {
	return &Denial{q.Requests[0], policy.Decision{Effect: policy.Deny, Rule: q.Rule, Why: "the ask rule at " + q.Rule + " needs approval, which was refused"}}
}

// Intend must succeed before the call acts outside the run, where nothing can be undone.
func (a *Access) Intend() error {
	if a.outside || a.gate.Intend == nil {
		return nil
	}
	err := a.gate.Intend()
	a.outside = err == nil
	return err
}

// approved reports whether a person has agreed to the request during this call.
// Leave to read lasts for the run, since the file is in the workspace from then on.
func (a *Access) approved(req policy.Request) bool {
	if req.Action == policy.Read && !strings.HasPrefix(req.Target, "/") && !a.gate.hidden(req.Target) {
		if entry, err := a.gate.Workspace.Lookup(req.Target); err == nil && entry.Omitted == workspace.Present && !entry.Kind.IsDir() {
			return true
		}
	}
	return slices.ContainsFunc(a.approvals, func(done trace.Approval) bool {
		return done.Granted && done.Covers(req)
	})
}
