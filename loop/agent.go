package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"hrun/adapters"
	"hrun/adapters/retry"
	"hrun/eval/plan"
	"hrun/policy"
	"hrun/trace"
)

// agent is a conversation while it is at work: a node's, a sub-agent's or an adviser's.
type agent struct {
	*Run
	part
	talk  *trace.Talk
	chain *retry.Chain
	meter meter
	gate  Tools
	tools []adapters.ToolSpec

	// These are set by the loop's own tools.
	output json.RawMessage
	gaveUp *ending
	// reminder is what the agent has been told of how to end its turn, if anything.
	reminder string
	stall    stallWatch
	// squeeze is the limit, if any, that bounded the last request's reply.
	squeeze *squeeze
	// verdicts are the critics' on the last reply. revised counts the replies in a row before it that were sent back.
	verdicts []trace.Checked
	revised  int
}

// part is what an agent is given to play.
type part struct {
	scope, provider string
	spec            *plan.Agent
	accounts        []account
	// offered are the names of its tools, and narrow all the rules that bind it beside the task's.
	offered []string
	narrow  []policy.List
	// depth is 0 but for a sub-agent.
	depth int
	// checked is set if checks will judge its work.
	checked bool
	// read is set for an adviser, and takes its reply in place of any tool.
	read func(*adapters.Reply) error
}

// play gives an agent its part, and calls do in its scope.
func (r *Run) play(ctx context.Context, p part, do func(*agent) error) (err error) {
	defer r.enterScope(p.scope)()
	a := &agent{Run: r, part: p, talk: r.state.Talk(p.scope)}
	if r.Plan.Outsiders[p.provider] != nil {
		return do(a)
	}
	if a.chain, err = r.takeModel(ctx, p.provider); err != nil {
		return err
	}
	defer func() { r.idle[p.provider] = append(r.idle[p.provider], a.chain) }()
	for _, turn := range a.talk.Turns[a.talk.Start:] {
		if turn.Provider == a.chain.Current().Name {
			a.meter.note(turn.Size, turn.Usage.Input)
			a.meter.carry(&turn.Reply)
		}
	}
	if p.read != nil {
		return do(a)
	}
	if a.gate, err = r.world.Tools(p.narrow); err != nil {
		return err
	} else if r.Recording != nil {
		a.gate = replayedTools{a.gate, r.Recording}
	}
	if p.depth >= r.Plan.Limits.Depth || a.gate.Refuses(plan.DelegateTool) {
		a.offered = slices.DeleteFunc(slices.Clone(a.offered), func(name string) bool { return name == plan.DelegateTool })
	}
	a.tools = append(a.gate.Specs(a.offered), a.ownTools()...)
	for i := range a.tools {
		a.tools[i].Description, a.tools[i].Schema = r.Masker.String(a.tools[i].Description), r.Masker.JSON(a.tools[i].Schema)
	}
	return do(a)
}

// takeModel returns a provider's chain, for one conversation alone.
func (r *Run) takeModel(ctx context.Context, provider string) (*retry.Chain, error) {
	if chain := r.world.Models[provider]; chain != nil {
		delete(r.world.Models, provider)
		return chain, nil
	}
	idle := r.idle[provider]
	if len(idle) == 0 {
		return r.world.Open(ctx, provider)
	}
	r.idle[provider] = idle[:len(idle)-1]
	return idle[len(idle)-1], nil
}

// converse lets a node's agent work until it says that it is done.
func (r *Run) converse(ctx context.Context, node *plan.Node) (left *trace.NodeLeft, err error) {
	if err := r.world.Programs.Resume(); err != nil {
		return nil, err
	}
	spec := node.Agent
	if err := r.reachServers(ctx, spec); err != nil {
		return nil, err
	}
	p := part{
		scope: node.ID, provider: spec.Provider, spec: spec, accounts: r.accountsAt(node), offered: spec.Tools, narrow: spec.Narrow,
		checked: r.Plan.Checks(node.Stage),
	}
	// A follow-up comes by no edge.
	if entry := r.state.Entry; entry.Retry && entry.Edge != "" {
		p.provider = cmp.Or(spec.Retry.Provider, p.provider)
	}
	err = r.play(ctx, p, func(a *agent) error {
		work := a.work
		if r.Plan.Outsiders[p.provider] != nil {
			work = a.host
		}
		left, err = work(ctx, func() error { return a.brief(ctx, node) })
		return err
	})
	return left, cmp.Or(err, r.world.Servers.Err())
}

// reachServers readies those of an agent and its sub-agents, before anything is spent on it.
func (r *Run) reachServers(ctx context.Context, spec *plan.Agent) error {
	for _, server := range r.Plan.ServersOf(spec) {
		var recorded []string
		if r.Recording != nil {
			recorded = append([]string{}, r.Recording.Run.Listed[server]...)
		}
		names, err := r.world.Servers.Offer(ctx, server, recorded)
		if err != nil {
			return err
		} else if !slices.Equal(names, r.state.Listed[server]) {
			r.emit(&trace.Listed{Server: server, Tools: names})
		}
	}
	return nil
}

