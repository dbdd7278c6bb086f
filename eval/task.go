package eval

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"hrun/eval/plan"
	"hrun/lang"
	"hrun/policy"
)

// task is a task's own settings on top of its defaults.
type task struct {
	settings
	id        plan.Instance
	at        place
	ceilings  []*ceiling
	dependsOn field
	// own are the settings that its own block has.
	own map[string]*setting
}

// get returns a field, or else the schema's default for it, if there is one.
func (t *task) get(key string) field {
	if s := t.values[key]; s != nil {
		return s.field
	}
	return unsetFields()[key]
}

// unsetFields holds each field of a task as it is when nothing sets it.
var unsetFields = sync.OnceValue(func() map[string]field {
	fields := map[string]field{}
	add := func(prefix string, schema *lang.Schema) {
		for _, declared := range schema.Fields {
			f := field{name: declared.Name}
			if declared.Default != "" {
				as := cmp.Or(map[lang.Type]cty.Type{lang.Count: cty.Number, lang.Bool: cty.Bool}[declared.Type], cty.String)
				f.value, _ = convert.Convert(cty.StringVal(declared.Default), as) // The schema's defaults fit their types.
			}
			fields[prefix+declared.Name] = f
		}
	}
	add("", lang.TaskBlock)
	for _, block := range lang.TaskBlock.Blocks {
		add(block.Name+".", block)
	}
	return fields
})

func limitsOf(get func(key string) field) plan.Limits {
	return plan.Limits{
		Steps:    get("limits.steps").count(),
		Attempts: get("limits.attempts").count(),
		Tokens:   get("limits.tokens").count(),
		Cost:     get("limits.cost").number(),
		Time:     get("limits.time").duration(),

		Delegations: get("limits.delegations").count(),
		Depth:       get("limits.depth").count(),

		CommandTime: get("limits.command_time").duration(),
		Processes:   get("limits.processes").count(),
		Memory:      get("limits.memory").size(),
		Disk:        get("limits.disk").size(),
	}
}

// applicable leaves out the limits on sub-agents, for a plan that has none.
func applicable(limits plan.Limits, p *plan.Plan) plan.Limits {
	if len(p.Agents) == 0 {
		limits.Delegations, limits.Depth = 0, 0
	}
	return limits
}

// task returns an instance's plan, or nil if some of it is unknown and it is not for review.
func (u *unit) task(d *decl, id plan.Instance, in scope, defaults *settings, dependsOn field) *plan.Plan {
	t := u.inherit(d, in, defaults)
	t.id, t.dependsOn = id, dependsOn
	t.ceilings = u.binding()
	t.fillLimits(t.ceilings)
	switch p := u.compileTask(d, t); {
	case p == nil && u.Review:
		return u.undecided(t)
	case p != nil && (u.Review || len(t.ceilings) > 0):
		p.Source = u.sourceOf(t, p)
		return p
	default:
		return p
	}
}

func (u *unit) compileTask(d *decl, t *task) *plan.Plan {
	own := u.lists(t)
	p := &plan.Plan{
		Version:     plan.Version,
		Task:        t.id.Address(),
		Instance:    t.id,
		File:        u.file.Name,
		Description: t.get("description").text(),
		Tags:        t.get("tags").texts(),
		Policy:      bounded(own, t.ceilings),
		Workspace:   u.workspace(t),
		Limits:      limitsOf(t.get),
		Most:        tightest(t.ceilings),
		Optional:    t.get("optional").flag(),
	}
	if t.values["commit"] != nil {
		p.Commit = &plan.Commit{
			Name:        t.get("commit.name").text(),
			Email:       t.get("commit.email").text(),
			Message:     t.get("commit.message").text(),
			LateMessage: t.get("commit.message").late[""],
			Branch:      t.get("commit.branch").text(),
		}
	}
	rules, err := policy.New(p.Policy, policy.Place{Workspace: p.Workspace.Dir, Home: u.Home})
	if err != nil {
		u.errorf(t.at, "Invalid rules", "%v.", err)
		return nil
	}
	b := &builder{unit: u, t: t, p: p, rules: rules}
	b.layOut()
	d.result = b.checkTypes()
	if p.Limits = applicable(p.Limits, p); t.uncertain {
		return nil
	}
	if len(t.expected) > 0 {
		offered := slices.DeleteFunc(u.everyTool(), func(name string) bool { return !p.Offers(name) })
		u.expect(fmt.Sprintf("Task %q", t.id.Name), t.expected, own, policy.Place{Workspace: p.Workspace.Dir, Keys: p.Keys(u.Catalog.Providers)}, offered)
	}
	// A task that leaves its model to the operator can still be reviewed.
	if b.modelless && !u.Review && !u.Modelless {
		return nil
	}
	// A ceiling's limit that cannot be held is for review to report. A script spends nothing, and needs none.
	if limit := t.values["limits.cost"]; limit != nil && !limit.imposed {
		u.checkPrices(p, limit.field, p.Leads())
	} else if limit != nil && !b.modelless && u.Catalog.costsNothing(p) {
		p.Limits.Cost = 0
	}
	u.warnOfUnreadable(p)
	return p
}

