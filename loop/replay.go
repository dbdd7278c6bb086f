package loop

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"hrun/eval/plan"

	"hrun/adapters"
	"hrun/policy"
	"hrun/trace"
	"hrun/trace/patch"
)

// Recording is a run that another is to replay. It stands in for the model, for the
// people who were asked, and for whatever lay outside the run.
type Recording struct {
	// Run is the fold of Events.
	Run    *trace.State
	Events []trace.Event
	// Drifted is set if the run read the user's folder directly, and that has changed.
	Drifted bool
	// Import gives the workspace the contents of recorded changes.
	Import func([]patch.Change) error
	// Fed counts the calls and stages that got their recorded result, and Unseen is the first
	// of them that ran programs, of which no trace has all that they did.
	Fed    int
	Unseen *trace.Difference

	// replay is the run that replays it.
	replay *Run
	// replies holds those of each scope. Their usage is all that was spent on them, lost ones and summaries included.
	replies  map[string][]*trace.Step
	usage    map[int]adapters.Usage
	openings map[place]*adapters.Message
	// changes are by step and call.
	changes map[[2]int][]patch.Change
	visits  map[place]*recordedVisit
	// stints holds all that followed each message to an agent, for an outside one.
	stints map[place][]trace.Body
	// followUps are those that are yet to be said.
	followUps []followUp
}

// place is a scope, after so many of its replies or in the so-manieth visit to it.
type place struct {
	scope string
	count int
}

// recordedVisit is what came of one to a node that is no agent.
type recordedVisit struct {
	ran     *trace.Ran
	changes []patch.Change
	left    *trace.NodeLeft
	outside bool
}

type followUp struct {
	afterStep int
	text      string
	// cuts is set if it came straight after that step, and not after the run's end.
	cuts bool
}

// isFollowedUp reports whether a person had more to say at this point.
func (r *Recording) isFollowedUp() bool {
	return r != nil && len(r.followUps) > 0 && r.followUps[0].afterStep == len(r.replay.state.Turns)
}

// isCutShort reports whether that was before the agent's turn could end.
func (r *Recording) isCutShort() bool { return r.isFollowedUp() && r.followUps[0].cuts }

// index finds what each conversation was told and answered, and what each call and node did.
func (r *Recording) index(replay *Run) {
	r.replay, r.replies, r.usage, r.openings = replay, map[string][]*trace.Step{}, map[int]adapters.Usage{}, map[place]*adapters.Message{}
	r.changes, r.visits = map[[2]int][]patch.Change{}, map[place]*recordedVisit{}
	spent, entries, visit := map[string]adapters.Usage{}, map[string]int{}, new(recordedVisit)
	r.stints = map[place][]trace.Body{}
	var call [2]int
	var stint place
	steps, ended := 0, false
	for i, e := range r.Events {
		if _, said := e.Body.(*trace.Said); said && !strings.Contains(e.Scope, "/") {
			stint = place{e.Scope, len(r.replies[e.Scope])}
		} else if _, entered := e.Body.(*trace.NodeEntered); entered {
			stint = place{}
		} else if e.Scope == stint.scope && len(replay.Plan.Outsiders) > 0 {
			r.stints[stint] = append(r.stints[stint], e.Body)
		}
		switch b := e.Body.(type) {
		case *trace.Said:
			if before, ok := r.Events[i-1].Body.(*trace.Said); ok && before.Cause == trace.CauseSystem {
				r.openings[place{e.Scope, len(r.replies[e.Scope])}] = &adapters.Message{Text: b.Text, Images: b.Images}
			} else if b.Cause == trace.CauseFollowUp {
				r.followUps = append(r.followUps, followUp{steps, b.Text, !ended})
			}
		case *trace.Resumed:
			_, ended = r.Events[i-1].Body.(*trace.Ended)
		case *trace.Lost:
			spent[e.Scope] = spent[e.Scope].Add(b.Usage)
		case *trace.Summarized:
			spent[e.Scope] = spent[e.Scope].Add(b.Usage)
		case *trace.Replied:
			// A reply of no use ended the run. If that went on, the next took its place.
			if spent[e.Scope] = spent[e.Scope].Add(b.Usage); !b.Unread || b.Step == len(r.Run.Turns) {
				r.replies[e.Scope], r.usage[b.Step], steps = append(r.replies[e.Scope], r.Run.Turns[b.Step-1]), spent[e.Scope], steps+1
				delete(spent, e.Scope)
			}
		case *trace.NodeEntered:
			entries[b.Node]++
			visit, call = new(recordedVisit), [2]int{}
			r.visits[place{b.Node, entries[b.Node]}] = visit
		case *trace.Reaching:
			visit.outside = true
		case *trace.Ran:
			visit.ran = b
		case *trace.NodeLeft:
			visit.left = b
		case *trace.CallEnded:
			call = [2]int{b.Step, b.Index}
		case *trace.FilesChanged:
			r.changes[call], visit.changes = append(r.changes[call], b.Changes...), append(visit.changes, b.Changes...)
		}
	}
}

// Name implements [adapters.Model].
func (r *Recording) Name() string {
	if r.replay != nil {
		if replies := r.replies[r.replay.here()]; len(replies) > 0 {
			return replies[min(r.turns(), len(replies)-1)].Model
		}
	}
	return cmp.Or(r.Run.Model, r.Run.Started.Model)
}

// Window implements [adapters.Model]. No history is ever too long for a recording.
func (*Recording) Window() int { return 0 }

// turns counts the replies of the conversation that is at work.
func (r *Recording) turns() int {
	return len(cmp.Or(r.replay.state.Talks[r.replay.here()], new(trace.Talk)).Turns)
}

