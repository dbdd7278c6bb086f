package review

import (
	"fmt"
	"slices"
	"strings"

	"hrun/eval/plan"

	"hrun/eval"
	"hrun/tools/shell"

	"hrun/policy"
)

// ruled are the actions that rules alone decide. Whether a tool is offered is more than a rule.
var ruled = []policy.Action{policy.Env, policy.Net, policy.Exec, policy.Read, policy.Write}

// ruleChanges is how two sets of rules differ. A loss has its From and To as they are in time.
type ruleChanges struct {
	changed   []policy.Gain
	undecided []policy.Action
}

// signature is equal for rules that are written alike, in the same places if asked.
func signature(lists []policy.List, place policy.Place, positions bool) string {
	var text strings.Builder
	for _, l := range lists {
		fmt.Fprint(&text, "\x00", l.Effect, " ", l.Action, l.Imposed)
		for _, p := range l.Patterns {
			if fmt.Fprint(&text, "\x00 ", p.Text, "\x00", p.Public); positions {
				text.WriteString(p.Pos.String())
			}
		}
	}
	return text.String() + fmt.Sprintf("%q %q %q %q", place.Workspace, place.Prefix, place.Defining, place.Keys)
}

func (c *comparison) ruleChanges(old, now []policy.List, then, place policy.Place) ruleChanges {
	if signature(old, then, false) == signature(now, place, false) {
		return ruleChanges{}
	}
	key := signature(old, then, true) + signature(now, place, true)
	found, known := c.gains[key]
	if known {
		return found
	}
	before, after := compile(old, then), compile(now, place)
	for _, action := range ruled {
		gains, gainsKnown := policy.Gains(before, after, action)
		losses, lossesKnown := policy.Gains(after, before, action)
		for _, loss := range losses {
			gains = append(gains, policy.Gain{Request: loss.Request, From: loss.To, To: loss.From})
		}
		if found.changed = append(found.changed, gains...); !gainsKnown || !lossesKnown {
			found.undecided = append(found.undecided, action)
		}
	}
	c.gains[key] = found
	return found
}

// places returns where the old and the new rules are compared: both in the new
// workspace. The files that define either side are protected in both, or each would
// count as gained by the other. Hidden tests are not, since to uncover one is a gain.
func (c *changes) places() (then, now policy.Place) {
	then, now = c.is.place, c.is.place
	then.Keys, then.Defining, now.Defining = c.was.place.Keys, nil, slices.Clone(now.Defining)
	for _, path := range slices.Concat(c.was.place.Defining, c.uncovered()) {
		isHidden := c.was.hides(path)
		if moved := c.moved(path); isHidden && !c.is.hides(path) && (c.is.hides(moved) || c.was.Workspace.Dir != c.is.Workspace.Dir) {
			path = moved
		}
		if then.Defining = append(then.Defining, path); !isHidden {
			now.Defining = append(now.Defining, path)
		}
	}
	for _, path := range c.is.place.Defining {
		if !c.is.hides(path) {
			then.Defining = append(then.Defining, path)
		}
	}
	for _, place := range []*policy.Place{&then, &now} {
		for _, names := range []*[]string{&place.Defining, &place.Keys} {
			*names = slices.Compact(slices.Sorted(slices.Values(*names)))
		}
	}
	return then, now
}

// uncovered returns the tests that the task's file hides no more, where [nearby] may have left them out.
func (c *changes) uncovered() []string {
	// Those beyond its workspace matter only to a task that can leave that.
	if len(c.was.Source.Hidden) <= plan.ShortList || c.is.place.Above == 0 && !c.is.leavesWorkspace() {
		return nil
	}
	key := [2]string{c.was.Path, c.is.Path}
	if _, known := c.gone[key]; !known {
		c.gone[key] = slices.DeleteFunc(slices.Clone(c.was.Source.Hidden), func(path string) bool { return c.is.hides(path) || c.is.hides(c.moved(path)) })
	}
	return c.gone[key]
}

func (t *Task) leavesWorkspace() bool {
	lists := slices.Clone(t.Policy)
	for _, program := range t.Programs() {
		lists = append(lists, program.Allow...)
	}
	return slices.ContainsFunc(lists, func(l policy.List) bool { return slices.ContainsFunc(l.Patterns, policy.Pattern.LeavesWorkspace) })
}

