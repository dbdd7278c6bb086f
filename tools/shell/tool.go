package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"hrun/eval"
	"hrun/eval/check"
	"hrun/eval/plan"
	"hrun/policy"
	"hrun/tools"
	"hrun/trace"
)

// Declared returns the tool of a tool block. used counts the calls of it that have run.
func (r *Runner) Declared(name string, t *plan.Tool, used func() int) tools.Tool {
	deny := func(format string, args ...any) error {
		return &tools.Denial{
			Request:  policy.Request{Action: policy.Tool, Target: name},
			Decision: policy.Decision{Effect: policy.Deny, Rule: t.Pos.String(), Why: fmt.Sprintf(format, args...)},
		}
	}
	invoke := func(ctx context.Context, given json.RawMessage) (command []string, env map[string]string, err error) {
		if t.MaxCalls > 0 && used() >= t.MaxCalls {
			return nil, nil, deny("max_calls at %s is %d, and they have been used", t.Pos, t.MaxCalls)
		}
		args, err := eval.Arguments(t, given)
		if err != nil {
			return nil, nil, err
		}
		if t.Require != nil {
			if status, detail := check.Run(ctx, t.Require, &check.Facts{Arg: args, Masker: r.Gate.Masker}); status != check.Passed {
				return nil, nil, deny("require at %s refuses it. %s", t.Pos, detail)
			}
		}
		if command, env, err = eval.Invocation(t, args); errors.As(err, new(*eval.OptionError)) {
			err = deny("%v", err)
		}
		return command, env, err
	}
	return tools.NewRaw(tools.Tool{
		Name: name, Description: t.Description, Programs: true, Rules: r.RulesOf(t.Program),
		Guard: func(ctx context.Context, given json.RawMessage) error {
			_, _, err := invoke(ctx, given)
			return err
		},
	}, t.Params.Schema, func(ctx context.Context, access *tools.Access, given json.RawMessage) (_ tools.Result, err error) {
		d := r.declare(access, name, t.Program, cacheOf("tool "+name))
		if d.args, d.env, err = invoke(ctx, given); err != nil {
			return tools.Result{}, err
		}
		return r.call(ctx, d)
	})
}

// RulesOf is [tools.Tool.Rules] for a tool whose calls are a program's.
func (r *Runner) RulesOf(program *plan.Program) func([]policy.List) (*policy.Set, error) {
	return func(narrow []policy.List) (*policy.Set, error) { return r.rulesOf(program, narrow) }
}

// call runs a tool's program. Only its author knows what that does, so it is never repeated.
func (r *Runner) call(ctx context.Context, d *declared) (result tools.Result, err error) {
	d.once = true
	ran, undone, err := r.audited(d, func() (*trace.Ran, error) { return r.runDeclared(ctx, d) })
	if result.Text = r.present(&d.out); err != nil {
		return result, err
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case ran.Unrunnable != "":
		err = &tools.Fault{Err: fmt.Errorf("the tool %s cannot run: %s", d.name, ran.Unrunnable)}
	case ran.Stopped != "":
		err = errors.New(ran.Stopped)
	case ran.Code != 0:
		// A program that succeeds has done without whatever it was refused.
		err = errors.Join(append(slices.Clone(d.refusals), fmt.Errorf("exit status %d", ran.Code))...)
	case result.Text == "" && undone == nil:
		result.Text = "[No output.]"
	}
	return result, errors.Join(undone, err)
}