// Reply implements [adapters.Model]. It gives the conversation's next recorded reply, at no cost.
func (r *Recording) Reply(context.Context, *adapters.Request, func(adapters.Delta)) (*adapters.Reply, error) {
	if replies := r.replies[r.replay.here()]; r.turns() < len(replies) && !r.isFollowedUp() {
		was := replies[r.turns()]
		reply := was.Reply
		reply.Usage, reply.Billed = r.usage[was.Step], new(0.0)
		return &reply, nil
	}
	if now := &r.replay.state; failedChecks(now.Checks) != "" && now.Attempt > r.Run.Attempt {
		return nil, endAs(trace.Failed, "%s", failedChecks(now.Checks))
	}
	return nil, r.end()
}

// opening returns the prompt with which the conversation that is to begin began, if it did.
func (r *Recording) opening() *adapters.Message {
	if r == nil {
		return nil
	}
	return r.openings[place{r.replay.here(), r.turns()}]
}

// failureHere returns how the sub-agent that is at work failed at this point, if it did.
func (r *Recording) failureHere() string {
	if r == nil {
		return ""
	}
	if was := r.Run.Talks[r.replay.here()]; was != nil && was.Returned != nil && !was.Returned.OK && len(was.Turns) == r.turns() {
		return was.Returned.Text
	}
	return ""
}

// end ends a replay, or a sub-agent in it, where its recording does.
func (r *Recording) end() error {
	for scope := r.replay.here(); strings.Contains(scope, "/") && !r.isFollowedUp(); scope = path.Dir(scope) {
		if was := r.Run.Talks[scope]; was != nil && was.Returned != nil && !was.Returned.OK {
			return limitReached(scope, "recording", "the recording ends here")
		}
	}
	if end := r.Run.Ended; end.Outcome != "" && end.Outcome.Resumable() {
		return &ending{Ended: end}
	}
	return endAs(trace.Cancelled, "the recording ends here")
}

// recorded returns the first pending call as it was recorded, if it ever got a result.
func (r *Recording) recorded() (call trace.Call, index int, found bool) {
	_, index = r.replay.state.Talk(r.replay.here()).NextCall()
	calls := r.replies[r.replay.here()][r.turns()-1].Calls
	if index >= len(calls) {
		return call, index, false
	}
	return calls[index], index, true
}

// visit returns the recording of the visit that the replay is making.
func (r *Recording) visit() *recordedVisit {
	here := place{scope: r.replay.state.Node}
	for _, v := range r.replay.state.Path {
		if v.Node == here.scope {
			here.count++
		}
	}
	return cmp.Or(r.visits[here], new(recordedVisit))
}

// decision answers a gate as a person did.
func (r *Recording) decision(q trace.Question) (trace.Answered, error) {
	if left := r.visit().left; left != nil && left.Decision != nil {
		return *left.Decision, nil
	}
	return trace.Answered{}, &trace.Waiting{Question: q}
}

// feedStage does what a stage's program did, if that acted outside the run. Its end may not be known.
func (r *Recording) feedStage(node *plan.Node) (ran *trace.Ran, fed bool, err error) {
	was := r.visit()
	if !was.outside {
		return nil, false, nil
	} else if was.left == nil && was.ran == nil {
		return nil, true, r.end()
	}
	r.Fed, r.Unseen = r.Fed+1, cmp.Or(r.Unseen, &trace.Difference{Step: len(r.replay.state.Turns), What: node.ID})
	if err := r.Import(was.changes); err != nil {
		return nil, true, err
	}
	return was.ran, true, r.replay.world.Workspace.Change(was.changes)
}

// Approve answers as a person did in the same call, or for a declared program or a delegation anywhere in the run.
func (r *Recording) Approve(_ context.Context, q trace.Question) (bool, error) {
	approvals := r.Run.Approvals
	if talk := r.replay.state.Talks[r.replay.here()]; talk != nil && len(talk.Pending) > 0 && talk.Pending[0].Name == q.Tool {
		call, _, _ := r.recorded()
		if approvals = call.Approvals; q.Tool == plan.DelegateTool {
			approvals = slices.Concat(approvals, r.Run.Approvals)
		}
	}
	for _, a := range approvals {
		if !slices.ContainsFunc(q.Requests, func(req policy.Request) bool { return !a.Covers(req) }) {
			return a.Granted, nil
		}
	}
	return false, &trace.Waiting{Question: q}
}

var errReplayed = errors.New("a replay does nothing outside the run")

// replayedTools runs calls for real, unless their results came from outside the run.
type replayedTools struct {
	Tools
	*Recording
}

func (t replayedTools) Call(ctx context.Context, offered []string, call adapters.Call) (trace.Result, error) {
	was, index, found := t.recorded()
	switch {
	case !found && t.Run.Waiting == nil, was.Unrun:
		return trace.Result{}, t.end()
	case was.Outside || was.Stopped:
		changes := t.changes[[2]int{was.Step, index}]
		if err := t.Import(changes); err != nil {
			return trace.Result{}, err
		}
		if t.Fed++; t.Unseen == nil && t.StartsPrograms(call.Name) {
			t.Unseen = &trace.Difference{Step: was.Step, What: (&trace.CallEnded{Index: index, Tool: call.Name}).Name()}
		}
		return t.Feed(offered, call, was.Result, changes)
	}
	result, err := t.Tools.Call(ctx, offered, call)
	fromOutside := t.Drifted || slices.ContainsFunc(was.Paths, path.IsAbs)
	if found && fromOutside && result.Text != was.Text && result.Status != trace.StatusDenied && was.Status != trace.StatusDenied && !t.StartsPrograms(call.Name) && err == nil {
		t.Fed++
		result = was.Result
	}
	return result, err
}
