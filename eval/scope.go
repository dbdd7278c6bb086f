package eval

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"hrun/lang"
	"hrun/lang/funcs"
	"hrun/lang/suggest"
)

// scope is what an expression can see.
type scope struct {
	*unit
	// iterators are each, matrix and those of the dynamic blocks around the expression.
	iterators map[string]cty.Value
	// constant expressions may refer to nothing.
	constant bool
	// dry is set in the content of a dynamic block that has no known element.
	// Its names are checked, and its values are unknown.
	dry bool
	// shaping is set to read only what says which instances a task has, and otherwise that is passed over.
	shaping bool
	// varies, if set, learns whether an expression uses each or matrix.
	varies *bool
	// waiting, if set, gets what is left to check once the task is known.
	waiting *[]deferred
	// late, if set, takes the place of the usual run-time values.
	late []string
}

func (u *unit) scope() scope { return scope{unit: u} }

// functions returns those of an expression at a place.
func (u *unit) functions(at place) funcs.Scope {
	s := funcs.Scope{Dir: filepath.Dir(at.file.Path), Home: u.Home, Disk: u.Disk, Tables: u.tables, Read: func(path string, text []byte) { u.noteRead(at, path, text) }}
	if u.secrets.traced {
		s.Wrap = u.secrets.trace
	}
	return s
}

// value evaluates an attribute. The result is unknown if it has a mistake.
func (s scope) value(attr *lang.Attr) cty.Value {
	if value := plainString(attr.Expr); value != cty.NilVal && !s.dry {
		return value
	}
	ctx, sound := s.context(attr)
	if s.dry || !sound {
		return cty.DynamicVal
	}
	value, diags := attr.Expr.Value(ctx)
	if !diags.HasErrors() {
		return value
	}
	for _, d := range diags {
		reword(d)
	}
	s.problems = append(s.problems, attr.File.FromHCL(firstAtEachPlace(diags))...)
	return cty.DynamicVal
}

// context holds just the names that an attribute uses, each evaluated on first
// use. That is what lets declarations stand in any order. It is sound unless a
// function is unknown.
func (s scope) context(attr *lang.Attr) (ctx *hcl.EvalContext, sound bool) {
	if _, isLiteral := attr.Expr.(*hclsyntax.LiteralValueExpr); isLiteral {
		return nil, true
	}
	functions, diags := s.functions(place{attr.File, attr.NameRange}).For(attr.Expr)
	s.problems = append(s.problems, attr.File.FromHCL(diags)...)
	ctx = &hcl.EvalContext{Functions: functions}
	traversals := attr.Expr.Variables()
	if len(traversals) == 0 {
		return ctx, diags == nil
	}
	ctx.Variables = map[string]cty.Value{}
	members := map[string]map[string]cty.Value{}
	for _, t := range traversals {
		root := t.RootName()
		at := place{attr.File, t[:min(2, len(t))].SourceRange()}
		kind := kindOf(root)
		if iterator, ok := s.iterator(root); ok {
			ctx.Variables[root] = iterator
			continue
		}
		if kind == nil || s.constant || kind == lang.TaskBlock && len(t) > 2 {
			s.unknownRoot(attr, t, at)
			ctx.Variables[root] = cty.DynamicVal
			continue
		}
		if members[root] == nil {
			members[root] = map[string]cty.Value{}
		}
		names := []string{memberName(t)}
		if names[0] == "" {
			names = s.namesOf(kind)
		}
		for _, name := range names {
			members[root][name] = s.lookup(address{kind, name}, at)
		}
	}
	for root, values := range members {
		ctx.Variables[root] = cty.ObjectVal(values)
	}
	return ctx, diags == nil
}

func (s scope) iterator(root string) (cty.Value, bool) {
	value, ok := s.iterators[root]
	if ok && s.varies != nil && (root == eachRoot || root == matrixRoot) {
		*s.varies = true
	}
	return value, ok
}

// kindOf returns the kind of declaration that references start with root.
func kindOf(root string) *lang.Schema {
	for _, kind := range lang.Top.Blocks {
		if kind.Root == root {
			return kind
		}
	}
	return nil
}

// memberName is the x of var.x or var["x"], or "" if it is computed.
func memberName(t hcl.Traversal) string {
	if len(t) > 1 {
		switch step := t[1].(type) {
		case hcl.TraverseAttr:
			return step.Name
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				return step.Key.AsString()
			}
		}
	}
	return ""
}

// lookup returns the value of a reference that stands at from.
func (u *unit) lookup(a address, from place) cty.Value {
	d := u.names[a]
	_, builtIn := u.Catalog.Toolsets[a.name]
	switch {
	case d == nil && (!builtIn || a.kind != lang.ToolsetBlock):
		u.unknownName(a, from)
		return cty.DynamicVal
	case a.kind == lang.VariableBlock:
		return d.value
	case a.kind == lang.LocalsBlock:
		return u.local(d, from)
	}
	return refValue(a)
}

