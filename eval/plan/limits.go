package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"hrun/adapters"

	"github.com/dustin/go-humanize"
)

// Limits bound a whole run. Those of a stage or sub-agent are 0 where it has none of its own.
type Limits struct {
	Steps    int `json:"steps"`
	Attempts int `json:"attempts"`
	// Cost is in dollars. It and Tokens are 0 for no limit.
	Cost   float64       `json:"cost,omitempty"`
	Tokens int           `json:"tokens,omitempty"`
	Time   time.Duration `json:"time_ns"`

	// Delegations bounds the calls of sub-agents, and Depth their nesting. Both are 0 in a plan that has none.
	Delegations int `json:"delegations,omitempty"`
	Depth       int `json:"depth,omitempty"`

	// The rest bound each program, with all that it starts. Sizes are in bytes.
	CommandTime time.Duration `json:"command_time_ns"`
	Processes   int           `json:"processes"`
	Memory      int64         `json:"memory"`
	Disk        int64         `json:"disk"`
}

// Limit is one of a plan's limits.
type Limit struct {
	// Name is its field in a limits block.
	Name string
	// Amount is 0 for no limit.
	Amount float64
	unit   func(float64) string
}

// All returns every limit, in a fixed order.
func (l Limits) All() []Limit {
	return []Limit{
		Count("steps", l.Steps), Count("attempts", l.Attempts), Count("tokens", l.Tokens),
		{"cost", l.Cost, dollars}, Span("time", l.Time), Span("command_time", l.CommandTime),
		Count("processes", l.Processes), {"memory", float64(l.Memory), size}, {"disk", float64(l.Disk), size},
		Count("delegations", l.Delegations), Count("depth", l.Depth),
	}
}

// Span returns a limit on time.
func Span(name string, d time.Duration) Limit {
	return Limit{name, float64(d), func(amount float64) string { return time.Duration(amount).String() }}
}

// Count returns a limit on a number of things.
func Count(name string, n int) Limit {
	return Limit{name, float64(n), func(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }}
}

func dollars(amount float64) string { return fmt.Sprintf("$%g", amount) }

func size(amount float64) string {
	if gib := int64(amount) >> 30; gib<<30 == int64(amount) {
		return strconv.FormatInt(gib, 10) + " GiB"
	}
	return humanize.IBytes(uint64(amount))
}

// Exceeds reports whether a limit allows more than another.
func (l Limit) Exceeds(other Limit) bool {
	return other.Amount > 0 && (l.Amount == 0 || l.Amount > other.Amount)
}

func (l Limit) String() string {
	if l.Amount == 0 {
		return "unlimited"
	}
	return l.unit(l.Amount)
}

// With returns the limits with those of others in their place that are not 0.
func (l Limits) With(others Limits) Limits {
	return Limits{
		cmp.Or(others.Steps, l.Steps), cmp.Or(others.Attempts, l.Attempts), cmp.Or(others.Cost, l.Cost), cmp.Or(others.Tokens, l.Tokens), cmp.Or(others.Time, l.Time),
		cmp.Or(others.Delegations, l.Delegations), cmp.Or(others.Depth, l.Depth),
		cmp.Or(others.CommandTime, l.CommandTime), cmp.Or(others.Processes, l.Processes), cmp.Or(others.Memory, l.Memory), cmp.Or(others.Disk, l.Disk),
	}
}

// Within returns the lower of each limit and another's, where that is not 0.
func (l Limits) Within(most Limits) Limits {
	return Limits{
		adapters.Tighter(l.Steps, most.Steps), adapters.Tighter(l.Attempts, most.Attempts), adapters.Tighter(l.Cost, most.Cost),
		adapters.Tighter(l.Tokens, most.Tokens), adapters.Tighter(l.Time, most.Time),
		adapters.Tighter(l.Delegations, most.Delegations), adapters.Tighter(l.Depth, most.Depth),
		adapters.Tighter(l.CommandTime, most.CommandTime), adapters.Tighter(l.Processes, most.Processes),
		adapters.Tighter(l.Memory, most.Memory), adapters.Tighter(l.Disk, most.Disk),
	}
}

// AtLeast is [Limits.With], but lowers none of those that a stage can have too.
func (l Limits) AtLeast(others Limits) Limits {
	raised := l.With(others)
	raised.Steps, raised.Time = max(l.Steps, raised.Steps), max(l.Time, raised.Time)
	if raised.Tokens = max(l.Tokens, raised.Tokens); l.Tokens == 0 {
		raised.Tokens = 0
	}
	if raised.Cost = max(l.Cost, raised.Cost); l.Cost == 0 {
		raised.Cost = 0
	}
	return raised
}
