package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"hrun/trace/patch"

	"hrun/eval/plan"
	"hrun/tools"
	"hrun/tools/workspace"
	"hrun/trace"
)

// Setup runs a program that readies the workspace. What it does to the files is
// part of the result where the rules allow that. A new file that they do not
// allow stays as scratch, and any other such change is an error.
func (r *Runner) Setup(ctx context.Context, name string, program *plan.Program) (*trace.Ran, error) {
	if err := r.ws.Settle(); err != nil {
		return nil, err
	}
	access := r.Gate.For(ctx, name, r.rules[program], false)
	ran, err := r.runDeclared(ctx, r.declare(access, name, program, setupCache))
	auditErr := access.Audit(true)
	if undone := new(tools.Undone); errors.As(auditErr, &undone) {
		auditErr = fmt.Errorf("%w\nWhat no rule denies, allow { write } in the setup block permits", auditErr)
	}
	// A setup is run again for its answer, which holds if it makes the same changes.
	if w := access.Waiting(); w != nil && err == nil {
		err = &trace.Waiting{Question: w.Question}
	}
	if ran != nil {
		ran.Approvals = access.Approvals()
	}
	if err := cmp.Or(err, auditErr); err != nil {
		return ran, err
	} else if !r.isLastSetup(program) {
		return ran, r.ws.SaveSetup(nil)
	}
	withheld, err := r.ws.EndSetup()
	if len(withheld) > 0 {
		ran.LeftOut = &trace.LeftOut{
			Why: "made by setup but not to be read", Restore: "allow { protected } frees a protected one",
			Paths: withheld[:min(8, len(withheld))], Count: len(withheld),
		}
	}
	var checkpoint workspace.Checkpoint
	if err == nil && r.checks {
		checkpoint, err = r.ws.Checkpoint()
	}
	if err == nil {
		r.recovered, err = checkpoint, r.ws.SaveSetup(checkpoint)
	}
	return ran, err
}

func (r *Runner) isSetup(program *plan.Program) bool {
	return slices.ContainsFunc(r.Plan.Nodes, func(n plan.Node) bool { return n.IsSetup() && n.Program == program })
}

func (r *Runner) isLastSetup(program *plan.Program) bool {
	for _, node := range slices.Backward(r.Plan.Nodes) {
		if node.IsSetup() {
			return node.Program == program
		}
	}
	return false
}

// Stage runs a program that is part of the work. Changes that the rules do not allow are undone, and told of.
func (r *Runner) Stage(ctx context.Context, name string, program *plan.Program) (*trace.Ran, error) {
	d := r.declare(r.Gate.For(ctx, name, r.rules[program], true), name, program, stageCache)
	ran, err := r.work(d, func() (*trace.Ran, error) { return r.runDeclared(ctx, d) })
	if ran != nil {
		ran.Exit = &trace.Exit{Code: ran.Code, Stdout: strings.ToValidUTF8(ran.Stdout, "\uFFFD"), Stderr: strings.ToValidUTF8(ran.Stderr, "\uFFFD")}
	}
	return ran, err
}

// Hook runs a program with an input. It cannot change the workspace.
func (r *Runner) Hook(ctx context.Context, name string, program *plan.Program, input []byte) (*trace.Ran, error) {
	d := r.declare(r.Gate.Unattended().For(ctx, name, r.rules[program], false), name, program, cacheOf("hook "+name))
	d.stdin, d.readOnly = bytes.NewReader(input), true
	return r.runDeclared(ctx, d)
}

// Forget gives the agent a new home and cache, and with scratch leaves it none but setup's.
func (r *Runner) Forget(scratch bool) (err error) {
	if scratch {
		err = r.ws.Restore(r.afterSetup)
	}
	return errors.Join(err, workspace.Discard(r.folder("agent", "").Host), workspace.Discard(r.cache(agentCache).Host))
}

// Resume gives the agent its scratch back. The first time, that is setup's.
func (r *Runner) Resume() (err error) {
	if r.agents != nil {
		// Before the agent has begun, its scratch is setup's, and so are the times that go with it.
		err, r.agents = errors.Join(r.ws.Restore(r.agents), r.ws.Retime(r.afterSetup == nil)), nil
		if err == nil {
			err = os.Remove(r.checkingMark())
		}
	}
	if r.afterSetup == nil && err == nil && r.checks {
		r.afterSetup, err = r.ws.Checkpoint()
	}
	return err
}

// Check runs a check's program, if it has one, on the files that would be
// delivered and with its hidden ones on top. It leaves the files as the check's
// expression is to see them: with nothing that the program wrote. The program finds no file that seenBy hides.
func (r *Runner) Check(ctx context.Context, c *plan.Check, hidden workspace.Overlay, seenBy *tools.Gate, input []byte) (ran *trace.Ran, err error) {
	if r.agents == nil {
		if r.agents, err = r.ws.Checkpoint(); err != nil {
			return nil, err
		}
		if err := os.WriteFile(r.checkingMark(), nil, 0o600); err != nil {
			return nil, err
		}
	}
	scratch := r.afterSetup
	if c.Stale || scratch == nil {
		scratch = r.agents
	}
	if err := errors.Join(r.ws.Restore(scratch), r.ws.Retime(!c.Stale || r.afterSetup == nil)); err != nil || c.Program == nil {
		return nil, err
	}
	// A check runs the agent's code, which must not fill a cache that decides a
	// later one; nor may what is built from hidden files reach anything else.
	cache := fmt.Sprint("check", r.homes)
	switch {
	case r.afterSetup == nil && len(hidden) == 0:
		cache = setupCache // The agent has not begun.
	case c.Stale:
		cache = "stale-" + patch.Sum([]byte(c.Name))[:12]
	default:
		defer workspace.RemoveAll(r.cache(cache).Host) //nolint:errcheck // The end of the run removes what is left.
	}
	if err := r.ws.Settle(); err != nil {
		return nil, err
	}
	unveil, err := seenBy.Veil()
	if err != nil {
		return nil, err
	}
	if err = r.ws.Lay(hidden); err == nil {
		d := r.declare(r.Gate.For(ctx, c.Name, r.rules[c.Program], false), c.Name, c.Program, cache)
		if input != nil {
			d.stdin = bytes.NewReader(input)
		}
		ran, err = r.runDeclared(ctx, d)
	}
	_, veilErr := unveil()
	if undoErr := errors.Join(veilErr, r.ws.Undo()); undoErr != nil {
		return ran, errors.Join(err, undoErr)
	}
	return ran, errors.Join(err, r.ws.Restore(scratch))
}
