package eval

import (
	"slices"
	"strings"

	"hrun/eval/plan"

	"hrun/lang/suggest"
	"hrun/policy"
)

func (u *unit) policy(d *decl) {
	children, certain := u.scope().children(d.block)
	d.uncertain = !certain
	var expected []expectation
	for _, b := range children {
		if b.Schema.Name == "expect" {
			expected = append(expected, u.expectations(b)...)
		} else if lists, certain := u.rules(b); !b.discard {
			d.rules, d.uncertain = append(d.rules, lists...), d.uncertain || !certain
		}
	}
	if !d.uncertain {
		u.expect("This policy", expected, d.rules, policy.Place{Workspace: u.dir, Keys: new(plan.Plan).Keys(u.Catalog.Providers)}, u.everyTool())
	}
}

// rules reads a block of rules. One that is no ask or deny block allows.
func (u *unit) rules(b instance) (lists []policy.List, certain bool) {
	certain = true
	effect := policy.Effect(b.Schema.Name)
	if effect != policy.Ask && effect != policy.Deny {
		effect = policy.Allow
	}
	for _, attr := range b.Attrs {
		list, known := u.list(effect, policy.Action(attr.Name), b.scope.read(b.Block, attr.Name))
		if certain = certain && known; len(list.Patterns) > 0 {
			lists = append(lists, list)
		}
	}
	return lists, certain
}

// list reads one list of patterns. It is certain unless one is unknown or invalid.
func (u *unit) list(effect policy.Effect, action policy.Action, f field) (list policy.List, certain bool) {
	list = policy.List{Effect: effect, Action: action}
	items := f.items()
	for _, item := range items {
		if item.known() && u.checkPattern(list, item) {
			list.Patterns = append(list.Patterns, policy.Pattern{Text: item.text(), Pos: item.at().pos()})
		}
	}
	whole := len(list.Patterns) == len(items)
	if whole && len(items) > 0 && !slices.ContainsFunc(list.Patterns, func(p policy.Pattern) bool { return p.Text[0] != '!' }) {
		u.warnf(f.at(), "Rule has no effect", `A pattern with "!" only takes matches out of its own list, and this list has no other pattern. `+
			"Add the patterns that it is an exception to, or write a deny rule.")
	}
	return list, whole && !f.uncertain()
}

func (u *unit) checkPattern(list policy.List, f field) bool {
	text := f.text()
	f.name = "pattern"
	err := policy.Check(list.Effect, list.Action, text)
	if err == nil && u.Home == "" && strings.Contains(text, "~") {
		list.Patterns = []policy.Pattern{{Text: text}}
		if _, homeless := policy.New([]policy.List{list}, policy.Place{}); homeless != nil {
			u.invalid(f, `%q cannot be used: "~" needs a home folder, and HOME is not set.`, text)
			return false
		}
	}
	if err != nil {
		u.invalid(f, "%q cannot be used: %v.", text, err)
		return false
	}
	name := strings.TrimPrefix(text, "!")
	switch {
	case list.Action != policy.Tool || u.matchesTool(name):
		return true
	case name == plan.GiveUpTool || name == plan.FinishTool:
		u.invalid(f, "%s ends the agent's turn, so no rule applies to it. Remove it from this list.", name)
	default:
		u.errorf(f.at(), "Unknown tool", "%q matches no tool, so this rule would guard nothing.%s", name, suggest.Advice(name, u.toolNames()))
	}
	return false
}

// matchesTool reports whether a valid pattern may match a tool. A library may be for tasks that declare
// it, so there only a name that looks like a slip does not.
func (u *unit) matchesTool(pattern string) bool {
	set, err := policy.New([]policy.List{{Effect: policy.Deny, Action: policy.Tool, Patterns: []policy.Pattern{{Text: pattern}}}}, policy.Place{})
	return err == nil && (slices.ContainsFunc(u.toolNames(), func(name string) bool { return toolDecision(set, name).Effect == policy.Deny }) || u.mayBeServed(pattern) ||
		u.file.IsLibrary() && pattern != plan.GiveUpTool && pattern != plan.FinishTool && suggest.Nearest(pattern, u.toolNames()) == "")
}

func toolDecision(set *policy.Set, name string) policy.Decision {
	return set.Decide(policy.Request{Action: policy.Tool, Target: name})
}
