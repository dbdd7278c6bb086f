package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"hrun/eval"
	"hrun/eval/plan"
	"hrun/trace"
)

// command runs a node's program.
func (r *Run) command(ctx context.Context, node *plan.Node) (*trace.NodeLeft, error) {
	release, err := r.takeCore(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := r.store(len(node.Program.Allow) > 0); err != nil {
		return nil, err
	}
	if node.IsSetup() {
		return r.setUp(ctx, node)
	}
	return r.runStage(ctx, node)
}

// setUp runs a program that readies the workspace. Its failure is never the agent's.
func (r *Run) setUp(ctx context.Context, node *plan.Node) (*trace.NodeLeft, error) {
	ran, err := r.world.Programs.Setup(ctx, node.ID, node.Program)
	if ran != nil {
		r.emit(ran)
	}
	if err := cmp.Or(r.recordWork(), ctx.Err(), err); err != nil {
		return nil, fmt.Errorf("%s: %w", node.ID, err)
	}
	if ran.Failed() {
		return nil, fmt.Errorf("%s failed: %s", node.ID, ran.Failure())
	}
	return &trace.NodeLeft{OK: true}, nil
}

// runStage runs a program that is part of the work. One that has acted outside the run is never run again.
func (r *Run) runStage(ctx context.Context, node *plan.Node) (*trace.NodeLeft, error) {
	ran, err := r.stageProgram(ctx, node)
	switch {
	case err != nil:
		return nil, err
	case ran == nil:
		return &trace.NodeLeft{Reason: "its program was stopped after it may have acted outside the run, so it was not run again, and its outcome is unknown"}, nil
	case ran.Unrunnable != "":
		return nil, errors.New(within(node.Stage, ran.Failure()))
	}
	left := &trace.NodeLeft{Reason: ran.Undone}
	if ran.Failed() {
		if left.Reason = ran.Failure(); r.world.ScratchLost {
			left.Reason += "\n[This run went on without the scratch files that earlier stages made. Only a setup is run again for those.]"
		}
	}
	// A linter that fails still prints what it found.
	if node.Output != nil {
		if left.Output, err = eval.Extract(node.Output, ran.Exit.Stdout); err != nil && left.Reason == "" {
			left.Reason = fmt.Sprintf("what it printed does not fit its output: %v. It began: %.200s", err, ran.Exit.Stdout)
		}
	}
	left.OK = left.Reason == ""
	return left, r.recordWork()
}

// stageProgram returns the end of a stage's program, or nil if that is not known.
func (r *Run) stageProgram(ctx context.Context, node *plan.Node) (ran *trace.Ran, err error) {
	if err := r.world.Programs.Resume(); err != nil {
		return nil, err
	}
	if last := r.state.LatestAnswer(); last.Held != nil {
		return r.release(last)
	} else if r.state.Reaching {
		return nil, nil
	}
	fed := false
	if r.Recording != nil {
		ran, fed, err = r.Recording.feedStage(node)
	}
	if !fed {
		ran, err = r.world.Programs.Stage(ctx, node.ID, node.Program)
	}
	// Half a program is no part of the run.
	if ran != nil && ctx.Err() == nil {
		r.emit(ran)
	}
	if waiting := new(trace.Waiting); err != nil && !errors.As(err, &waiting) {
		err = fmt.Errorf("stage %s: %w", node.Stage, err)
	}
	return ran, cmp.Or(ctx.Err(), err)
}

// release makes the changes that a stage's program held for an answer, and records its end anew with that.
func (r *Run) release(answer trace.Answer) (*trace.Ran, error) {
	tools, err := r.world.Tools(nil)
	if err != nil {
		return nil, err
	}
	ran, result := *latest(r, func(*trace.Ran) bool { return true }), tools.Release(answer.Waiting, answer.Granted)
	ran.Approvals, ran.Undone = result.Approvals, strings.TrimSpace(ran.Undone+result.Text)
	r.emit(&ran)
	return &ran, nil
}
