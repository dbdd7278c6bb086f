package loop

import (
	"context"
	"errors"
	"fmt"

	"hrun/trace"

	"hrun/adapters"
)

// ending is the error by which the run ends with a certain outcome. If its scope is
// a sub-agent's, that ends alone.
type ending struct {
	trace.Ended
	scope string
}

func (e *ending) Error() string { return string(e.Outcome) + ": " + e.Reason }

func endAs(outcome trace.Outcome, format string, args ...any) *ending {
	return &ending{Ended: trace.Ended{Outcome: outcome, Reason: fmt.Sprintf(format, args...)}}
}

func limitReached(scope, name, format string, args ...any) error {
	return &ending{trace.Ended{Outcome: trace.Limit, Reason: name, Detail: fmt.Sprintf(format, args...)}, scope}
}

// ownLimit is one that the agent's own conversation has run into.
func (a *agent) ownLimit(name, format string, args ...any) error {
	return limitReached(a.scope, name, format, args...)
}

func (a *agent) givesUp(reason string) *ending {
	return &ending{trace.Ended{Outcome: trace.GaveUp, Reason: reason}, a.scope}
}

// within says in which stage something happened, if in any.
func within(stage, text string) string {
	if stage == "" {
		return text
	}
	return "stage " + stage + ": " + text
}

// causeOf returns the limit on time, if it is to blame for an error.
func causeOf(ctx context.Context, err error) error {
	if end := new(ending); err != nil && !errors.As(err, &end) && errors.As(context.Cause(ctx), &end) {
		return end
	}
	return err
}

// endingOf turns what ended the walk into the run's last event.
func (r *Run) endingOf(ctx context.Context, err error) *trace.Ended {
	var (
		end      *ending
		waiting  *trace.Waiting
		provider *adapters.Error
	)
	switch {
	case err == nil && (r.Plan.Checks("") || len(r.state.Checks) > 0 && failedChecks(r.state.Checks) == ""):
		return &trace.Ended{Outcome: trace.Passed}
	case err == nil:
		return &trace.Ended{Outcome: trace.Done}
	case errors.As(causeOf(ctx, err), &end):
		return &end.Ended
	case ctx.Err() != nil:
		return &trace.Ended{Outcome: trace.Cancelled, Reason: "interrupted"}
	case errors.As(err, &waiting) && waiting == r.state.Waiting:
		return &trace.Ended{Outcome: trace.Waits, Reason: waiting.Error()}
	case errors.As(err, &waiting):
		reason := waiting.Error()
		waiting.Question.Partway = r.state.Reaching && waiting.Held == nil
		if err := r.emitChanges(waiting); err != nil {
			return &trace.Ended{Outcome: trace.Error, Reason: err.Error()}
		}
		return &trace.Ended{Outcome: trace.Waits, Reason: reason}
	case errors.As(err, &provider):
		return &trace.Ended{Outcome: trace.Error, Reason: err.Error(), ErrorClass: provider.Class}
	}
	return &trace.Ended{Outcome: trace.Error, Reason: err.Error()}
}