// work goes on from wherever the conversation stands. brief tells the agent what to do, if it has not been told.
func (a *agent) work(ctx context.Context, brief func() error) (left *trace.NodeLeft, err error) {
	switch briefed, open := a.recall(); {
	case !briefed:
		err = brief()
	case open != nil && open.Stop == adapters.StopLength: // The limit that cut it off has been raised.
		a.emit(&trace.Said{Cause: trace.CauseNudge, Text: cutOffNudge})
	case open != nil:
		left, err = a.act(ctx, &open.Reply)
	}
	for left == nil && err == nil {
		var reply *adapters.Reply
		if reply, err = a.ask(ctx); err == nil {
			a.nextTurn()
			left, err = a.act(ctx, reply)
		}
	}
	if left != nil && a.Recording.isCutShort() {
		return nil, a.Recording.end()
	}
	return left, err
}

// has reports whether the agent is offered a tool.
func (a *agent) has(tool string) bool {
	return slices.ContainsFunc(a.tools, func(t adapters.ToolSpec) bool { return t.Name == tool })
}

// start begins the agent's own conversation, with the notes of earlier runs if it has any.
func (a *agent) start(prompt *adapters.Message) error {
	if a.Recording == nil && a.has(plan.RememberTool) {
		notes, err := a.world.Notes()
		if err != nil {
			return err
		}
		prompt.Text += notes
	}
	a.begin(a.systemPrompt(), prompt)
	return nil
}

// begin starts a new conversation.
func (a *agent) begin(system string, prompt *adapters.Message) {
	a.meter = meter{}
	a.emit(&trace.Said{Cause: trace.CauseSystem, Text: system})
	a.emitWith(&trace.Said{Cause: trace.CausePrompt, Text: prompt.Text, Images: prompt.Images}, blobsOf(prompt.Images))
}

// act carries out those of a reply's calls that have no result. It returns neither a
// result nor an error while the agent has more to do.
func (a *agent) act(ctx context.Context, reply *adapters.Reply) (*trace.NodeLeft, error) {
	message := reply.Message
	switch reply.Stop {
	case adapters.StopRefusal:
		a.abandonCalls(false)
		return nil, a.givesUp(strings.TrimSuffix("the model refused: "+message.Text, ": "))
	case adapters.StopLength:
		a.abandonCalls(false)
		return nil, a.cutOff()
	}
	switch sentBack, err := a.criticize(ctx); {
	case err != nil, sentBack && len(message.Calls) == 0:
		return nil, err
	case len(message.Calls) == 0:
		return a.stopped(ctx, reply)
	}
	if a.reminder == misprintReminder { // It worked, so another slip deserves one too.
		a.reminder = ""
	}
	switch err := a.runCalls(ctx, message.Calls[len(message.Calls)-len(a.talk.Pending):]); {
	case err != nil:
		return nil, err
	case a.gaveUp != nil:
		return nil, a.gaveUp
	case a.output != nil:
		if spoke, err := a.hearUser(ctx); spoke || err != nil {
			return nil, err
		}
		return &trace.NodeLeft{OK: true, Output: a.output}, nil
	}
	switch a.stall.see(a.talk.Last().Calls) {
	case stalling:
		a.emit(&trace.Said{Cause: trace.CauseNudge, Text: stallNudge})
	case stalled:
		return nil, a.ownLimit("stall", "the agent kept making the same calls with the same results, also after being told so")
	}
	return nil, nil
}

// stopped judges a reply without calls. One that falls short of ending the turn
// gets a reminder, once.
func (a *agent) stopped(ctx context.Context, reply *adapters.Reply) (*trace.NodeLeft, error) {
	silent, misprinted := strings.TrimSpace(reply.Message.Text) == "", reply.Misprinted && (a.reminder == "" || !a.checked)
	if !misprinted && (!silent || a.checked) {
		if spoke, err := a.hearUser(ctx); spoke || err != nil {
			return nil, err
		}
	}
	var reminder, failure string
	switch {
	case misprinted:
		reminder, failure = misprintReminder, "the agent printed a tool call as text, and it was not run"
	case a.spec.Output != nil:
		reminder, failure = finishReminder, "the agent stopped without calling finish"
	case silent && !a.checked:
		// With checks, those decide. Without, silence would pass for work done.
		reminder, failure = answerReminder, "the agent stopped without an answer"
	default:
		return &trace.NodeLeft{OK: true}, nil
	}
	if a.reminder != "" {
		return &trace.NodeLeft{Reason: failure}, nil
	}
	a.reminder = reminder
	a.emit(&trace.Said{Cause: trace.CauseNudge, Text: reminder})
	return nil, nil
}
