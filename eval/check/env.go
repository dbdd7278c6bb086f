package check

import (
	"errors"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/types"
	"github.com/zclconf/go-cty/cty"
)

var errUnavailable = errors.New("this run does not provide it")

// fact is a name that every expression sees.
type fact struct {
	name  string
	typ   func(Scope) types.Type
	value func(*Facts) (any, error)
}

var facts = []fact{
	{"answer", func(Scope) types.Type { return types.String }, func(f *Facts) (any, error) { return f.Answer, nil }},
	{"output", func(s Scope) types.Type { return typeOf(s.Output) }, (*Facts).output},
	{"changed", func(Scope) types.Type { return types.Array(types.String) }, func(f *Facts) (any, error) { return stringList(f.Changed), nil }},
	{"diff", func(Scope) types.Type { return types.String }, (*Facts).diff},
	{"steps", func(Scope) types.Type { return types.Int }, func(f *Facts) (any, error) { return f.Steps, nil }},
	{"usage", func(Scope) types.Type {
		return types.Map{"input_tokens": types.Int, "cached_input_tokens": types.Int, "output_tokens": types.Int}
	}, (*Facts).usage},
	{"calls", func(Scope) types.Type {
		return types.Array(types.Map{"tool": types.String, "args": types.Map{types.Extra: types.Any}, "status": types.String})
	}, func(f *Facts) (any, error) { return callList(f.Calls), nil }},
	{"turn", func(Scope) types.Type {
		return types.Map{"text": types.String, "calls": types.Array(types.Map{"tool": types.String, "args": types.Map{types.Extra: types.Any}})}
	}, func(f *Facts) (any, error) { return object{"text": f.Turn.Text, "calls": callList(f.Turn.Calls)}, nil }},
	{"arg", func(s Scope) types.Type { return typeOf(s.Arg) }, func(f *Facts) (any, error) { return fromJSON(f.Arg) }},
	{"stage", func(s Scope) types.Type { return typeOf(s.Stages) }, func(f *Facts) (any, error) { return fromJSON(f.Stages()) }},
	{"task", func(s Scope) types.Type { return typeOf(s.Tasks) }, func(f *Facts) (any, error) { return fromJSON(f.Tasks) }},
	{"git", func(Scope) types.Type {
		return types.Map{"clean": types.Bool, "commits": types.Array(types.Map{
			"sha": types.String, "author": types.String, "email": types.String,
			"subject": types.String, "message": types.String, "files": types.Array(types.String),
		})}
	}, (*Facts).git},
	{"result", func(Scope) types.Type {
		return types.Map{"code": types.Int, "stdout": types.String, "stderr": types.String}
	}, func(f *Facts) (any, error) {
		return object{"code": f.Result.Code, "stdout": f.Result.Stdout, "stderr": f.Result.Stderr}, nil
	}},
}

// fileFunctions are the names that [workspace] implements.
var fileFunctions = []string{"file", "exists", "glob"}

// Reserved reports whether every expression already gives the name a meaning.
func Reserved(name string) bool {
	return slices.Contains(fileFunctions, name) || slices.ContainsFunc(facts, func(f fact) bool { return f.name == name })
}

// newConfig returns the language that expressions are written in, with file
// functions that act on w.
func newConfig(w *workspace) *conf.Config {
	config := conf.CreateNew()
	for _, name := range []string{"now", "$env"} {
		config.Disabled[name] = true
		delete(config.Builtins, name)
	}
	expr.Function("file", w.call("file", w.file), new(func(string) string))(config)
	expr.Function("exists", w.call("exists", w.exists), new(func(string) bool))(config)
	expr.Function("glob", w.call("glob", w.glob), new(func(string) []string))(config)
	return config
}

// typeOf gives the checker its view of an HCL type. A number counts as an int,
// which every operator takes; a run goes by the values themselves.
func typeOf(t cty.Type) types.Type {
	switch {
	case t == cty.NilType:
	case t == cty.String:
		return types.String
	case t == cty.Bool:
		return types.Bool
	case t == cty.Number:
		return types.Int
	case t.IsListType() || t.IsSetType():
		return types.Array(typeOf(t.ElementType()))
	case t.IsMapType():
		return types.Map{types.Extra: typeOf(t.ElementType())}
	case t.IsTupleType():
		elements := t.TupleElementTypes()
		if len(elements) == 0 || slices.ContainsFunc(elements, func(e cty.Type) bool { return !e.Equals(elements[0]) }) {
			return types.Array(types.Any)
		}
		return types.Array(typeOf(elements[0]))
	case t.IsObjectType():
		fields := types.Map{}
		for name, field := range t.AttributeTypes() {
			fields[name] = typeOf(field)
		}
		return fields
	}
	return types.Any
}

// visitor adapts a function to [ast.Walk], which visits children first.
type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

func walk(root *ast.Node, visit func(*ast.Node)) { ast.Walk(root, visitor(visit)) }