// allowing returns a list that no file has.
func allowing(action policy.Action, texts ...string) policy.List {
	l := policy.List{Effect: policy.Allow, Action: action}
	for _, text := range texts {
		l.Patterns = append(l.Patterns, policy.Pattern{Text: text})
	}
	return l
}

// builtins allows those of the shell's own commands that either side names. With a
// shell they need no rule, so only one against them makes a difference.
func (c *changes) builtins() []policy.List {
	free := allowing(policy.Exec)
	for _, t := range []*Task{c.was, c.is} {
		if !t.Offers(shell.ToolName) {
			return nil
		}
		for _, name := range t.set().Programs(policy.Allow, policy.Ask, policy.Deny) {
			if eval.NeedsNoRule(name) {
				free.Patterns = append(free.Patterns, policy.Pattern{Text: name + " *"})
			}
		}
	}
	return []policy.List{free}
}

// pathLists compares the workspace's patterns as it would rules on writing.
func (c *changes) pathLists() {
	covering := func(patterns []string) []policy.List {
		l := allowing(policy.Write)
		for _, text := range patterns {
			text = "./" + strings.TrimSuffix(strings.ReplaceAll(text, `\`, "*"), "/")
			l.Patterns = append(l.Patterns, policy.Pattern{Text: text}, policy.Pattern{Text: text + "/**"})
		}
		return []policy.List{l, allowing(policy.Protected, "**")}
	}
	before := c.was.pathLists()
	for i, list := range c.is.pathLists() {
		at := c.is.Source.At("workspace." + list.key)
		found := c.ruleChanges(covering(before[i].patterns), covering(list.patterns), policy.Place{}, policy.Place{})
		if len(found.undecided) > 0 {
			c.add(undecided("the patterns of "+list.key+" are too intricate to compare", at))
		}
		for _, g := range found.changed {
			change := Change{Action: string(Workspace), Example: g.Request.Target, From: absent, To: present, Verdict: Wider, Message: "now: " + list.text + g.Request.Target, Pos: at}
			if g.To.Effect == policy.Deny {
				change.From, change.To, change.Verdict, change.Message = present, absent, Narrower, "no longer: "+list.text+g.Request.Target
			}
			c.add(change)
		}
	}
}

func (c *changes) rules() {
	then, place := c.places()
	free := c.builtins()
	agent := c.ruleChanges(slices.Concat(c.was.Policy, free), slices.Concat(c.is.Policy, free), then, place)
	c.addRules(agent, c.add, c.is.Source.Task, c.was.Policy, c.is.Policy)
	c.roles(agent, then, place)
	if c.is.Source.Library {
		// Whoever uses it may allow anything, and its ask and deny rules then bear on all of that.
		all := []policy.List{allowing(policy.Write, "**"), allowing(policy.Exec, "*"), allowing(policy.Net, "*"), allowing(policy.Env, "*")}
		found := c.ruleChanges(slices.Concat(c.was.Policy, all), slices.Concat(c.is.Policy, all), then, place)
		found.changed = slices.DeleteFunc(slices.Clone(found.changed), func(g policy.Gain) bool {
			return slices.ContainsFunc(agent.changed, func(told policy.Gain) bool { return told.Request.String() == g.Request.String() })
		})
		c.addRules(found, c.add, c.is.Source.Task, nil, nil)
	}

	before := c.was.programs()
	for _, p := range c.is.programs() {
		// A program that has changed is wider in itself, and its grants are told apart from that.
		old := c.was.Rules(nil)
		if p.part == asOutsider {
			old = c.was.Policy
		}
		alike := func(other program) bool { return other.id() == p.id() }
		named := func(other program) bool { return other.key == p.key }
		for _, is := range []func(program) bool{func(other program) bool { return alike(other) && named(other) }, alike, named} {
			if i := slices.IndexFunc(before, is); i >= 0 {
				if old = c.was.Rules(before[i].Program); p.Timeout+before[i].Timeout > 0 {
					c.limit(c.was.timeout(before[i]), c.is.timeout(p), "its "+p.key+" ", p.at)
				}
				break
			}
		}
		own := c.ruleChanges(old, c.is.Rules(p.Program), then, place)
		// The task's rules on files bind its programs too, and have been told of.
		own.changed = slices.DeleteFunc(slices.Clone(own.changed), func(g policy.Gain) bool {
			return (g.Request.Action == policy.Read || g.Request.Action == policy.Write || p.part == asOutsider) && (len(agent.changed) > 0 || len(agent.undecided) > 0) &&
				compile(c.was.Policy, then).Decide(g.Request).Effect == g.From.Effect && compile(c.is.Policy, place).Decide(g.Request).Effect == g.To.Effect
		})
		c.addRules(own, func(change Change) {
			change.Action, change.Program, change.Message = "program_"+change.Action, p.key, c.is.whose(p)+change.Message
			c.add(change)
		}, p.at, old, c.is.Rules(p.Program))
	}
}

// addRules tells add of changes to the rules of an agent or a program, which is written at a place.
func (c *changes) addRules(found ruleChanges, add func(Change), at policy.Pos, old, now []policy.List) {
	for _, action := range found.undecided {
		add(undecided("the rules on "+string(action)+" are too intricate to compare", at))
	}
	for _, g := range found.changed {
		// What may not be read may not be written, so one line tells of both.
		if g.Request.Action != policy.Write || !slices.ContainsFunc(found.changed, func(read policy.Gain) bool {
			return read.Request.Action == policy.Read && read.Request.Target == g.Request.Target && !g.To.Effect.Exceeds(g.From.Effect)
		}) {
			add(ruleChange(g, at))
		}
	}
	// Where a name leads is not known offline, so this is told and not counted.
	earlier := granting(old, policy.Net)
	for _, p := range granting(now, policy.Net) {
		told := slices.ContainsFunc(found.changed, func(g policy.Gain) bool { return g.To.By != nil && *g.To.By == p && g.To.Effect.Exceeds(g.From.Effect) })
		if p.NamesPublicHost() && !p.Public && !told && !slices.ContainsFunc(earlier, func(was policy.Pattern) bool { return hostOf(was) == hostOf(p) }) {
			c.add(Change{Action: "note", Example: p.Text, Verdict: Same, Pos: p.Pos, Message: "names " + p.Text + " exactly, and so reaches it even if it has a private address"})
		}
	}
}

func hostOf(p policy.Pattern) string {
	host, _, _ := strings.Cut(p.Text, ":")
	return strings.ToLower(host)
}

// ruleChange words a change of decision. at stands for a rule's place where none decides.
func ruleChange(g policy.Gain, at policy.Pos) Change {
	c := Change{Action: string(g.Request.Action), Example: g.Request.Text(), From: string(g.From.Effect), To: string(g.To.Effect), Verdict: Narrower, Pos: at}
	if g.To.Effect.Exceeds(g.From.Effect) {
		c.Verdict = Wider
	}
	what := verbs[g.Request.Action] + " " + c.Example
	switch {
	case g.To.Effect == policy.Deny:
		c.Message = "may no longer " + what
	case g.To.Effect == policy.Ask && c.Verdict == Wider:
		c.Message = "may now, with approval, " + what
	case g.To.Effect == policy.Ask:
		c.Message = "now needs approval to " + what
	case g.From.Effect == policy.Ask:
		c.Message = "may now " + what + " without approval"
	default:
		c.Message = "may now " + what
	}
	// A pattern with no place is one that no file has.
	written := func(p *policy.Pattern) *policy.Pattern {
		if p == nil || p.Pos.Line == 0 {
			return nil
		}
		return p
	}
	switch from, to := written(g.From.By), written(g.To.By); {
	case c.Verdict == Wider && from != nil:
		c.Message += fmt.Sprintf(" (it was under %s %q)", g.From.Effect, from.Text)
		if c.Pos, c.Old = from.Pos, true; to != nil {
			c.Pos, c.Old = to.Pos, false
		}
	case to != nil && c.Verdict == Wider && g.To.Effect == policy.Ask && (g.Request.Action == policy.Read || g.Request.Action == policy.Write):
		c.Message, c.Pos = c.Message+fmt.Sprintf(" (by ask %q, which ignores case, covers all beneath, and with no slash holds at any depth)", to.Text), to.Pos
	case to != nil:
		c.Message, c.Pos = c.Message+fmt.Sprintf(" (by %s %q)", g.To.Effect, to.Text), to.Pos
	case from != nil:
		c.Pos, c.Old = from.Pos, true
	}
	if g.Cause != nil && g.To.By == nil {
		c.Pos, c.Old = g.Cause.Pos, false
	}
	if c.Verdict == Wider && g.From.Freeable {
		c.Message += ", which was protected"
	}
	return c
}
