package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"hrun/eval"
	"hrun/eval/check"
	"hrun/eval/plan"
)

// facts is the run as an expression sees it. Before there is a world, it has no files.
func (r *Run) facts(ctx context.Context) *check.Facts {
	facts := &check.Facts{
		Answer: r.state.Answer, Output: r.state.Output, Changed: r.state.Patch.Paths(), Steps: len(r.state.Turns), Usage: r.state.Usage,
		Stages: r.stages, Tasks: r.tasks(), Masker: r.Masker,
	}
	for _, c := range r.state.Calls {
		facts.Calls = append(facts.Calls, check.Call{Tool: c.Name, Args: c.Args, Status: string(c.Status)})
	}
	if r.world == nil {
		return facts
	}
	ws := r.world.Workspace
	facts.Files, facts.Diff = r.world.Programs.Files(ctx), ws.Diff
	facts.Git = func() (check.Git, error) {
		uncommitted, barred, err := ws.Outstanding(ctx)
		git := check.Git{Clean: len(uncommitted)+len(barred) == 0}
		for _, c := range ws.Commits() {
			git.Commits = append(git.Commits, check.Commit{
				SHA: c.SHA, Author: c.Author, Email: c.Email, Subject: c.Subject(), Message: c.Message, Files: c.Files,
			})
		}
		return git, err
	}
	return facts
}

func (r *Run) stages() json.RawMessage {
	var names []string
	for _, n := range r.Plan.Nodes {
		if n.Stage != "" {
			names = append(names, n.Stage)
		}
	}
	return r.state.StagesJSON(names)
}

func (r *Run) tasks() json.RawMessage {
	if given := r.Plan.Given; given != nil && given.Tasks != nil {
		return given.Tasks
	}
	return json.RawMessage("{}")
}

// diff is the run's result so far, with its secrets masked.
func (r *Run) diff() (string, error) {
	if r.world == nil {
		return "", nil
	}
	diff, err := r.world.Workspace.Diff()
	return r.Masker.String(strings.ToValidUTF8(diff, "\uFFFD")), err
}

func (r *Run) value(root string) (json.RawMessage, error) {
	switch root {
	case "stage":
		return r.stages(), nil
	case "task":
		return r.tasks(), nil
	}
	diff, err := r.diff()
	if err != nil {
		return nil, err
	}
	return json.Marshal(diff)
}

// render returns a text of the plan that is to be stored, with any run-time values in it.
func (r *Run) render(what, text string, late *plan.Template) (string, error) {
	return r.renderWith(r.Masker.String, what, text, late)
}

func (r *Run) renderWith(hide func(string) string, what, text string, late *plan.Template) (_ string, err error) {
	if late == nil {
		return text, nil
	}
	if text, err = eval.Render(late, r.value, hide); err != nil {
		err = fmt.Errorf("%s cannot be filled in: %w", what, err)
	}
	return text, err
}

// variablesOf returns a program's own, which may hold secrets.
func (r *Run) variablesOf(p *plan.Program) (_ map[string]string, err error) {
	env := maps.Clone(p.Env)
	for name, late := range p.LateEnv {
		if env[name], err = r.renderWith(func(text string) string { return text }, "the variable "+name, "", late); err != nil {
			return nil, err
		} else if err := eval.Passable(env[name]); err != nil {
			return nil, fmt.Errorf("the variable %s %w", name, err)
		}
	}
	return env, nil
}
