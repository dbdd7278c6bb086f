package loop

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"hrun/adapters"
	"hrun/eval"
	"hrun/eval/plan"
	"hrun/trace"
)

// maxConcurrentCalls bounds the memory of a reply that asks for many files.
const maxConcurrentCalls = 8

// runCalls gives each call its result, in order. Neighbouring calls that only
// read run at once. Only a run that waits leaves calls without one, and answers
// them when it goes on.
func (a *agent) runCalls(ctx context.Context, calls []adapters.Call) error {
	for {
		// After a crash, this is for a call of an earlier process.
		if err := a.afterCalls(ctx); err != nil {
			return a.interrupt(err)
		} else if len(calls) == 0 {
			return ctx.Err()
		}
		delegates, count := a.delegates(calls[0]), 0
		for count < len(calls) && (delegates && a.isOnlyReader(calls[count]) || !delegates && a.isConcurrent(calls[count])) {
			count++
		}
		refused, err := a.beforeCall(ctx, calls[0])
		switch {
		case err != nil, refused:
		case delegates:
			err = a.delegate(ctx, calls[:max(count, 1)])
		case count > 0:
			err = a.runTogether(ctx, calls[:count])
		default:
			err = a.runAlone(ctx, calls[0])
		}
		if err != nil {
			return a.interrupt(err)
		}
		calls = calls[max(count, 1):]
	}
}

// isConcurrent is false in a replay and under hooks, so that each call is the first pending one.
func (a *agent) isConcurrent(call adapters.Call) bool {
	return a.Recording == nil && !a.isHooked() && a.gate.Concurrent(call.Name)
}

// interrupt returns an error that stops the agent, once the calls are answered that it keeps from running.
func (a *agent) interrupt(err error) error {
	if waiting := new(trace.Waiting); !errors.As(err, &waiting) {
		a.abandonCalls(true)
	}
	return err
}

func (a *agent) runTogether(ctx context.Context, calls []adapters.Call) error {
	results := make([]trace.Result, len(calls))
	var group errgroup.Group
	group.SetLimit(maxConcurrentCalls)
	run := func(i int) (err error) {
		defer contain(&err)
		results[i], err = a.gate.Call(ctx, a.offered, calls[i])
		return err
	}
	for i := 1; i < len(calls); i++ {
		group.Go(func() error { return run(i) })
	}
	// A concurrent call asks nobody, so it never waits.
	err := errors.Join(run(0), group.Wait())
	for i := 0; i < len(results) && results[i].Status != ""; i++ {
		a.answer(results[i])
	}
	return err
}

func (a *agent) runAlone(ctx context.Context, call adapters.Call) error {
	if result, isOwn := a.own(call); isOwn {
		a.answer(result)
		return nil
	}
	if result, is := a.unrepeatable(); is {
		a.answer(result)
		return a.recordWork()
	}
	return a.runTool(ctx, call)
}

// own runs a call if it is for one of the loop's own tools.
func (a *agent) own(call adapters.Call) (_ trace.Result, isOwn bool) {
	switch {
	case call.Name == plan.GiveUpTool:
		return a.giveUp(call), true
	case call.Name == plan.FinishTool && a.spec.Output != nil:
		return a.finish(call), true
	}
	return trace.Result{}, false
}

func (a *agent) runTool(ctx context.Context, call adapters.Call) error {
	if a.gate.StartsPrograms(call.Name) {
		release, err := a.takeCore(ctx)
		if err != nil {
			return err
		}
		defer release()
		step, index := a.talk.NextCall()
		a.emit(&trace.CallStarted{Step: step, Index: index, Tool: call.Name})
	}
	if err := a.store(false); err != nil {
		return err
	}
	result, err := a.gate.Call(ctx, a.offered, call)
	if result.Status == "" {
		return err
	}
	// Half a command is no step of the run. It is dropped, and runs anew if the run goes on.
	if result.Stopped && !result.Outside && a.gate.StartsPrograms(call.Name) {
		result.Unrun, result.Paths = true, nil
		a.endCall(result)
		return err
	}
	// The result and the change reach the journal together.
	a.answer(result)
	return errors.Join(err, a.recordWork())
}

// answer records the result of the first call that has none.
func (a *agent) answer(result trace.Result) {
	if last := a.state.LatestAnswer(); last.Note != "" && !last.Question.IsAgents() {
		result.Text += trace.NoteHeading + last.Note
	}
	if len(result.Images) > 0 && a.isBlind() {
		// In the history, it would fail every later request.
		result.Status, result.Images = trace.StatusError, nil
		result.Text += "\nError: this is an image, and the model " + a.chain.Current().Model().Name() + " takes none."
	}
	a.endCall(result)
}

func (r *Run) endCall(result trace.Result) {
	talk := r.state.Talk(r.here())
	step, index := talk.NextCall()
	r.emitWith(&trace.CallEnded{Step: step, Index: index, Tool: talk.Pending[0].Name, Result: result}, blobsOf(result.Images))
}

// abandonCalls answers the calls that have not run. With forNow, they do if the run is resumed.
func (r *Run) abandonCalls(forNow bool) {
	for len(r.state.Talk(r.here()).Pending) > 0 {
		result := trace.Result{Status: trace.StatusError, Text: "Error: the run ended before this call could run.", Unrun: forNow}
		if r.state.Reaching && !forNow {
			result.Text, result.Outside = unknownOutcome, true
		}
		r.endCall(result)
	}
}

func (a *agent) ownTools() []adapters.ToolSpec {
	spec := a.spec
	own := []adapters.ToolSpec{{
		Name: plan.GiveUpTool, Description: "End the run as a failure, if the task cannot be done.",
		Schema: json.RawMessage(`{"type":"object","properties":{"reason":{"type":"string"}},"required":["reason"]}`),
	}}
	if a.depth > 0 {
		own[0].Description = "Tell your caller that the task cannot be done."
	}
	if slices.Contains(a.offered, plan.DelegateTool) {
		own = append(own, a.delegateTool())
	}
	if spec.Output != nil {
		own = append(own, adapters.ToolSpec{Name: plan.FinishTool, Description: "Give the result, once the task is done.", Schema: spec.Output.Schema})
	}
	return own
}

func (a *agent) giveUp(call adapters.Call) trace.Result {
	var args struct {
		Reason string `json:"reason"`
	}
	// The meaning is clear even without a reason.
	if json.Unmarshal(call.Args, &args) != nil || strings.TrimSpace(args.Reason) == "" {
		args.Reason = "the agent gave no reason"
	}
	a.gaveUp = a.givesUp(args.Reason)
	return trace.Result{Status: trace.StatusOK, Text: "Your work ends here."}
}

func (a *agent) finish(call adapters.Call) trace.Result {
	output, err := eval.Conform(a.spec.Output, call.Args)
	if call.Malformed != "" {
		err = errors.New("the arguments are not a JSON object")
	}
	if err != nil {
		return trace.Result{Status: trace.StatusError, Text: "Error: " + err.Error()}
	}
	a.output = output
	return trace.Result{Status: trace.StatusOK, Text: "Received."}
}