// inherit lays a task's settings over its defaults, and requires what neither gives.
func (u *unit) inherit(d *decl, in scope, defaults *settings) *task {
	own := u.settings(d.block, in)
	t := &task{at: d.at, settings: *own, own: own.values}
	if len(defaults.keys)+len(defaults.rules)+len(defaults.policies)+len(defaults.expected) > 0 || defaults.uncertain {
		t.settings = u.layOver(defaults, own)
	}
	if d.block.Damaged || u.mayHide(lang.DefaultsBlock.Name) {
		return t
	}
	if t.values["prompt"] == nil {
		u.missing(t.at, lang.TaskBlock, "prompt")
	}
	for _, schema := range lang.TaskBlock.Blocks {
		if block := t.values[schema.Name]; block != nil && !block.damaged {
			for _, f := range schema.Fields {
				if f.Required && t.values[schema.Name+"."+f.Name] == nil {
					u.missing(block.at, schema, f.Name)
				}
			}
		}
	}
	return t
}

func (u *unit) layOver(defaults, own *settings) (t settings) {
	t.addUp(defaults)
	t.addUp(own)
	for _, key := range defaults.keys {
		inherited := defaults.values[key]
		if inherited.rival != nil && own.values[key] == nil {
			u.conflict(key, inherited, inherited.rival, "Neither file includes the other, so neither wins. Set it in the task, or in defaults of the task's own file.")
		}
		t.set(key, inherited)
	}
	for _, key := range own.keys {
		t.set(key, own.values[key])
	}
	return t
}

// lists gathers a task's rules: those of its policies, then those written in it.
func (u *unit) lists(t *task) []policy.List {
	var lists []policy.List
	for _, a := range t.policies {
		lists, t.uncertain = append(lists, u.names[a].rules...), t.uncertain || u.names[a].uncertain
	}
	return append(lists, t.rules...)
}

func (u *unit) workspace(t *task) plan.Workspace {
	dir, repo, ref, files := t.get("workspace.dir"), t.get("workspace.repo"), t.get("workspace.ref"), t.get("workspace.files")
	w := plan.Workspace{
		Dir: dir.folder(), Ref: ref.text(), Files: files.textMap(), Git: t.get("workspace.git").flag(), History: t.get("workspace.history").flag(),
		With: t.get("workspace.with").texts(), Scratch: t.get("workspace.scratch").texts(), Keep: t.get("workspace.keep").texts(),
	}
	switch {
	case !repo.unset() && !dir.unset():
		u.errorf(repo.at(), "Two sources", "A workspace has a dir or a repo, not both. The dir is set at %s.", dir.at())
	case repo.known() && repo.value.Type() == cty.String:
		w.Repo = repo.text()
	case repo.known():
		if _, err := u.Disk.Kind(filepath.Join(repo.folder(), "objects")); err == nil && u.requireFolder(filepath.Join(repo.folder(), "refs")) == nil {
			w.Repo = repo.folder()
		} else {
			w.Dir, w.Ref = repo.folder(), cmp.Or(w.Ref, "HEAD")
		}
	case !repo.unset() || !dir.unset():
	case files.unset():
		w.Dir, w.Operators = u.dir, true
	case !ref.unset():
		u.errorf(ref.at(), "No repository", "A ref names a commit of the workspace's dir or repo, and this one starts empty.")
	}
	return w
}

// warnOfUnreadable points out a rule that grants writing what may not be read.
func (u *unit) warnOfUnreadable(p *plan.Plan) {
	all := [][]policy.List{p.Policy}
	for _, program := range p.Programs() {
		all = append(all, p.Rules(program))
	}
	for _, lists := range all {
		if !slices.ContainsFunc(lists, func(l policy.List) bool {
			return l.Action == policy.Write && slices.ContainsFunc(l.Patterns, policy.Pattern.LeavesWorkspace)
		}) {
			continue
		}
		rules, err := policy.New(lists, policy.Place{Workspace: p.Workspace.Dir, Home: u.Home})
		if err != nil {
			continue
		}
		for _, grant := range rules.Outside(policy.Write) {
			if grant.Tree {
				grant.Path += "/x"
			}
			if d := rules.Decide(policy.Request{Action: policy.Read, Target: grant.Path}); d.Effect == policy.Deny && d.Rule == policy.RuleDefault {
				warning := lang.Errorf("Rule has no effect", "The write rule at %s names a path outside the workspace that no rule lets the task read, "+
					"and what may not be read may not be written. Name it in read too.", grant.Rule)
				warning.Severity = lang.Warning
				u.problems = append(u.problems, warning)
			}
		}
	}
}
