package loop

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"hrun/adapters"
	"hrun/adapters/retry"
	"hrun/trace"
)

// leastReplyTokens is the smallest bound that every API takes.
const leastReplyTokens = 16

// squeeze is a limit that leaves a reply less room than it would have had.
type squeeze struct {
	account
	limit string
}

// room is what the limits leave for one request.
type room struct {
	price *adapters.Price
	// bound is in tokens of the reply, and allowance in those of all that it takes.
	bound, allowance int
	squeeze          *squeeze
}

func (r *room) isOut() bool { return r.squeeze != nil && r.bound < leastReplyTokens }

func (r *room) fitTokens(of account, left, input int) {
	if r.allowance = min(r.allowance, left); left-input < r.bound {
		r.bound, r.squeeze = left-input, &squeeze{of, "tokens"}
	}
}

func (r *room) fitDollars(by squeeze, left float64, input int) {
	price := r.price
	if dearest := max(price.AtWorst(1, 0), price.AtWorst(0, 1)); left < dearest*float64(r.allowance) {
		r.allowance = max(1, int(left/dearest))
	}
	if left < price.AtWorst(input, max(r.bound, 1)) {
		affordable := 0
		if left -= price.AtWorst(input, 0); left > 0 {
			affordable = int(left / price.AtWorst(0, 1))
		}
		r.bound, r.squeeze = min(r.bound, affordable), &by
	}
}

// roomFor returns what the agent's accounts leave, beside what other requests may yet use.
func (a *agent) roomFor(m *retry.Member, bound, input int) (room, error) {
	left := room{price: m.Facts.Price, bound: bound, allowance: math.MaxInt}
	for _, of := range a.accounts {
		used, held := a.state.ShareOf(of.scope), a.held[of.scope]
		if of.Tokens > 0 {
			left.fitTokens(of, of.Tokens-used.Charged-held.Charged, input)
		}
		if of.Cost > 0 && left.price == nil {
			return left, fmt.Errorf("limits { cost } cannot hold, since the price of %s is not known", m.Model().Name())
		} else if of.Cost > 0 {
			left.fitDollars(squeeze{of, "cost"}, of.Cost-used.Cost-held.Cost, input)
		}
	}
	return left, nil
}

// reserve refuses a request that the limits on tokens and cost leave no room
// for, and bounds its reply to the room that they do. If there is such a limit,
// it returns the most that the request can use. settle must be told what it cost.
func (a *agent) reserve(ctx context.Context, m *retry.Member, req *adapters.Request, size int) (worst adapters.Usage, settle func(float64), err error) {
	price := m.Facts.Price
	input, shares := a.meter.estimate(size, denseBytes), a.Purse != nil && price != nil
	if window := m.Window(); window > 0 {
		req.Room = max(window-input, window/replyShare/2, leastReplyTokens)
	}
	a.squeeze, settle = nil, func(float64) {}
	if !shares && !slices.ContainsFunc(a.accounts, func(of account) bool { return of.Tokens > 0 || of.Cost > 0 }) {
		return worst, settle, nil
	}
	// Others will mostly use far less than they hold, so it waits for them rather than be cut short.
	usual := req.Bound(a.usualBound(m))
	left, err := a.roomFor(m, usual, input)
	for ; err == nil && left.squeeze != nil && a.held[left.squeeze.scope].Charged > 0; left, err = a.roomFor(m, usual, input) {
		a.awaitRelease()
	}
	if err != nil {
		return worst, settle, err
	}
	if !left.isOut() {
		claim := trace.Share{Charged: input + left.bound}
		if price != nil {
			claim.Cost = price.AtWorst(input, left.bound)
		}
		release := a.hold(a.accounts, claim)
		settle = func(float64) { release() }
	}
	if shares && !left.isOut() {
		// A thousand small misjudgments would add up, so every uncounted byte is taken for a token.
		most, granted, release := a.meter.estimate(size, 1), 0.0, settle
		if err := a.queue(func() (err error) { granted, err = a.Purse.Reserve(ctx, price.AtWorst(most, left.bound)); return err }); err != nil {
			return worst, settle, err
		}
		settle = func(spent float64) { a.Purse.Settle(granted, spent); release(spent) }
		left.fitDollars(squeeze{limit: trace.MaxCost}, granted, most)
	}
	if a.squeeze = left.squeeze; left.isOut() {
		return worst, settle, a.outOfBudget(fmt.Sprintf("the next request, of about %d tokens, does not fit", input))
	}
	req.MaxTokens, req.Allowance = left.bound, left.allowance
	return adapters.Usage{Input: input, Output: left.bound}, settle, nil
}

// claimStep sets a step aside in each of the agent's accounts, until it has been taken or given up.
func (a *agent) claimStep() (release func(), err error) {
	for i := 0; i < len(a.accounts); i++ {
		switch of := a.accounts[i]; {
		case of.Steps == 0 || a.state.ShareOf(of.scope).Steps+a.held[of.scope].Steps < of.Steps:
		case a.held[of.scope].Steps == 0:
			return nil, of.reached("steps", "used all %d of its steps", of.Steps)
		default:
			a.awaitRelease()
			i = -1
		}
	}
	return a.hold(a.accounts, trace.Share{Steps: 1}), nil
}

// chargeOf prices a reply. What the server did not count is charged at its worst
// case, if that was reserved, and otherwise leaves the cost unknown.
func chargeOf(m *retry.Member, reply *adapters.Reply, worst adapters.Usage, took time.Duration) trace.Charge {
	used, said := reply.Usage, reply.Message
	// A reply that is empty may well have no output.
	knowsOutput := used.Output > 0 || used.Input > 0 && said.Text == "" && len(said.Calls) == 0
	if used.Input > 0 {
		worst.Input = 0
	}
	if knowsOutput {
		worst.Output = 0
	}
	charge := trace.Charge{Provider: m.Name, Model: m.Model().Name(), Millis: int(took.Milliseconds()), Reserved: worst.Total()}
	switch price := m.Facts.Price; {
	case reply.Billed != nil && m.Config.Price == nil:
		charge.Cost = reply.Billed
	case price != nil && (used.Input > 0 && knowsOutput || charge.Reserved > 0):
		charge.Cost = new(price.Of(used) + price.AtWorst(worst.Input, worst.Output))
	}
	return charge
}

// outOfBudget names the limit that left too little room for the last request.
func (a *agent) outOfBudget(consequence string) error {
	of, used := a.squeeze.account, a.state.ShareOf(a.squeeze.scope)
	switch a.squeeze.limit {
	case trace.MaxCost:
		return limitReached("", trace.MaxCost, "the batch's money is used up, and %s; run the batch again with a higher --max-cost", consequence)
	case "tokens":
		return of.reached("tokens", "used %d of its %d tokens, and %s", used.Charged, of.Tokens, consequence)
	}
	if assumed := a.state.Assumed; assumed > 0 && of.scope == "" {
		return of.reached("cost", "spent $%.4f of its $%g, and up to $%.4f on requests that the server did not count, and %s", used.Cost-assumed, of.Cost, assumed, consequence)
	}
	return of.reached("cost", "spent $%.4f of its $%g, and %s", used.Cost, of.Cost, consequence)
}

// cutOff names the limit that cut a reply short.
func (a *agent) cutOff() error {
	if a.squeeze != nil {
		return a.outOfBudget("a reply was cut off to fit")
	}
	return a.ownLimit("max_tokens", "a reply was cut off at the model's length limit; raise the provider's max_tokens or context_window")
}
