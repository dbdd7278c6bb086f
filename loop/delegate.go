package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hrun/adapters"
	"hrun/eval/plan"
	"hrun/policy"
	"hrun/trace"
)

// errand is the arguments of delegate.
type errand struct{ Agent, Prompt string }

func (a *agent) delegateTool() adapters.ToolSpec {
	about := "Hand a job to another agent, and get its answer. It works on the same files, and knows only what the prompt says. Several calls in one reply may run at once. The agents:"
	for _, name := range a.spec.Agents {
		about += "\n" + name + ": " + a.Plan.Agents[name].Description
	}
	names, _ := json.Marshal(a.spec.Agents) // They are strings.
	return adapters.ToolSpec{Name: plan.DelegateTool, Description: about, Schema: json.RawMessage(
		`{"type":"object","properties":{"agent":{"type":"string","enum":` + string(names) + `},"prompt":{"type":"string"}},"required":["agent","prompt"]}`)}
}

func (a *agent) delegates(call adapters.Call) bool {
	return call.Name == plan.DelegateTool && len(a.spec.Agents) > 0
}

func (a *agent) errandOf(call adapters.Call) (e errand, err error) {
	var args map[string]string
	err = json.Unmarshal(call.Args, &args)
	switch e = (errand{args["agent"], args["prompt"]}); {
	case err != nil || len(args) != 2 || strings.TrimSpace(e.Prompt) == "":
		return e, errors.New("delegate takes agent and prompt, which are strings")
	case !slices.Contains(a.spec.Agents, e.Agent):
		return e, fmt.Errorf("there is no agent %.100q. The agents are: %s", e.Agent, strings.Join(a.spec.Agents, ", "))
	}
	return e, nil
}

// childOf returns the part of the sub-agent that the call at an index of the last reply begins.
func (a *agent) childOf(name string, index int) part {
	spec := a.Plan.Agents[name]
	p := part{
		scope: fmt.Sprintf("%s/%s.%d.%d", a.scope, name, len(a.talk.Turns), index+1), provider: cmp.Or(spec.Provider, a.provider), spec: spec,
		offered: spec.Tools, narrow: slices.Concat(a.narrow, spec.Narrow), depth: a.depth + 1,
	}
	if spec.Inherits {
		p.offered = slices.DeleteFunc(slices.Clone(p.offered), func(name string) bool { return name != plan.DelegateTool && !slices.Contains(a.offered, name) })
	}
	p.accounts = append(slices.Clip(a.accounts), a.newAccount(spec.Limits, p.scope, "the agent "+name))
	return p
}

// isOnlyReader reports whether a call is for a sub-agent that can work beside others: neither it nor any that
// it reaches changes a file, runs a program, asks a person, or takes its replies from a script, which has one order.
func (a *agent) isOnlyReader(call adapters.Call) bool {
	e, err := a.errandOf(call)
	if !a.delegates(call) || err != nil || a.isHooked() {
		return false
	}
	child := a.childOf(e.Agent, 0)
	tools, rules, providers := child.offered, slices.Concat(a.Plan.Policy, a.narrow), []string{child.provider}
	for _, spec := range a.Plan.Reach(child.spec) {
		if rules, providers = append(rules, spec.Narrow...), append(providers, spec.Providers()...); !spec.Inherits {
			tools = slices.Concat(tools, spec.Tools)
		}
		if slices.ContainsFunc(spec.Critics, func(c plan.Critic) bool { return c.Program != nil }) {
			return false
		}
	}
	for _, name := range providers {
		providers = append(providers, a.Plan.Providers[name].Fallback...)
	}
	return !slices.ContainsFunc(tools, func(name string) bool { return name != plan.DelegateTool && !a.gate.Concurrent(name) }) &&
		!slices.ContainsFunc(rules, func(l policy.List) bool { return l.Effect == policy.Ask }) &&
		!slices.ContainsFunc(providers, func(name string) bool { return a.Plan.Providers[name].Turns != nil })
}

