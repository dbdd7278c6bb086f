package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"hrun/eval/check"
	"hrun/eval/plan"
	"hrun/internal/plural"
	"hrun/trace"
)

// admit ends a run as skipped if its task has no reason to start.
func (r *Run) admit(ctx context.Context) error {
	switch p := r.Plan; {
	case r.state.Node != "":
	case p.When != nil:
		holds, err := check.Holds(ctx, p.When, r.facts(ctx))
		if err != nil {
			return fmt.Errorf("the task's when has no answer. %w", err)
		} else if !holds {
			return endAs(trace.Skipped, "this is false: %s", p.When.Source)
		}
	case p.Given != nil && p.Given.Unmet != "":
		return endAs(trace.Skipped, "%s", p.Given.Unmet)
	}
	return nil
}

// isWanted reports whether a node is to run. That is asked once in a visit, before anything else happens.
func (r *Run) isWanted(ctx context.Context, node *plan.Node) (bool, error) {
	begun := latest(r, func(body trace.Body) bool {
		switch body.(type) {
		case *trace.Said, *trace.Waiting, *trace.Reaching, *trace.Ran:
			return true
		}
		return false
	})
	if node.When == nil || r.state.Entry.Retry || begun != nil {
		return true, nil
	}
	return r.holds(ctx, node.When, "the when of stage "+node.Stage)
}

// holds evaluates a condition on the work as it stands.
func (r *Run) holds(ctx context.Context, e *plan.Expr, what string) (bool, error) {
	if err := r.world.Programs.Resume(); err != nil {
		return false, err
	}
	holds, err := check.Holds(ctx, e, r.facts(ctx))
	if err != nil {
		err = fmt.Errorf("%s has no answer. %w", what, err)
	}
	return holds, err
}

// edgeFrom returns the edge to take from a node that has been left, or nil.
func (r *Run) edgeFrom(ctx context.Context, node *plan.Node) (*plan.Edge, error) {
	status := r.state.Left.Status()
	for i := range r.Plan.Edges {
		e := &r.Plan.Edges[i]
		if e.From != node.ID || e.On != status && (e.On != plan.OnEither || status == plan.OnSkipped) || e.Latest && e.To != r.author(true) {
			continue
		}
		if e.When != nil {
			// A stage that has failed may lack what its routes ask about, and its failure says more than that.
			if holds, err := r.holds(ctx, e.When, "a route of stage "+node.Stage); err != nil && (status == plan.OnOK || ctx.Err() != nil) {
				return nil, err
			} else if !holds {
				continue
			}
		}
		if e.Max == 0 || r.state.Taken[e.Counter()] < e.Max {
			return e, nil
		} else if e.Route {
			return nil, limitReached("", "route", "the route from stage %s to %s has been taken %s, and holds again; raise its max", node.Stage, e.To, plural.Count(e.Max, "time"))
		}
	}
	return nil, nil
}

// author returns the agent to whom the work goes back: the last to have been visited of those who answer
// for it. With heeding, there is none if a person has said no at a gate since.
func (r *Run) author(heeding bool) string {
	for _, v := range slices.Backward(r.state.Path) {
		switch node := r.Plan.Node(v.Node); {
		case heeding && node.Gate != nil && v.Status == plan.OnFailed:
			return ""
		case node.Answers && v.Status != plan.OnSkipped && r.state.Talks[v.Node] != nil:
			return v.Node
		}
	}
	return ""
}

func (r *Run) follow(edge *plan.Edge) {
	entry := &trace.NodeEntered{Node: edge.To, From: edge.From, Retry: edge.IsRetry()}
	if edge.Max > 0 {
		entry.Edge = edge.Counter()
	}
	for i := range r.Plan.Edges {
		if e := &r.Plan.Edges[i]; e.PerVisit && e.To == edge.To && e != edge {
			entry.Renews = e.Counter()
		}
	}
	r.enter(entry)
}

func (r *Run) enter(e *trace.NodeEntered) {
	node := r.Plan.Node(e.Node)
	e.Stage, e.Checks, e.Program = node.Stage, node.Kind == plan.KindVerify && node.Purpose == plan.ToGuide, node.Program != nil
	e.Marks = node.Agent != nil && node.Agent.Retry.Fresh && !e.Retry
	e.Gives = node.Stage != "" && cmp.Or(r.Plan.Result, node.Stage) == node.Stage && (node.Output != nil || node.Agent != nil && node.Agent.Output != nil)
	r.emit(e)
}
