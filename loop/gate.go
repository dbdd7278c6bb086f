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
	}
	return r.awaitPerson(ctx, q)
}

// awaitPerson puts a question that no call's approval records, and notes how long the answer took.
func (r *Run) awaitPerson(ctx context.Context, q trace.Question) (trace.Answered, error) {
	if err := r.store(false); err != nil {
		return trace.Answered{}, err
	}
	asked := time.Now()
	answer, err := r.askPerson(ctx, q)
	if waited := int(time.Since(asked).Milliseconds()); waited > 0 {
		r.emit(&trace.Queued{Millis: waited})
	}
	return answer, err
}

// askForAgent puts a question of the agent's own, unless that has been answered, and returns what it is told.
func (r *Run) askForAgent(ctx context.Context, text string) (_ string, err error) {
	q := trace.Question{
		Tool: plan.QuestionTool, Requests: []policy.Request{{Action: trace.AnswerAction, Target: plan.QuestionTool}}, Rule: plan.QuestionTool, Preview: r.Masker.String(text),
	}
	if r.Recording != nil {
		if was, _, found := r.Recording.recorded(); found {
			return was.Text, nil
		}
		return "", &trace.Waiting{Question: q}
	}
	last := r.state.LatestAnswer()
	if !last.Question.IsAgents() {
		last.Answered, err = r.awaitPerson(ctx, q)
	}
	switch {
	case !last.Granted:
		return strings.TrimSuffix("The person declines: "+last.Note, ": "), err
	case last.Note == "":
		return "You may go ahead. No more was said, so use your own judgment.", err
	}
	return "The person answers: " + last.Note, err
}
