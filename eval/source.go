package eval

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"hrun/adapters"

	"hrun/eval/plan"
	"hrun/lang"
	"hrun/lang/suggest"
)

// wordsOnly are the settings that have no bearing on what a task can reach, so that
// review needs no value for the variables in them.
var wordsOnly = []string{"prompt", "system", "description", "commit.message", "gate.show"}

// waiver reads a waive block.
func (u *unit) waiver(b instance) *plan.Waiver {
	reason := b.scope.read(b.Block, "reason")
	if u.require(b.Block, reason); reason.known() && strings.TrimSpace(reason.text()) == "" {
		u.invalid(reason, "It is empty. Say why the finding is acceptable.")
	}
	if b.name != "" && !slices.Contains(u.Catalog.Findings, b.name) {
		u.errorf(placeOf(b.Block), "Unknown finding", "No finding that can be waived has the id %q.%s", b.name, suggest.Advice(b.name, u.Catalog.Findings))
	}
	return &plan.Waiver{ID: b.name, Reason: strings.TrimSpace(reason.text()), Pos: placeOf(b.Block).pos()}
}

// sourceOf describes where a task's plan comes from. [unit.finish] adds what is
// known only once the whole file has been evaluated.
func (u *unit) sourceOf(t *task, p *plan.Plan) *plan.Source {
	s := &plan.Source{Task: t.at.pos(), Settings: make([]plan.Setting, 0, len(t.keys)+4), Operator: u.dir, Home: u.Home}
	note := func(key string, at place) { s.Settings = append(s.Settings, plan.Setting{Key: key, Pos: at.pos()}) }
	for _, key := range t.keys {
		value := t.values[key]
		if note(key, value.at); value.waiver != nil {
			s.Waivers = append(s.Waivers, *value.waiver)
		}
	}
	for _, stage := range t.stages() {
		note(plan.Key("stage", stage.name), stage.at)
		stage.noteAll(plan.Key("stage", stage.name)+" ", note)
	}
	for name := range p.Agents {
		d := u.names[address{lang.AgentBlock, name}]
		note(plan.Key("agent", name), d.at)
		d.role.noteAll(plan.Key("agent", name)+" ", note)
	}
	for name := range p.Providers {
		if d := u.names[address{lang.ProviderBlock, name}]; d != nil && name != u.Model {
			key := plan.Key("provider", name)
			note(key, d.at)
			for _, attr := range d.block.Attrs {
				note(key+"."+attr.Name, place{attr.File, attr.NameRange})
			}
			for _, b := range d.block.Blocks {
				note(key+"."+b.Schema.Name, placeOf(b))
			}
		}
	}
	for _, c := range t.ceilings {
		s.Ceilings = append(s.Ceilings, c.Ceiling)
	}
	return s
}

// noteAll tells where each setting is, under its key with a prefix.
func (s *settings) noteAll(prefix string, note func(key string, at place)) {
	for _, key := range s.keys {
		note(prefix+key, s.values[key].at)
	}
}

// undecided returns what review gets of a task that depends on unknown values.
func (u *unit) undecided(t *task) *plan.Plan {
	p := &plan.Plan{Version: plan.Version, Task: t.id.Address(), Instance: t.id, File: u.file.Name, Tags: t.get("tags").texts()}
	p.Source = u.sourceOf(t, p)
	p.Source.Undecided = true
	u.each(lang.VariableBlock, func(d *decl) {
		if !d.value.IsWhollyKnown() {
			p.Source.Unset = append(p.Source.Unset, d.name)
		}
	})
	return p
}

// policyPlans stands in for tasks with a library's policies and defaults, so that they can be reviewed alone.
func (u *unit) policyPlans(defaults *settings) (plans []*plan.Plan) {
	u.each(lang.DefaultsBlock, func(d *decl) {
		if len(plans) == 0 {
			// What is missing or amiss is so only in a task that does not set it.
			problems := u.problems
			plans = append(plans, u.task(&decl{at: d.at, block: &lang.Block{Schema: lang.TaskBlock, File: d.at.file, Damaged: true}}, plan.Instance{Name: d.kind.Name}, u.scope(), defaults, field{}))
			u.problems = problems
		}
	})
	u.each(lang.PolicyBlock, func(d *decl) {
		t := &task{id: plan.Instance{Name: d.String()}, at: d.at}
		p := u.undecided(t)
		if !d.uncertain {
			p.Policy, p.Workspace.Dir, p.Source = d.rules, u.dir, u.sourceOf(t, p)
		}
		plans = append(plans, p)
	})
	for _, p := range plans {
		p.Source.Library = true
	}
	return plans
}

func hasCredentials(provider adapters.Config) bool {
	return len(provider.Headers) > 0 || provider.BaseURL != plan.WithoutCredentials(provider.BaseURL)
}

// publicVars returns the variables from the command line that the unit declares, and that hold no secret.
func (u *unit) publicVars() (vars []string) {
	for _, name := range u.namesOf(lang.VariableBlock) {
		d := u.names[address{lang.VariableBlock, name}]
		if given := u.inputs.winning[name]; given != nil && given.source == nil && !d.sensitive && !u.secrets.within(d.value) {
			vars = append(vars, name+"="+given.text)
		}
	}
	return vars
}

// sources returns the unit's files, and the tables that it has read.
func (u *unit) sources() []string {
	return append(pathsOf(u.Unit), slices.Sorted(maps.Keys(u.tables))...)
}

// finish gives the plans of a file what they share.
func (u *unit) finish(plans []*plan.Plan, secrets []string) {
	slices.Sort(u.hiddenPaths)
	u.hiddenPaths = slices.Compact(u.hiddenPaths)
	defining := slices.Concat(u.sources(), u.inputs.files, u.ceilingFiles, u.hiddenPaths)
	var includes []plan.Read
	for _, f := range u.Files[:len(u.Files)-1] {
		attr := u.file.Body.Attr("include")
		includes = append(includes, plan.Read{Path: f.Path, Pos: place{u.file, attr.NameRange}.pos()})
	}
	origin := sync.OnceValue(func() *plan.Origin {
		return &plan.Origin{Path: u.file.Path, Vars: u.publicVars(), VarFiles: u.inputs.files, Model: u.Model, Dir: u.dir}
	})
	for _, p := range plans {
		if len(secrets) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(p.Providers)), hasCredentials) ||
			slices.ContainsFunc(slices.Collect(maps.Values(p.Servers)), func(s *plan.Server) bool { return s.URL != plan.WithoutCredentials(s.URL) }) || p.Workspace.Repo != plan.WithoutCredentials(p.Workspace.Repo) {
			p.Origin = origin()
		}
		if p.Path, p.Secrets, p.Defining = u.file.Path, secrets, defining; p.Source != nil {
			p.Source.FileReads, p.Source.Includes, p.Source.Hidden = u.reads, includes, u.hiddenPaths
		}
	}
}