// delegate gives the next calls their sub-agents' answers. If there are several, they work side by side, each to its own end.
func (a *agent) delegate(ctx context.Context, calls []adapters.Call) error {
	_, first := a.talk.NextCall()
	results, errs := make([]trace.Result, len(calls)), make([]error, len(calls))
	errands, children := make([]errand, len(calls)), make([]part, len(calls))
	for i, call := range calls {
		var err error
		if errands[i], err = a.errandOf(call); err != nil {
			results[i] = trace.Result{Status: trace.StatusError, Text: "Error: " + err.Error()}
			continue
		}
		children[i] = a.childOf(errands[i].Agent, first+i)
		if results[i], err = a.admitChild(ctx, call, errands[i].Agent, children[i].scope); err != nil {
			return err
		}
	}
	run := func(i int) {
		defer contain(&errs[i])
		if results[i].Status == "" {
			results[i], errs[i] = a.runChild(ctx, children[i], errands[i].Prompt)
		}
	}
	// A recording has all the replies at hand.
	if len(calls) > 1 && a.Recording == nil {
		a.together(len(calls), maxConcurrentCalls, run)
	} else {
		for i := range calls {
			run(i)
		}
	}
	for i, result := range results {
		if errs[i] != nil {
			return errs[i]
		}
		a.answer(result)
	}
	return a.recordWork()
}

// admitChild records the start of a sub-agent, unless an earlier process has, or else returns why it may not start.
func (a *agent) admitChild(ctx context.Context, call adapters.Call, name, scope string) (refusal trace.Result, err error) {
	limit := func(name string, most int) trace.Result {
		return trace.Result{Status: trace.StatusDenied, Rule: "limits." + name, Text: fmt.Sprintf("Denied: the limit on %s, which is %d, has been reached. Do the job yourself.", name, most)}
	}
	switch limits := a.Plan.Limits; {
	case a.state.Talks[scope] != nil:
		return refusal, nil
	case a.depth >= limits.Depth:
		return limit("depth", limits.Depth), nil
	case a.state.Delegations >= limits.Delegations:
		return limit("delegations", limits.Delegations), nil
	}
	admitted, err := a.gate.Admit(ctx, call)
	if err != nil || admitted.Status != trace.StatusOK {
		return admitted, cmp.Or(err, ctx.Err())
	}
	defer a.enterScope(scope)()
	a.emit(&trace.Delegated{Agent: name, Approvals: admitted.Approvals, Note: a.state.LatestAnswer().Note})
	return refusal, nil
}

// runChild lets a sub-agent work to its end, unless it has, and returns what its caller gets.
func (r *Run) runChild(ctx context.Context, p part, prompt string) (trace.Result, error) {
	talk := r.state.Talk(p.scope)
	if talk.Returned == nil {
		timed, stop := r.timed(ctx, p.accounts[len(p.accounts)-1])
		defer stop()
		if err := r.play(timed, p, func(a *agent) error { return a.serve(timed, prompt) }); err != nil {
			return trace.Result{}, err
		}
	}
	result := trace.Result{Status: trace.StatusOK, Text: talk.Returned.Text}
	if !talk.Returned.OK {
		result.Status = trace.StatusError
	}
	if note := talk.Delegated.Note; note != "" {
		result.Text += trace.NoteHeading + note
	}
	return result, nil
}

// serve is a sub-agent's work. Its own failure, or limit, is for its caller to hear of, and any other ends that too.
func (a *agent) serve(ctx context.Context, prompt string) error {
	left, err := a.work(ctx, func() error { return a.start(&adapters.Message{Text: prompt}) })
	const failed = "Error: the agent did not finish, and any changes that it made remain: "
	returned, end := new(trace.Returned), new(ending)
	switch err = causeOf(ctx, err); {
	case errors.As(err, &end) && end.scope == a.scope:
		why, _, _ := strings.Cut(cmp.Or(end.Detail, end.Reason), "; raise ")
		returned.Text = cmp.Or(a.Recording.failureHere(), failed+why)
	case err != nil:
		return err
	case !left.OK:
		returned.Text = failed + left.Reason
	default:
		returned.OK, returned.Text = true, cmp.Or(string(left.Output), a.talk.Last().Message.Text)
	}
	a.emit(returned)
	return nil
}
