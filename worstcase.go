package hrun

import (
	"cmp"

	"hrun/adapters"

	"hrun/eval/plan"
)

// WorstCase is the most that some plans can use, by their limits.
type WorstCase struct {
	Runs  int `json:"runs"`
	Steps int `json:"steps"`
	// Visits counts the nodes that the runs can enter.
	Visits int `json:"visits"`
	// Cost is in dollars, and leaves out the Unbounded runs, whose price or window is not known.
	Cost      float64 `json:"cost"`
	Unbounded int     `json:"runs_of_unknown_cost"`
}

// Worst takes each step of a run with no limit on cost or tokens to fill the window of its dearest model.
func Worst(plans []*plan.Plan) WorstCase {
	w, catalog := WorstCase{Runs: len(plans)}, Catalog()
	for _, p := range plans {
		cost, known := 0.0, true
		for _, provider := range p.Providers {
			facts := catalog.Describe(provider)
			if facts.Price == nil || facts.Price.AtWorst(1, 1) == 0 {
				known = known && (facts.Price != nil || catalog.IsFree(provider))
				continue
			}
			output := min(cmp.Or(provider.MaxTokens, facts.MaxOutput, facts.Window), facts.Window)
			byTokens := max(facts.Price.AtWorst(p.Limits.Tokens, 0), facts.Price.AtWorst(0, p.Limits.Tokens))
			bySteps := float64(p.MostSteps()) * max(facts.Price.AtWorst(facts.Window-output, output), facts.Price.AtWorst(facts.Window, 0))
			cost, known = max(cost, adapters.Tighter(byTokens, bySteps)), known && byTokens+bySteps > 0
		}
		w.Visits, w.Steps = min(w.Visits+p.MostVisits(), plan.Countless), w.Steps+p.MostSteps()
		switch {
		case p.Limits.Cost > 0 && (!known || p.Limits.Cost < cost):
			w.Cost += p.Limits.Cost
		case known:
			w.Cost += cost
		default:
			w.Unbounded++
		}
	}
	return w
}
