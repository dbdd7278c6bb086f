package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"hrun/internal/plural"

	"hrun/eval/check"
	"hrun/eval/plan"
	"hrun/trace"
)

// nextTurn is called for each new reply.
func (a *agent) nextTurn() {
	if a.revised++; failedChecks(a.verdicts) == "" {
		a.revised = 0
	}
	a.verdicts = nil
}

// criticize has the critics look at the last reply, and sends it back if one of them says so.
func (a *agent) criticize(ctx context.Context) (sentBack bool, err error) {
	var objections, rule string
	var end error
	for i := range a.spec.Critics {
		c := &a.spec.Critics[i]
		if (len(a.talk.Turns)-a.talk.Start)%c.Every != 0 && a.revised == 0 {
			continue
		}
		verdict, err := a.critique(ctx, c)
		if err != nil {
			return false, a.interrupt(err)
		} else if verdict.Status == trace.CheckPassed {
			continue
		}
		objection := cmp.Or(verdict.Feedback, verdict.Detail)
		objections, rule = objections+fmt.Sprintf("\n\nCritic %q:\n%s", c.Name, objection), cmp.Or(rule, c.Pos.String())
		if c.Max == 0 {
			end = endAs(trace.Failed, "the critic %q stopped the run: %s", c.Name, objection)
			break
		} else if a.revised >= c.Max {
			end = a.ownLimit("revisions", "the critic %q objects again, after %s in a row; raise its max", c.Name, plural.Count(a.revised, "revision"))
		}
	}
	if objections == "" {
		return false, nil
	}
	for text := "Denied: this reply was sent back, and none of its calls ran." + objections; len(a.talk.Pending) > 0; text = "Denied: it did not run, as above." {
		a.endCall(trace.Result{Status: trace.StatusDenied, Rule: rule, Text: text})
	}
	if len(a.talk.Last().Message.Calls) == 0 && end == nil {
		a.emit(&trace.Said{Cause: trace.CauseCritic, Text: "Your reply was sent back. Revise it." + objections})
	}
	return true, end
}

// critique returns a critic's verdict on the last reply, which an earlier process may have had.
func (a *agent) critique(ctx context.Context, c *plan.Critic) (trace.Checked, error) {
	if i := slices.IndexFunc(a.verdicts, func(v trace.Checked) bool { return v.Name == c.Name && v.Status != trace.CheckError }); i >= 0 {
		return a.verdicts[i], nil
	}
	reply := a.talk.Last().Message
	turn := check.Turn{Text: reply.Text}
	for _, call := range reply.Calls {
		turn.Calls = append(turn.Calls, check.Call{Tool: call.Name, Args: call.Args})
	}
	verdict, err := a.test(ctx, &c.Check, trial{
		judge: adviser{scope: a.scope + "/" + adviserName("critic", c.Name), provider: a.provider, accounts: a.accounts}, turn: &turn, narrow: a.narrow,
		work: func() ([]exhibit, error) {
			return []exhibit{{"task", dialogue(a.talk)}, {"reply-whose-calls-have-not-run", string(turn.JSON())}}, nil
		},
	})
	if c.Program != nil {
		err = errors.Join(err, a.world.Programs.Resume())
	}
	if verdict == nil {
		return trace.Checked{}, err
	}
	critique := &trace.Critiqued{Checked: *verdict}
	a.emit(critique)
	if a.verdicts = append(a.verdicts, critique.Checked); verdict.Status == trace.CheckError {
		err = fmt.Errorf("the critic %q could not run: %w", c.Name, cmp.Or(err, errors.New(verdict.Detail)))
	}
	return critique.Checked, err
}
