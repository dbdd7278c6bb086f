package review

import (
	"slices"
	"strconv"
	"strings"

	"hrun/eval"

	"hrun/policy"
)

// verbs say what each action's requests do.
var verbs = map[policy.Action]string{
	policy.Read: "read", policy.Write: "write", policy.Exec: "run", policy.Net: "connect to",
	policy.Env: "get the variable", policy.Tool: "call the tool", policy.Protected: "reach the protected",
}

// addRules adds a line for each line of rules. whose starts it for a program's own.
func (r *reach) addRules(whose string, lists []policy.List) {
	for _, l := range lists {
		var except []string
		var lines [][]policy.Pattern
		for _, p := range l.Patterns {
			if text, isException := strings.CutPrefix(p.Text, "!"); isException {
				except = append(except, strconv.Quote(text))
			} else if n := len(lines); n > 0 && lines[n-1][0].Pos == p.Pos {
				lines[n-1] = append(lines[n-1], p)
			} else {
				lines = append(lines, []policy.Pattern{p})
			}
		}
		for _, patterns := range lines {
			p := Power{Kind: Kind(l.Action), Pos: patterns[0].Pos, rule: true, danger: restriction}
			p.Text = whose + mayOrNot(l) + " " + verbs[l.Action]
			for i, pattern := range patterns {
				p.Text += [...]string{" ", ", "}[min(i, 1)] + strconv.Quote(pattern.Text)
			}
			if len(except) > 0 {
				p.Text += ", except " + strings.Join(except, ", ")
			}
			if l.Effect != policy.Deny && !l.Imposed {
				var remark string
				p.danger, remark = r.dangerOf(l, patterns, whose == "")
				p.Text += remark
			}
			r.add(p)
		}
	}
}

func mayOrNot(l policy.List) string {
	switch {
	case l.Effect == policy.Deny:
		return "may not"
	case l.Effect == policy.Allow:
		return "may"
	case l.Imposed:
		return "needs approval to"
	}
	return "may, with approval,"
}

// dangerOf judges patterns that grant, and adds what a reader might not know of them.
func (r *reach) dangerOf(l policy.List, patterns []policy.Pattern, ofAgent bool) (_ danger, remark string) {
	if ofAgent && r.hasNoUseFor(l.Action) {
		return restriction, ", but has no tool that could"
	}
	switch outside := slices.ContainsFunc(patterns, policy.Pattern.LeavesWorkspace); {
	case l.Action == policy.Protected:
		return freesSecrets, ", where the other rules allow"
	case l.Action == policy.Write && outside:
		return writesOutside, "; outside the workspace, that happens in place and is never undone"
	case l.Action == policy.Read && outside:
		return readsOutside, ", outside the workspace"
	case l.Action == policy.Write:
		return writes, ""
	case l.Action == policy.Env:
		return getsVariables, ""
	case l.Action == policy.Net:
		return connects, ""
	case l.Action != policy.Exec:
		return restriction, ""
	case slices.ContainsFunc(patterns, r.meansAnyCode):
		return runsAnything, ", and so any code, within the rules on files, hosts and variables"
	}
	return runs, "; what that starts is bound by the rules on files, hosts and variables alone"
}

// has reports whether the agent has a tool, where no rule denies it.
func (t *Task) has(tool string) bool { return t.isPolicy() || t.Offers(tool) }

func (t *Task) toolDecision(name string) policy.Decision {
	return eval.Decide(t.set(), policy.Request{Action: policy.Tool, Target: name}, t.has)
}

// granting returns the patterns of an action that grant.
func granting(lists []policy.List, action policy.Action) (patterns []policy.Pattern) {
	for _, l := range lists {
		for _, p := range l.Patterns {
			if l.Action == action && l.Effect != policy.Deny && !l.Imposed && !strings.HasPrefix(p.Text, "!") {
				patterns = append(patterns, p)
			}
		}
	}
	return patterns
}
