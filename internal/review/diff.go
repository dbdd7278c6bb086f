package review

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"hrun/internal/mask"

	"hrun/eval/plan"
	"hrun/internal/paths"
	"hrun/policy"
)

// Verdict says how reach has changed.
type Verdict string

// The verdicts, each of which outweighs those before it.
const (
	Same     Verdict = "same"
	Narrower Verdict = "narrower"
	Wider    Verdict = "wider"
)

// Change is one difference in a task's reach.
type Change struct {
	Task string `json:"task"`
	// Action is a rule's, with "program_" before it for the grants of the Program, or else a [Kind].
	Action  string `json:"action"`
	Program string `json:"program,omitempty"`
	// Agent is the stage or sub-agent, where the change is to one alone.
	Agent string `json:"agent,omitempty"`
	// For a rule, Example is a target, and From and To are the effects on it.
	Example string `json:"example"`
	From    string `json:"from"`
	To      string `json:"to"`
	// Verdict is [Same] for a remark.
	Verdict Verdict `json:"verdict"`
	// Message is a clause whose subject is the task.
	Message string `json:"message"`
	// Pos is in the new files, unless Old is set.
	policy.Pos
	Old bool `json:"in_old,omitempty"`
	// TaskFile tells apart tasks of one name.
	TaskFile string `json:"task_file"`
}

// Undecided reports whether the change counts as a gain only because none could be ruled out.
func (c Change) Undecided() bool { return strings.HasSuffix(c.Action, string(Undecided)) }

// Report is how two sets of tasks differ.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// Changes has each task's together, gains first.
	Changes []Change `json:"changes"`
	// Tasks counts the new ones.
	Tasks int `json:"tasks"`
}

// Side is the tasks of a file or folder. Paths beneath the Root of one side stand
// for the same paths beneath that of the other.
type Side struct {
	Root  string
	Tasks []*Task
}

// Diff compares tasks by what they can do. A task is the same one if it has the same
// name in the same file, or is the only one left of its name.
func Diff(old, now Side) Report {
	c := comparison{old: old, now: now, gains: map[string]ruleChanges{}, gone: map[[2]string][]string{}}
	report := Report{Verdict: Same, Changes: []Change{}, Tasks: len(now.Tasks)}
	earlier := c.pair()
	for _, t := range now.Tasks {
		report.Changes = append(report.Changes, c.compare(earlier[t], t)...)
	}
	paired := map[*Task]bool{}
	for _, was := range earlier {
		paired[was] = true
	}
	for _, was := range old.Tasks {
		// Defaults bind by being there. Whoever names a policy that is gone no longer compiles.
		if !paired[was] && was.Source.Library && !was.isPolicy() {
			report.Changes = append(report.Changes, undecided("defaults are removed, with whatever they held tasks to", was.Source.Task))
		} else if !paired[was] {
			report.Changes = append(report.Changes, Change{
				Task: was.Task, TaskFile: was.File, Action: string(WholeTask), Example: was.Task, From: present, To: absent, Verdict: Narrower, Message: "is removed", Pos: was.Source.Task, Old: true,
			})
		}
	}
	for _, change := range report.Changes {
		if change.Verdict.Compare(report.Verdict) > 0 {
			report.Verdict = change.Verdict
		}
	}
	return report
}

// Compare orders verdicts by weight.
func (v Verdict) Compare(other Verdict) int {
	order := []Verdict{Same, Narrower, Wider}
	return cmp.Compare(slices.Index(order, v), slices.Index(order, other))
}

const absent, present = "absent", "present"

type comparison struct {
	old, now Side
	// gains holds what has been found, since many tasks share their rules.
	gains map[string]ruleChanges
	// gone holds, for a pair of files, the tests that only the old one hides.
	gone map[[2]string][]string
}

// moved returns what a path of the old side stands for on the new.
func (c *comparison) moved(path string) string {
	if paths.Within(c.old.Root, path) {
		return filepath.Join(c.now.Root, path[len(c.old.Root):])
	}
	return path
}

// pair finds each task's earlier self.
func (c *comparison) pair() map[*Task]*Task {
	earlier := map[*Task]*Task{}
	olds, news := c.old.Tasks, c.now.Tasks
	for _, byFile := range []bool{true, false} {
		sides := map[string]*[2][]*Task{}
		for side, tasks := range [][]*Task{olds, news} {
			for _, t := range tasks {
				key := t.Task
				if byFile && side == 0 {
					key += "\x00" + c.moved(t.Path)
				} else if byFile {
					key += "\x00" + t.Path
				}
				if sides[key] == nil {
					sides[key] = new([2][]*Task)
				}
				sides[key][side] = append(sides[key][side], t)
			}
		}
		olds, news = nil, nil
		for _, both := range sides {
			if len(both[0]) == 1 && len(both[1]) == 1 {
				earlier[both[1][0]] = both[0][0]
			} else {
				olds, news = append(olds, both[0]...), append(news, both[1]...)
			}
		}
	}
	return earlier
}

// changes collects those of one task.
type changes struct {
	*comparison
	was, is *Task
	list    []Change
}

func (c *changes) add(change Change) {
	change.Task, change.TaskFile = c.is.Task, c.is.File
	for _, text := range []*string{&change.Example, &change.Message, &change.From, &change.To} {
		*text = c.is.masker.String(*text)
		if c.was != nil {
			*text = c.was.masker.String(*text)
		}
	}
	// The task's only agent is a role too.
	if change.Action != string(policy.Tool) || !slices.ContainsFunc(c.list, func(told Change) bool { return told.Message == change.Message }) {
		c.list = append(c.list, change)
	}
}

