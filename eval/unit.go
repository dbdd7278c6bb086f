package eval

import (
	"cmp"
	"slices"
	"strings"

	"hrun/eval/plan"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"hrun/adapters"
	"hrun/lang"
	"hrun/policy"
)

// unit evaluates one file with its includes.
type unit struct {
	// diffFiles holds the files that functions have read and that may be hidden
	// diffs, by their text.
	diffFiles map[string][]string
	// hiddenPaths are the hidden files of every task's checks. No task of a file
	// sees those of another.
	hiddenPaths []string
	// reads are the paths that functions have looked at.
	reads   []plan.Read
	wasRead map[plan.Read]bool
	// tables are those that rows has read, by their paths.
	tables map[string]cty.Value
	// skillFolders holds those that have been read.
	skillFolders map[string][]plan.Skill
	// ownCeilings are those of the unit's files.
	ownCeilings []*ceiling
	*compiler
	*lang.Unit
	// file is the one that was named, and the only one that may have tasks.
	file *lang.File
	// declared is in the order written, includes first.
	declared []*decl
	names    map[address]*decl
	// resolving are the declarations whose evaluation has begun and not ended.
	resolving []*decl

	secrets  secrets
	problems lang.Problems
}

// address names a declaration, as var.x does.
type address struct {
	kind *lang.Schema
	name string
}

func (a address) String() string { return a.kind.Root + "." + a.name }

// decl is a declaration and, once evaluated, what it came to.
type decl struct {
	address
	at place
	// A local is an attribute, and all others are blocks.
	block *lang.Block
	attr  *lang.Attr

	done bool
	// value is a variable's or a local's.
	value     cty.Value
	sensitive bool
	// provider is nil if some of it is unknown.
	provider *adapters.Config
	rules    []policy.List
	tools    []string
	// outsider is a provider's program. Like these, it is nil if some of it is unknown.
	outsider *plan.Program
	tool     *plan.Tool
	server   *plan.Server
	// role is a sub-agent's.
	role *settings
	// A task has plans, and a result of this type for those that depend on it.
	plans  []*plan.Plan
	result cty.Type
	// many is set for one that has instances.
	many bool
	// uncertain is set if rules or tools are incomplete.
	uncertain bool
}

// place is a range of a file.
type place struct {
	file *lang.File
	hcl.Range
}

func (p place) String() string  { return lang.Where(p.Range) }
func (p place) pos() policy.Pos { return policy.Pos{File: p.file.Name, Line: p.Start.Line} }

func placeOf(b *lang.Block) place { return place{b.File, b.Range} }

func (u *unit) errorf(at place, summary, format string, args ...any) {
	u.problems = append(u.problems, at.file.Errorf(at.Range, summary, format, args...))
}

func (u *unit) warnf(at place, summary, format string, args ...any) {
	u.errorf(at, summary, format, args...)
	u.problems[len(u.problems)-1].Severity = lang.Warning
}

func (c *compiler) evaluate(loaded *lang.Unit) outcome {
	if len(loaded.Files) == 0 {
		return outcome{partial: true, problems: loaded.Problems}
	}
	u := &unit{compiler: c, Unit: loaded, file: loaded.Files[len(loaded.Files)-1], names: map[address]*decl{}, problems: loaded.Problems}
	u.wasRead, u.tables, u.skillFolders = map[plan.Read]bool{}, map[string]cty.Value{}, map[string][]plan.Skill{}
	o := outcome{path: u.file.Path, reached: pathsOf(loaded), partial: loaded.Partial}
	u.declare()

	// Variables come first, so that every secret is known before a function sees one.
	u.each(lang.VariableBlock, u.variable)
	u.each(lang.VariableBlock, u.validate)
	u.each(lang.LocalsBlock, func(d *decl) { u.local(d, d.at) })
	u.each(lang.CeilingBlock, u.ceiling)
	u.each(lang.ProviderBlock, u.provider)
	u.each(lang.ToolBlock, u.tool)
	u.each(lang.MCPBlock, u.server)
	u.each(lang.PolicyBlock, u.policy)
	u.each(lang.ToolsetBlock, func(d *decl) { u.toolset(d, d.at) })
	u.each(lang.AgentBlock, u.subAgent)
	defaults := u.inherited()
	u.each(lang.TaskBlock, func(d *decl) {
		u.evaluateTask(d, d.at, defaults)
		o.tasks, o.plans = o.tasks+1, append(o.plans, d.plans...)
	})

	u.each(lang.VariableBlock, func(d *decl) { o.variables = append(o.variables, d.name) })
	o.secrets = u.secrets.list()
	if o.ceilings = u.ownCeilings; u.Review && u.file.IsLibrary() {
		o.policies = u.policyPlans(defaults.common)
	}
	u.finish(slices.Concat(o.plans, o.policies), o.secrets)
	if u.Take != nil && !u.problems.HasErrors() {
		for _, p := range o.plans {
			u.Take(p)
		}
		o.plans = nil
	}
	o.problems = u.sortedProblems()
	return o
}

