package eval

import (
	"slices"
	"strings"

	"hrun/eval/plan"

	"github.com/zclconf/go-cty/cty"
	"mvdan.cc/sh/v3/interp"

	"hrun/policy"
)

// expectation is one entry of an expect block.
type expectation struct {
	field
	effect policy.Effect
}

func (u *unit) expectations(b instance) (all []expectation) {
	for _, attr := range b.Attrs {
		for _, item := range b.scope.read(b.Block, attr.Name).items() {
			if item.name = "expectation"; item.known() {
				all = append(all, expectation{item, policy.Effect(attr.Name)})
			}
		}
	}
	return all
}

// expect holds rules to expectations. whose names the rules' owner.
func (u *unit) expect(whose string, expectations []expectation, lists []policy.List, place policy.Place, offered []string) {
	if len(expectations) == 0 {
		return
	}
	place.Home, place.Defining = u.Home, append(u.sources(), u.hiddenPaths...)
	rules, err := policy.New(lists, place)
	if err != nil {
		return // Each pattern has been checked.
	}
	phrases := map[policy.Effect]string{policy.Allow: "allows", policy.Ask: "asks for approval of", policy.Deny: "denies"}
	for _, e := range expectations {
		action, target, _ := strings.Cut(strings.TrimSpace(e.text()), " ")
		req, err := policy.ParseRequest(policy.Action(action), strings.TrimSpace(target), place)
		if err != nil {
			u.invalid(e.field, `%q is not an action and a target, such as "write a/b.go": %v.`, e.text(), err)
		} else if req.Action == policy.Tool && !slices.Contains(u.toolNames(), req.Target) && !u.mayBeServed(req.Target) {
			u.toolItem(e.part(cty.StringVal(req.Target)))
		} else if d := Decide(rules, req, func(tool string) bool { return plan.Offered(offered, tool) }); d.Effect != e.effect {
			u.errorf(e.at(), "Expectation not met", "%s %s %q, and %s is expected: %s.", whose, phrases[d.Effect], e.text(), e.effect, d.Reason())
		}
	}
}

// launchers are the shell's own commands that act through another, or on one.
var launchers = []string{".", "builtin", "command", "eval", "exec", "kill", "source", "trap"}

// NeedsNoRule reports whether a command is one of the shell's own harmless ones.
func NeedsNoRule(program string) bool {
	return interp.IsBuiltin(program) && !slices.Contains(launchers, program)
}

// Decide answers a request that a person has written as the gate would answer the
// agent, whose shell has commands of its own. offers says whether it has a tool.
func Decide(rules *policy.Set, req policy.Request, offers func(tool string) bool) policy.Decision {
	// The shell takes these off before it asks.
	for len(req.Args) > 1 {
		name, _, assigns := strings.Cut(req.Args[0], "=")
		if !assigns && name != "command" && name != "exec" || assigns && (name == "PATH" || !isVariableName(name)) {
			break
		}
		req = rules.Place().Command(req.Args[1:])
	}
	switch d := rules.Decide(req); {
	case req.Action == policy.Tool && d.Effect != policy.Deny && !offers(req.Target):
		return policy.Decision{Effect: policy.Deny, Rule: policy.RuleDefault, Why: "this task does not offer it"}
	case req.Action == policy.Exec && NeedsNoRule(req.Args[0]) && rules.Permits(policy.Exec):
		return rules.DecideBuiltin(req)
	default:
		return d
	}
}
