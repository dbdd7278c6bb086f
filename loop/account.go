package loop

import (
	"context"
	"fmt"
	"slices"

	"hrun/eval/plan"
	"hrun/internal/clock"
	"hrun/trace"
)

// account is some limits, with the scope whose use they bound: the run, a stage, or one call of a sub-agent.
type account struct {
	plan.Limits
	// scope is "" for the run. who is the subject of a sentence.
	scope, who string
	// stage is set if they are one's.
	stage string
}

func (of account) reached(limit, format string, args ...any) error {
	detail := fmt.Sprintf("%s %s; raise limits { %s }", of.who, fmt.Sprintf(format, args...), limit)
	return &ending{trace.Ended{Outcome: trace.Limit, Reason: limit, Detail: detail, Stage: of.stage}, of.scope}
}

func (r *Run) newAccount(limits plan.Limits, scope, who string) account {
	// A recording costs nothing, and these would only bound its replies.
	if r.Recording != nil {
		limits.Tokens, limits.Cost = 0, 0
	}
	return account{Limits: limits, scope: scope, who: who}
}

func (r *Run) runAccount() account { return r.newAccount(r.Plan.Limits, "", "the run") }

// stageAccount has no limit for a node that is part of no stage.
func (r *Run) stageAccount(node *plan.Node) account {
	of := r.newAccount(node.Limits, plan.StageID(node.Stage), "stage "+node.Stage)
	of.stage = node.Stage
	return of
}

func (r *Run) accountsAt(node *plan.Node) []account {
	return []account{r.runAccount(), r.stageAccount(node)}
}

// timed returns a context that ends with the time of an account, if that has a limit.
func (r *Run) timed(ctx context.Context, of account) (_ context.Context, stop func()) {
	if of.Time == 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := clock.Start(of.Time-r.state.ShareOf(of.scope).Elapsed, func() { cancel(of.reached("time", "used all of its %s", of.Time)) })
	r.clocks = append(r.clocks, timer)
	return ctx, func() {
		timer.Stop()
		cancel(nil)
		r.clocks = slices.DeleteFunc(r.clocks, func(c *clock.Clock) bool { return c == timer })
	}
}

// pause stops every clock until resume is called.
func (r *Run) pause() (resume func()) {
	resumes := make([]func(), len(r.clocks))
	for i, timer := range r.clocks {
		resumes[i] = timer.Pause()
	}
	return func() {
		for _, resume := range resumes {
			resume()
		}
	}
}