func (c *comparison) compare(was, is *Task) []Change {
	found := &changes{comparison: c, was: was, is: is}
	switch {
	case is.Source.Undecided:
		found.add(undecided("it "+is.whyUndecided(), is.Source.Task))
	case was == nil:
		found.add(Change{Action: string(WholeTask), Example: is.Task, From: absent, To: present, Verdict: Wider, Message: "is new", Pos: is.Source.Task})
		found.introduce()
	case was.Source.Undecided:
		found.add(undecided("as it was, it "+was.whyUndecided(), is.Source.Task))
	default:
		found.rules()
		found.tools()
		found.powers()
		found.pathLists()
		found.secrets()
		found.limit(was.trials(), is.trials(), "", is.Source.At("trials"))
		before := was.Limits.All()
		for i, limit := range is.Limits.All() {
			found.limit(before[i], limit, "", is.Source.At("limits."+limit.Name))
		}
	}
	slices.SortStableFunc(found.list, func(a, b Change) int { return b.Verdict.Compare(a.Verdict) })
	return found.list
}

func undecided(why string, at policy.Pos) Change {
	return Change{Action: string(Undecided), Verdict: Wider, Message: "could not decide: " + why, Pos: at}
}

// Unreadable returns the report on tasks whose earlier files could not be compiled.
func Unreadable(now Side, why string, at policy.Pos) Report {
	report := Diff(Side{}, now)
	change := undecided(why, at)
	change.Old = true
	report.Verdict, report.Changes = Wider, append([]Change{change}, report.Changes...)
	return report
}

// introduce tells the whole reach of a new task.
func (c *changes) introduce() {
	for _, p := range c.is.Reach() {
		c.add(Change{Action: "reach", Example: p.name, From: absent, To: present, Verdict: Same, Message: p.Text, Pos: p.Pos})
	}
}

func (c *changes) tools() {
	for _, tool := range c.toolInfos() {
		from, to := c.was.toolDecision(tool.Name), c.is.toolDecision(tool.Name)
		// A tool that comes or goes with all the rules that it needs is told of with those.
		if from.Effect == to.Effect || tool.Needs != "" && c.was.set().Permits(tool.Needs) != c.is.set().Permits(tool.Needs) {
			continue
		}
		req := policy.Request{Action: policy.Tool, Target: tool.Name}
		c.add(ruleChange(policy.Gain{Request: req, From: from, To: to}, c.is.Source.At("tools", "commit")))
	}
	if len(c.was.Servers)+len(c.is.Servers) > 0 {
		c.servedTools(c.was.served(c.was.Policy, c.was.has), c.is.served(c.is.Policy, c.is.has), c.is.Source.At("tools"), c.add)
	}
	c.toolLimits()
}

// powers compares all that has no finer measure than being there or not.
func (c *changes) powers() {
	isRule := func(p Power) bool { return p.rule }
	before, after := slices.DeleteFunc(c.was.Reach(), isRule), slices.DeleteFunc(c.is.Reach(), isRule)
	var added []Power
	for _, p := range after {
		if !slices.ContainsFunc(before, func(old Power) bool { return c.same(old, p) }) {
			added = append(added, p)
		}
	}
	for _, old := range before {
		if slices.ContainsFunc(after, func(p Power) bool { return c.same(old, p) }) {
			continue
		}
		change := Change{Action: string(old.Kind), Example: old.name, From: present, To: absent, Verdict: Narrower, Message: "no longer: " + old.Text, Pos: old.Pos, Old: true}
		if old.safeguard || old.eitherWay {
			change.Verdict = Wider
		}
		// Whether another check asks as much as this one did is not decidable.
		if i := slices.IndexFunc(added, func(p Power) bool { return p.safeguard && p.name == old.name }); i >= 0 && old.safeguard {
			change.To, change.Message, change.Pos, change.Old = "changed", "has changed a check, which may now ask less. Before: "+old.Text+". Now: "+added[i].Text, added[i].Pos, false
			added = slices.Delete(added, i, i+1)
		}
		c.add(change)
	}
	for _, p := range added {
		change := Change{Action: string(p.Kind), Example: p.name, From: absent, To: present, Verdict: Wider, Message: "now: " + p.Text, Pos: p.Pos}
		if p.safeguard {
			change.Verdict = Narrower
		}
		c.add(change)
	}
}

// secrets finds a value that was masked, and that the task now has in the open.
func (c *changes) secrets() {
	for _, secret := range c.was.Secrets {
		if slices.Contains(c.is.Secrets, secret) {
			continue
		}
		if text, err := c.is.Encode(c.is.masker); err == nil && mask.New(secret).Holds(string(text)) {
			c.add(Change{Action: "secret", From: "masked", To: "open", Verdict: Wider, Message: "now stores and sends a value that was masked as sensitive", Pos: c.is.Source.Task})
			return
		}
	}
}

func (c *changes) same(old, now Power) bool {
	return old.Kind == now.Kind && old.id == now.id && (old.expr == now.expr || meaning(old.expr) == meaning(now.expr)) &&
		slices.EqualFunc(old.paths, now.paths, func(was, is string) bool { return was == is || c.moved(was) == is })
}

func (c *changes) limit(old, now plan.Limit, whose string, at policy.Pos) {
	verdict, way := Wider, "up"
	if old.Exceeds(now) {
		verdict, way = Narrower, "down"
	}
	if !old.Exceeds(now) && !now.Exceeds(old) || isOnDelegation(now) && old.Amount*now.Amount == 0 {
		return
	}
	c.add(Change{
		Action: string(Limit), Example: now.Name, From: old.String(), To: now.String(), Verdict: verdict, Pos: at,
		Message: fmt.Sprintf("%shas the limit %s = %s, %s from %s", whose, now.Name, now, way, old),
	})
}
