package loop

import (
	"context"
	"fmt"
	"strings"

	"hrun/eval/plan"

	"hrun/trace"
)

// commit makes the task's commit, if it has a message for one, and lands the
// run's commits. Once the branch is being made, nothing interrupts it, so that
// the outcome never denies a branch that exists. A replay lands nothing.
func (r *Run) commit(ctx context.Context, _ *plan.Node) (*trace.NodeLeft, error) {
	ws := r.world.Workspace
	if c := r.Plan.Commit; c.Message != "" {
		message, err := r.render("the commit's message", c.Message, c.LateMessage)
		if err != nil {
			return nil, err
		} else if strings.TrimSpace(message) == "" || strings.ContainsRune(message, 0) {
			return nil, fmt.Errorf("the commit's message, %s, came out empty or with a zero byte", c.Message)
		}
		if err := ws.CommitAll(ctx, message); err != nil {
			return nil, err
		}
	}
	if err := r.recordWork(); err != nil || len(r.state.Commits) == 0 || r.Recording != nil {
		return &trace.NodeLeft{OK: true}, err
	}
	if err := r.store(true); err != nil {
		return nil, err
	}
	landed, err := ws.Land(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	r.emit(&landed)
	return &trace.NodeLeft{OK: true}, nil
}
