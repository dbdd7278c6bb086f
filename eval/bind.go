package eval

import (
	"reflect"
	"slices"

	"hrun/eval/plan"
	"hrun/lang"
	"hrun/policy"
)

// Bind puts a stored plan under the ceilings that the options name, as far as it is not
// yet: it gains their rules, its limits come down to theirs, and it gets the
// [plan.Source] by which review finds what else exceeds them.
func Bind(p *plan.Plan, opts Options) (problems lang.Problems) {
	c := newCompiler(opts)
	for _, o := range c.readCeilings() {
		problems = append(problems, o.problems...)
	}
	if problems.HasErrors() || len(c.ceilings) == 0 {
		return problems
	}
	p.Source = &plan.Source{Task: policy.Pos{File: p.File, Line: 1}, Home: c.Home}
	if p.Workspace.Operators {
		p.Source.Operator = p.Workspace.Dir
	}
	for _, ceiling := range c.ceilings {
		p.Source.Ceilings = append(p.Source.Ceilings, ceiling.Ceiling)
	}
	var lists []policy.List
	for _, l := range bounded(p.Policy, c.ceilings) {
		if !slices.ContainsFunc(lists, func(other policy.List) bool { return reflect.DeepEqual(l, other) }) {
			lists = append(lists, l)
		}
	}
	p.Policy, p.Defining = lists, slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Defining, c.ceilingFiles))))
	if most := tightest(c.ceilings); most != nil {
		if p.Most != nil {
			*most = most.Within(*p.Most)
		}
		attempts, cost := p.Limits.Attempts, p.Limits.Cost
		p.Most, p.Limits = most, applicable(p.Limits.Within(*most), p)
		// Attempts are in the graph, so too many are an excess.
		if p.Limits.Attempts = attempts; c.Catalog.costsNothing(p) {
			p.Limits.Cost = cost
		}
	}
	return problems
}