func (u *unit) unknownName(a address, at place) {
	if u.mayHide(a.kind.Name) {
		return
	}
	names := u.namesOf(a.kind)
	advice := suggest.Advice(a.name, names)
	if other := u.declaredAs(a.name); other != nil && suggest.Nearest(a.name, names) == "" {
		advice = " Did you mean " + other.String() + "?"
	} else if len(names) == 0 {
		advice = " Declare it in a " + a.kind.Name + " block, or include the library that does."
	}
	u.errorf(at, "Unknown "+noun(a.kind), "No %s is named %q.%s", noun(a.kind), a.name, advice)
}

// declaredAs returns something that can be referred to and has this name.
func (u *unit) declaredAs(name string) *address {
	for _, kind := range lang.Top.Blocks {
		if kind.Root != "" && kind != lang.TaskBlock && slices.Contains(u.namesOf(kind), name) {
			return &address{kind, name}
		}
	}
	return nil
}

func (s scope) unknownRoot(attr *lang.Attr, t hcl.Traversal, at place) {
	root := t.RootName()
	if s.constant {
		s.errorf(at, "Reference not allowed here", "A variable's own fields cannot refer to anything. Put text in quotes, and compute values in locals.")
		return
	}
	if slices.Contains(lateRoots, root) {
		s.lateHere(root, at)
		return
	}
	if slices.ContainsFunc(s.Files, func(f *lang.File) bool { return slices.Contains(f.Foreign, root) }) {
		return
	}
	if attr.Field.Concealed && len(t) == 1 {
		s.errorf(at, "Unknown name", "This word names nothing. Text needs quotes, and a key is never written in a file: api_key_env names the variable that holds it.")
		return
	}
	roots := slices.Sorted(maps.Keys(s.iterators))
	for _, kind := range lang.Top.Blocks {
		if kind.Root != "" {
			roots = append(roots, kind.Root)
		}
	}
	advice := suggest.Advice(root, roots)
	switch meant := s.declaredAs(root); {
	case meant != nil:
		advice = " Did you mean " + meant.String() + "?"
	case root == eachRoot:
		advice = " Only the settings of a task that has for_each see it, and for_each, matrix and trials do not."
	case root == matrixRoot:
		advice = " Only the settings of a task that has a matrix block see it, and for_each, matrix and trials do not."
	case root == argRoot:
		advice = " Only the command and env of a tool block see it."
	case root == "env":
		advice = " A plan does not depend on the environment. Declare a variable, and set it with --var or HRUN_VAR_NAME."
	case root == "path":
		advice = " Paths are relative to the file that they are written in, so they need no prefix."
	case len(t) == 1 && suggest.Nearest(root, roots) == "":
		advice = ` Text needs quotes, and inside them a literal "${" is written "$${".`
	}
	s.errorf(place{at.file, t[0].SourceRange()}, "Unknown name", "There is nothing named %q here.%s", root, advice)
}

// reword improves one of the HCL library's messages where it can.
func reword(d *hcl.Diagnostic) {
	if d.Summary == "Duplicate object key" {
		said, _, _ := strings.Cut(d.Detail, " If duplicates are expected")
		d.Detail = said + " Remove one, or make the key of more than one field."
	}
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d); ok {
		if _, panicked := errors.AsType[function.PanicError](call.FunctionCallError()); panicked {
			d.Detail = "The function " + call.CalledFunctionName() + " has no result for these arguments."
		}
	}
	traversal, ok := d.Expression.(*hclsyntax.ScopeTraversalExpr)
	if !ok || d.Summary != "Unsupported attribute" || d.Subject == nil {
		return
	}
	for i, step := range traversal.Traversal {
		attr, ok := step.(hcl.TraverseAttr)
		if !ok || attr.SrcRange != *d.Subject {
			continue
		}
		owner, _ := traversal.Traversal[:i].TraverseAbs(d.EvalContext) // These steps have just succeeded.
		if t := owner.Type(); t.IsObjectType() {
			d.Detail += suggest.Advice(attr.Name, slices.Sorted(maps.Keys(t.AttributeTypes())))
		} else if t.IsCapsuleType() {
			d.Detail = "A reference to a " + t.FriendlyName() + " has no fields. To share a value, put it in a local."
		}
	}
}

// firstAtEachPlace drops what a for expression repeats for each element.
func firstAtEachPlace(diags hcl.Diagnostics) hcl.Diagnostics {
	seen := map[hcl.Range]bool{}
	return slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool {
		if d.Subject == nil {
			return false
		}
		repeated := seen[*d.Subject]
		seen[*d.Subject] = true
		return repeated
	})
}