func (u *unit) each(kind *lang.Schema, do func(*decl)) {
	for _, d := range u.declared {
		if d.kind == kind {
			do(d)
		}
	}
}

// declare gives every declaration its name. One that cannot have it is still
// evaluated, for the mistakes inside.
func (u *unit) declare() {
	add := func(d *decl) {
		u.declared = append(u.declared, d)
		_, builtIn := u.Catalog.Toolsets[d.name]
		switch first := u.names[d.address]; {
		case d.name == "":
		case first != nil:
			u.errorf(d.at, "Name declared twice", "The %s %q is declared at %s and again at %s. Rename or remove one.", noun(d.kind), d.name, first.at, d.at)
		case builtIn && d.kind == lang.ToolsetBlock:
			u.errorf(d.at, "Name declared twice", "%s is built in. Give this tool set another name.", d.address)
		default:
			u.names[d.address] = d
		}
	}
	for _, f := range u.Files {
		for _, b := range f.Body.Blocks {
			if b.Schema != lang.LocalsBlock {
				add(&decl{address: address{b.Schema, b.Label}, at: placeOf(b), block: b})
				continue
			}
			for _, attr := range b.Attrs {
				add(&decl{address: address{b.Schema, attr.Name}, at: place{f, attr.NameRange}, attr: attr})
			}
		}
	}
}

// noun is what messages call a kind of declaration.
func noun(kind *lang.Schema) string {
	switch kind {
	case lang.LocalsBlock:
		return "local"
	case lang.ToolsetBlock:
		return "tool set"
	case lang.MCPBlock:
		return "MCP server"
	}
	return kind.Name
}

// namesOf lists the names of a kind, built-in ones included.
func (u *unit) namesOf(kind *lang.Schema) []string {
	var names []string
	for a := range u.names {
		if a.kind == kind {
			names = append(names, a.name)
		}
	}
	if kind == lang.ToolsetBlock {
		for name := range u.Catalog.Toolsets {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// mayHide reports whether a mistake may have hidden a block of this kind.
func (u *unit) mayHide(kind string) bool {
	return u.Partial || slices.ContainsFunc(u.Files, func(f *lang.File) bool { return slices.Contains(f.Foreign, kind) })
}

// maxChain is how many declarations may wait on each other, which bounds the stack.
const maxChain = 200

// once evaluates a declaration that others may need first, unless that has been
// done. It reports false if the use at from closes a cycle.
func (u *unit) once(d *decl, from place, evaluate func()) bool {
	if d.done {
		return true
	}
	if i := slices.Index(u.resolving, d); i >= 0 {
		var chain []string
		for _, link := range u.resolving[i:] {
			chain = append(chain, link.String())
		}
		u.errorf(from, "Reference cycle", "%s needs %s. Break the cycle: nothing can depend on itself.", strings.Join(chain, " needs "), d.address)
		return false
	}
	if len(u.resolving) >= maxChain {
		u.errorf(from, "Chain of references too long", "A value may depend on a chain of %d others that are declared after it.", maxChain)
		return false
	}
	u.resolving = append(u.resolving, d)
	evaluate()
	u.resolving, d.done = u.resolving[:len(u.resolving)-1], true
	return true
}

func (u *unit) local(d *decl, from place) cty.Value {
	if !u.once(d, from, func() { d.value = u.scope().value(d.attr) }) {
		return cty.DynamicVal
	}
	return d.value
}

// sortedProblems puts the problems in reading order, includes first.
func (u *unit) sortedProblems() lang.Problems {
	rank := func(p lang.Problem) int {
		return slices.IndexFunc(u.Files, func(f *lang.File) bool { return f.Name == p.File })
	}
	slices.SortStableFunc(u.problems, func(a, b lang.Problem) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return u.problems
}
