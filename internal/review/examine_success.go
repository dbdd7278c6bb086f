package review

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"hrun/eval/check"
	"hrun/eval/plan"
	"hrun/internal/paths"
	"hrun/policy"
)

// examineSuccess runs each condition of the checks that depends only on what the
// task cannot change. One that fails now fails in every run.
func (e *examination) examineSuccess() {
	hasSetup := slices.ContainsFunc(e.programs(), func(p program) bool { return p.part == asSetup || p.part == asStage })
	hasStage := slices.ContainsFunc(e.programs(), func(p program) bool { return p.part == asStage })
	for _, c := range e.checks() {
		// A route may lead past a stage that fails.
		if c.owner != "" || c.critic != nil {
			continue
		}
		if c.failsFirst && !e.writes() && !hasStage && (c.Expr == nil || !usesAny(c.Expr.Source, "answer", "output", "steps", "usage", "calls", "stage")) {
			e.note(neverSucceeds, c.Pos, "The check %q must fail first and pass later, and the agent can change no file.", c.Name)
		} else if c.Expr != nil {
			e.examineConditions(c, hasSetup)
		}
	}
}

func usesAny(source string, names ...string) bool {
	parsed, fault := check.Parse(source)
	return fault != nil || len(parsed.References(names)) > 0
}

func (e *examination) examineConditions(c verification, hasSetup bool) {
	parsed, fault := check.Parse(c.Expr.Source)
	if fault != nil {
		return
	}
	changes := e.writes() || hasSetup
	commits := changes && e.Commit != nil && e.Commit.Message == ""
	for _, condition := range parsed.Conditions() {
		if name, err := strconv.Unquote(strings.TrimSuffix(condition, " in changed")); err == nil && !hasSetup &&
			e.set().Decide(policy.Request{Action: policy.Write, Target: name}).Effect == policy.Deny {
			e.note(neverSucceeds, c.Pos, "The check %q needs %s, but the agent may not write that.", c.Name, condition)
			return
		}
		if usesAny(condition, "answer", "output", "steps", "usage", "calls", "result", "stage", "task") || changes && usesAny(condition, "changed", "diff") || commits && usesAny(condition, "git") {
			continue
		}
		files := &absentFiles{Task: e.Task, laidOver: hasSetup || c.Hidden != "" || c.HiddenPatch != ""}
		fails := func(clean bool) bool {
			status, _ := check.Run(context.Background(), &plan.Expr{Source: condition, Values: c.Expr.Values}, &check.Facts{
				Files: files, Diff: func() (string, error) { return "", nil }, Git: func() (check.Git, error) { return check.Git{Clean: clean}, nil },
			})
			return status == check.Failed && !files.unsure
		}
		if !fails(true) || changes && !fails(false) {
			continue
		}
		why := "it is false whatever the agent does"
		switch {
		case files.why != "":
			why = files.why
		case usesAny(condition, "changed", "diff"):
			why = "the agent can change no file"
		case usesAny(condition, "git"):
			why = "the agent can make no commit before the checks run"
		}
		e.note(neverSucceeds, c.Pos, "The check %q needs %s, but %s.", c.Name, condition, why)
		return
	}
}

// absentFiles knows only of files that no run can have. It is unsure once it has been asked of another.
type absentFiles struct {
	*Task
	// laidOver is set where more than the agent puts files in the workspace.
	laidOver, unsure bool
	why              string
}

var errUnsure = errors.New("it depends on the run")

func (f *absentFiles) denied(action policy.Action, name string) bool {
	req, err := policy.ParseRequest(action, name, f.place)
	return err == nil && f.set().Decide(req).Effect == policy.Deny
}

func (f *absentFiles) Exists(name string) bool {
	w, name := f.Workspace, path.Clean(name)
	given := false
	for file := range w.Files {
		given = given || paths.Within(name, file)
	}
	// A folder comes to exist with any file in it.
	beneath := func() bool { _, found := f.set().Example(policy.Write, name+"/**"); return found }
	mayExist := f.laidOver || given || w.Repo != "" || w.Ref != "" || !filepath.IsLocal(name) || strings.ContainsAny(name, "*{") ||
		w.Dir != "" && paths.Exists(filepath.Join(w.Dir, name)) || f.writes() && (!f.denied(policy.Write, name) || beneath())
	if f.unsure = f.unsure || mayExist; !mayExist {
		f.why = name + " does not exist, and the agent may not write it"
	}
	return mayExist
}

func (f *absentFiles) ReadFile(name string) ([]byte, error) {
	if !f.laidOver && f.denied(policy.Read, name) {
		f.why = name + " may not be read, by the agent or by a check"
	} else if f.Exists(name) {
		return nil, errUnsure
	}
	return nil, fs.ErrNotExist
}

func (f *absentFiles) Glob(string) ([]string, error) { return nil, errUnsure }
