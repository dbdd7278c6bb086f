package review

import (
	"slices"
	"strconv"
	"strings"

	"hrun/eval/plan"
	"hrun/lang/suggest"
	"hrun/policy"
	"hrun/tools/shell"
)

// grants names the hosts and variables that some lists grant, or is empty.
func grants(lists []policy.List) string {
	var parts []string
	for _, action := range []policy.Action{policy.Net, policy.Env} {
		if patterns := granting(lists, action); len(patterns) > 0 {
			parts = append(parts, verbs[action]+" "+quoted(patterns))
		}
	}
	return strings.Join(parts, " and ")
}

func quoted(patterns []policy.Pattern) string {
	texts := make([]string, len(patterns))
	for i, p := range patterns {
		texts[i] = strconv.Quote(p.Text)
	}
	return suggest.List(texts, "and")
}

func (e *examination) examineCode() {
	gets := grants(e.Policy)
	if gets == "" || !e.canUse(policy.Exec) {
		return
	}
	for _, name := range sorted(e.Outsiders) {
		e.note(arbitraryCode, e.Source.At(plan.Key("provider", name)), "The outside agent %s runs any code, and that code may %s.", name, gets)
	}
	for _, p := range granting(e.Policy, policy.Exec) {
		if e.meansAnyCode(p) {
			e.note(arbitraryCode, p.Pos, "%q lets the agent run any code, and that code may %s.", p.Text, gets)
		}
	}
}

func (e *examination) examineChecks() {
	if !e.writes() {
		return
	}
	if !slices.ContainsFunc(e.Nodes, func(n plan.Node) bool { return len(n.Checks) > 0 }) {
		e.note(uncheckedWrites, e.Source.Task, "The task writes files, and no check says whether the work was done.")
	}
	for _, p := range e.programs() {
		gets := grants(p.Allow)
		if p.check == nil && gets != "" && e.runsAgentsCode(p) {
			e.note(checkGrants, p.at, "The %s may %s, and so may any code of the agent's that it runs.", p.key, gets)
		}
		isGuard := func(h plan.Hook) bool { return h.Program == p.Program && slices.Contains(h.On, plan.BeforeTool) }
		if slices.ContainsFunc(e.Hooks, isGuard) && e.runsAgentsCode(p) {
			e.note(writableCheck, p.at, "The %s may load code from the workspace, where the agent could write some and so decide its verdict.", p.key)
		}
		if p.check == nil {
			continue
		}
		if gets != "" {
			e.note(checkGrants, p.check.Pos, "The check %q may %s, and so may any code of the agent's that it runs.", p.check.Name, gets)
		}
		if file := e.writableCode(p); file != "" {
			e.note(writableCheck, p.check.Pos, "The agent can write %s, and so decide the verdict of the check %q.", file, p.check.Name)
		}
	}
}

// examineLeaks looks for the three things that together let planted text steal data.
func (e *examination) examineLeaks() {
	// What a check may do, the agent may do through the code that it writes.
	lists := slices.DeleteFunc(slices.Clone(e.Policy), func(l policy.List) bool { return !e.canUse(l.Action) })
	for _, p := range e.programs() {
		for _, l := range p.Allow {
			// The model chooses what a tool or a server sends, and reads what comes back. An outside agent's host is its model.
			called := (p.part == asTool || p.part == asServer) && l.Action == policy.Net
			if called || e.writes() && e.runsAgentsCode(p) || p.part == asOutsider && l.Action != policy.Net {
				lists = append(lists, l)
			}
		}
	}
	for _, name := range sorted(e.Servers) {
		if s := e.Servers[name]; s.URL != "" {
			lists = append(lists, policy.List{Effect: policy.Allow, Action: policy.Net, Patterns: []policy.Pattern{{Text: connection(s.URL).Target, Pos: s.Pos}}})
		}
	}
	outside := func(action policy.Action) []policy.Pattern {
		return slices.DeleteFunc(granting(lists, action), func(p policy.Pattern) bool { return !p.LeavesWorkspace() })
	}
	hosts := granting(lists, policy.Net)

	var private, input, exit string
	variables := slices.DeleteFunc(granting(lists, policy.Env), func(p policy.Pattern) bool { return !strings.Contains(p.Text, "*") && !shell.IsSecretName(p.Text) })
	switch protected := granting(lists, policy.Protected); {
	case len(variables) > 0:
		private = "the variable " + quoted(variables)
	case len(protected) > 0:
		private = "the protected " + quoted(protected)
	case len(outside(policy.Read)) > 0:
		private = quoted(outside(policy.Read))
	case e.Workspace.Dir != "" && slices.ContainsFunc(hosts, func(p policy.Pattern) bool { return hostOf(p) == "*" }):
		private = "its workspace"
	}
	at := e.Source.Task
	if written := outside(policy.Write); len(hosts) > 0 {
		input, exit, at = quoted(hosts), "the same hosts", hosts[0].Pos
	} else if repo := e.Workspace.Repo; repo != "" && repo[0] != '/' && len(written) > 0 {
		input, exit, at = plan.WithoutCredentials(repo), quoted(written), written[0].Pos
	}
	if private != "" && exit != "" {
		e.note(dataLeak, at, "The task has private data (%s), input from outside (%s) and a way out (%s). Text that someone plants in the input could make it send the data.", private, input, exit)
	}
}
