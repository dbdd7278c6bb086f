package review

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hrun/internal/paths"

	"hrun/eval"
	"hrun/eval/plan"
	"hrun/lang/suggest"
	"hrun/policy"
	"hrun/tools/shell"
)

// Explanation is the decision on one request.
type Explanation struct {
	Effect policy.Effect `json:"effect"`
	// Rule is "file:line", "default" or "built-in".
	Rule string `json:"rule"`
	// Request is as the gate would see it.
	Request string `json:"request"`
	Why     string `json:"why"`
	// Note adds what the decision alone does not say.
	Note string `json:"note,omitempty"`
}

// Explain decides a request of the agent, or of the block that is named: a program's, a stage or a sub-agent.
// place is the task's, with what only this machine can add.
func (t *Task) Explain(action policy.Action, target, of string, place policy.Place) (Explanation, error) {
	if err := t.decided(); err != nil {
		return Explanation{}, err
	}
	lists, has := t.Policy, t.has
	if i := slices.IndexFunc(t.roles(), func(r role) bool { return r.key == of }); i >= 0 && of != "" {
		lists, has, of = t.rulesOf(t.roles()[i]), t.roles()[i].Offers, ""
	} else if of != "" {
		i := slices.IndexFunc(t.programs(), func(p program) bool { return strings.HasSuffix(p.key, plan.Key("", of)) || p.key == of })
		if kind, _, _ := strings.Cut(of, ` "`); i < 0 && kind != of {
			return Explanation{}, fmt.Errorf("the task %s has no %s that makes requests", t.Task, of)
		}
		if i < 0 || action == policy.Exec || action == policy.Tool {
			return Explanation{}, fmt.Errorf("--program takes the name of a block of %s that runs one, and the action read, write, net or env", t.Task)
		}
		lists = t.Rules(t.programs()[i].Program)
	}
	req, err := policy.ParseRequest(action, target, place)
	if err != nil {
		return Explanation{}, fmt.Errorf("%s %q: %w", action, target, err)
	}
	place.Defining = t.Defining
	rules := compile(lists, place)
	server, served, _ := strings.Cut(target, ".")
	req, d := decideHere(rules, req, func(name string) bool {
		return has(name) && (t.Servers[server] == nil || t.Servers[server].Wants(served))
	})
	if action == policy.Tool {
		names := []string{plan.GiveUpTool, plan.FinishTool}
		for _, tool := range t.catalog.Tools {
			names = append(names, tool.Name)
		}
		names = append(names, sorted(t.Tools)...)
		switch i := slices.Index(names, target); {
		case i < 0 && (served != "" || d.By != nil):
		case i < 0:
			return Explanation{}, fmt.Errorf("no tool is named %q.%s", target, suggest.Advice(target, names))
		case i < 2:
			d = policy.Decision{Effect: policy.Allow, Rule: policy.RuleDefault}
		}
	}
	e := Explanation{Effect: d.Effect, Rule: d.Rule, Request: t.masker.String(req.String()), Why: t.masker.String(d.Reason())}
	switch {
	case action == policy.Exec && len(t.Outsiders) > 0:
		e.Note = "An outside agent gets this answer if it asks. Nothing keeps it from running any command without asking."
	case d.Effect != policy.Deny && of == "" && !t.canUse(action):
		e.Note = "The task has no tool that could."
	case d.Effect == policy.Deny && d.Rule == policy.RuleDefault && action == policy.Read && t.StartsPrograms():
		e.Note = "Its programs also read the system's folders, the toolchains and the rest of the workspace's repository, where no rule forbids that."
	case d.Effect != policy.Deny && action == policy.Read && req.Target[0] != '/' && place.Workspace != "" && t.ignores(filepath.Join(place.Workspace, req.Target)):
		e.Note = "git ignores it, so it is left out of the workspace unless workspace { with } brings it."
	case d.Effect == policy.Deny && action == policy.Write && d.Rule == policy.RuleDefault && req.Target[0] != '/' && t.Offers(shell.ToolName):
		e.Note = "Commands may still write scratch paths, such as those that git ignores. Those never leave the run."
	}
	return e, nil
}

// decideHere adds what the gate learns from this machine: where a link leads, and
// which program a path is. It returns the request that decided.
func decideHere(rules *policy.Set, req policy.Request, has func(string) bool) (policy.Request, policy.Decision) {
	d, place := eval.Decide(rules, req, has), rules.Place()
	switch req.Action {
	case policy.Read, policy.Write:
		host := req.Target
		if !filepath.IsAbs(host) {
			host = filepath.Join(place.Workspace, host)
		}
		target, _ := policy.ParseRequest(req.Action, paths.Resolve(host), place) // It is a path.
		if other := rules.Decide(target); d.Effect.Exceeds(other.Effect) && (place.Workspace != "" || filepath.IsAbs(req.Target)) {
			return target, other
		}
	case policy.Exec:
		bare := policy.Request{Action: policy.Exec, Args: append([]string{filepath.Base(req.Args[0])}, req.Args[1:]...)}
		usual, err := exec.LookPath(bare.Args[0])
		if err != nil || !filepath.IsAbs(req.Args[0]) && req.Args[0] != bare.Args[0] || filepath.IsAbs(req.Args[0]) && paths.Resolve(usual) != paths.Resolve(req.Args[0]) {
			break
		}
		if asked := rules.CommandAt(bare, usual); asked.Args[0] != req.Args[0] {
			return asked, rules.Decide(asked)
		}
	}
	return req, d
}
