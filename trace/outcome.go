package trace

// Outcome is how a run ended. It is empty for one that has not.
type Outcome string

// The outcomes.
const (
	// Passed means that the checks hold, and Done that there are none.
	Passed Outcome = "passed"
	Done   Outcome = "done"
	Failed Outcome = "failed"
	// GaveUp also covers a model's refusal.
	GaveUp Outcome = "gave_up"
	// Error is a fault of the provider or the machine, not of the agent's work.
	Error     Outcome = "error"
	Limit     Outcome = "limit"
	Waits     Outcome = "waiting"
	Cancelled Outcome = "cancelled"
	// Skipped is for a task that had no reason to run. It is neither a success nor a failure.
	Skipped Outcome = "skipped"
)

// Outcomes lists them all.
var Outcomes = []Outcome{Passed, Done, Skipped, Failed, GaveUp, Error, Limit, Waits, Cancelled}

// Succeeded reports whether the work was done.
func (o Outcome) Succeeded() bool { return o == Passed || o == Done }

// MaxCost is the reason of a [Limit] that is the batch's, not the run's own.
const MaxCost = "max_cost"
