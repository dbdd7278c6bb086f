package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"hrun/adapters"
	"hrun/eval/plan"
	"hrun/trace"
)

// hookInput is what a hook reads, as one line.
type hookInput struct {
	Event plan.Event `json:"event"`
	Run   string     `json:"run"`
	Task  string     `json:"task"`
	Stage string     `json:"stage,omitempty"`
	// These are for the events of a call, which counts from 1 within its step.
	Step   int             `json:"step,omitempty"`
	Call   int             `json:"call,omitempty"`
	Tool   string          `json:"tool,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	Status trace.Status    `json:"status,omitempty"`
	Result *string         `json:"result,omitempty"`
	// These are for the end.
	Outcome trace.Outcome `json:"outcome,omitempty"`
	Reason  string        `json:"reason,omitempty"`
	Answer  string        `json:"answer,omitempty"`
	Changed []string      `json:"changed,omitempty"`
	Branch  string        `json:"branch,omitempty"`
}

// isHooked reports whether a hook hears of the calls here.
func (r *Run) isHooked() bool {
	return slices.ContainsFunc(r.Plan.Hooks, func(h plan.Hook) bool {
		return h.Hears(plan.BeforeTool, r.state.Entry.Stage) || h.Hears(plan.AfterTool, r.state.Entry.Stage)
	})
}

// runHook returns how a hook fares on an occasion, on which it runs only if no process has recorded that.
// One that cannot run at all is an error, since nobody would otherwise know that it never hears.
func (r *Run) runHook(ctx context.Context, h *plan.Hook, in hookInput) (*trace.Ran, error) {
	at := trace.Occasion{Hook: h.Name, Stage: h.Stage, On: in.Event, Step: in.Step, Index: max(in.Call-1, 0)}
	if ran := r.state.Hooked[at]; ran != nil && ran.Unrunnable == "" && in.Event != plan.OnEnd {
		return ran, nil
	}
	var ran *trace.Ran
	if r.Recording != nil && len(h.Program.Allow) > 0 {
		ran = r.Recording.Run.Hooked[at]
	}
	if ran == nil {
		in.Run, in.Task = r.ID, r.Plan.Task
		input, err := json.Marshal(in)
		if err = cmp.Or(err, r.store(false)); err == nil {
			ran, err = r.world.Programs.Hook(ctx, h.Name, h.Program, append(input, '\n'))
		}
		if err = cmp.Or(ctx.Err(), err); err != nil && in.Event != plan.OnEnd {
			return nil, err
		} else if err != nil { // Nothing comes after it to tell of that.
			ran = &trace.Ran{Name: h.Name, Stopped: "it was not seen to its end: " + err.Error()}
		}
	}
	if r.emit(&trace.Hooked{Occasion: at, Ran: *ran}); ran.Unrunnable != "" {
		return nil, fmt.Errorf("the hook %q cannot run: %s", h.Name, ran.Failure())
	}
	return ran, nil
}

// tellHooks runs those of an event on which they have no say. A replay tells nobody.
func (r *Run) tellHooks(ctx context.Context, on plan.Event, in hookInput) (err error) {
	for i := range r.Plan.Hooks {
		if h := &r.Plan.Hooks[i]; h.Hears(on, in.Stage) && r.Recording == nil {
			in.Event = on
			_, failure := r.runHook(ctx, h, in)
			err = cmp.Or(err, failure)
		}
	}
	return err
}

func isHeard(call adapters.Call) bool {
	return call.Name != plan.GiveUpTool && call.Name != plan.FinishTool
}

// beforeCall puts the first pending call to the hooks, and answers it if one refuses.
func (a *agent) beforeCall(ctx context.Context, call adapters.Call) (refused bool, err error) {
	for i := 0; i < len(a.Plan.Hooks) && isHeard(call); i++ {
		h, stage := &a.Plan.Hooks[i], a.state.Entry.Stage
		if !h.Hears(plan.BeforeTool, stage) {
			continue
		}
		step, index := a.talk.NextCall()
		ran, err := a.runHook(ctx, h, hookInput{Event: plan.BeforeTool, Stage: stage, Step: step, Call: index + 1, Tool: call.Name, Args: a.talk.Pending[0].Args})
		if err != nil {
			return false, err
		} else if ran.Failed() {
			why := cmp.Or(ran.Stopped, strings.TrimSpace(ran.Output), ran.Failure())
			a.answer(trace.Result{Status: trace.StatusDenied, Rule: h.Pos.String(), Text: fmt.Sprintf("Denied: the hook %q refuses this call: %s", h.Name, why)})
			return true, nil
		}
	}
	return false, ctx.Err()
}

// afterCalls tells the hooks of the results in the last step that they have not heard of.
func (a *agent) afterCalls(ctx context.Context) error {
	if !a.isHooked() {
		return nil
	}
	for i, call := range a.talk.Last().Calls {
		if !isHeard(call.Call) || call.Unrun {
			continue
		}
		in := hookInput{Stage: a.state.Entry.Stage, Step: call.Step, Call: i + 1, Tool: call.Name, Args: call.Args, Status: call.Status, Result: &call.Text}
		if err := a.tellHooks(ctx, plan.AfterTool, in); err != nil {
			return err
		}
	}
	return nil
}

// end tells the hooks how the run has ended, which they cannot change, and records that.
func (r *Run) end(ctx context.Context, ended *trace.Ended) {
	// Whoever has interrupted a run will not wait long.
	const hurried = 10 * time.Second
	if r.world != nil && len(r.Plan.Hooks) > 0 && ended.Outcome != trace.Skipped {
		last, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(hurried, stop) })()
		s := &r.state
		_ = r.tellHooks(last, plan.OnEnd, hookInput{ // A failure is in the hook's own event.
			Outcome: ended.Outcome, Reason: r.Masker.String(ended.Reason), Answer: s.Answer, Changed: s.Patch.Paths(), Branch: s.Landed.Branch,
		})
	}
	r.emit(ended)
}
