package loop

import (
	"context"
	"strings"
	"time"

	"hrun/eval/plan"
	"hrun/policy"
	"hrun/trace"
)

// gate holds if a person approves.
func (r *Run) gate(ctx context.Context, node *plan.Node) (*trace.NodeLeft, error) {
	answer, err := r.decision(ctx, node)
	left := &trace.NodeLeft{OK: answer.Granted, Decision: &answer}
	if !left.OK {
		left.Reason = strings.TrimSuffix("it was rejected: "+answer.Note, ": ")
	}
	return left, err
}

func (r *Run) decision(ctx context.Context, node *plan.Node) (trace.Answered, error) {
	if len(r.state.Answers) > 0 {
		return r.state.LatestAnswer().Answered, nil
	}
	show, err := r.render("what stage "+node.Stage+" shows", node.Gate.Show, node.Gate.LateShow)
	if err != nil {
		return trace.Answered{}, err
	}
	q := trace.Question{Tool: "gate", Requests: []policy.Request{{Action: trace.GateAction, Target: node.ID}}, Rule: node.ID, Preview: r.Masker.String(show)}
	if r.Recording != nil {
		return r.Recording.decision(q)
	} else if err := r.store(false); err != nil {
		return trace.Answered{}, err
	}
	asked := time.Now()
	answer, err := r.askPerson(ctx, q)
	if waited := int(time.Since(asked).Milliseconds()); waited > 0 {
		r.emit(&trace.Queued{Millis: waited})
	}
	return answer, err
}
