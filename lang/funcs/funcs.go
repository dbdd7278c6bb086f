// Package funcs is the functions that task files can call.
//
// [Table] lists them, for the evaluator and the reference alike. A function is
// built only when an expression names it, so the table costs nothing at start-up.
// None reads the environment, a clock or a source of randomness.
package funcs

import (
	"fmt"
	"slices"
	"strings"

	"hrun/lang"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"hrun/lang/suggest"
)

// Group is the functions on one subject.
type Group struct {
	Title string
	Doc   string
	Funcs []Func
}

// Func is one function.
type Func struct {
	Name string
	// Params are its parameters, as the reference shows them.
	Params string
	Doc    string

	// A function either exists already, or is built for a scope.
	shared *function.Function
	build  func(Scope) function.Function
	// transparent functions return only what the expressions that they
	// evaluate do, so [Scope.Wrap] has nothing to see in them.
	transparent bool
	// onDisk is set for one that looks at files.
	onDisk bool
}

// ReadsFiles reports whether the function of a name looks at the disk.
func ReadsFiles(name string) bool {
	f := lookup(name)
	return f != nil && f.onDisk
}

// Scope is where an expression stands.
type Scope struct {
	// Dir is what paths are relative to, and Home what "~" stands for.
	Dir, Home string
	Disk      lang.Disk
	// Wrap, if set, is applied to each function that computes from its arguments.
	Wrap func(function.Function) function.Function

	// Read, if set, is told of each file that a function reads, and with no text of
	// each other path that one looks at.
	Read func(resolved string, text []byte)

	// Tables, if set, keeps those that have been read, by their resolved paths.
	Tables map[string]cty.Value

	// templates counts the calls of templatefile that lead here.
	templates int
}

// For returns the functions that an expression calls, and an error for each
// that does not exist, even in a branch that is never taken.
func (s Scope) For(expr hclsyntax.Expression) (map[string]function.Function, hcl.Diagnostics) {
	var found map[string]function.Function
	diags := hclsyntax.VisitAll(expr, func(n hclsyntax.Node) hcl.Diagnostics {
		call, ok := n.(*hclsyntax.FunctionCallExpr)
		if !ok {
			return nil
		}
		f := lookup(call.Name)
		if f == nil {
			return hcl.Diagnostics{unknown(call)}
		}
		if found == nil {
			found = map[string]function.Function{}
		}
		found[call.Name] = s.make(f)
		return nil
	})
	return found, diags
}

func (s Scope) make(f *Func) function.Function {
	var made function.Function
	if f.shared != nil {
		made = *f.shared
	} else {
		made = f.build(s)
	}
	if s.Wrap == nil || f.transparent {
		return made
	}
	return s.Wrap(made)
}

func lookup(name string) *Func {
	for _, group := range Table {
		for i := range group.Funcs {
			if group.Funcs[i].Name == name {
				return &group.Funcs[i]
			}
		}
	}
	return nil
}

func unknown(call *hclsyntax.FunctionCallExpr) *hcl.Diagnostic {
	const reason = " The same files and variables always give the same plan, so no function reads "
	var advice string
	switch name := call.Name; {
	case slices.Contains([]string{"env", "getenv", "get_env", "environ"}, name):
		advice = reason + "the environment. Declare a variable, and set it with --var or HRUN_VAR_NAME."
	case slices.Contains([]string{"timestamp", "plantimestamp", "now", "time", "date"}, name):
		advice = reason + "the clock. Pass the time in as a variable."
	case name == "uuid" || name == "bcrypt" || name == "shuffle" || strings.HasPrefix(name, "rand"):
		advice = reason + "a source of randomness. Pass a value in as a variable."
	default:
		var names []string
		for _, group := range Table {
			for _, f := range group.Funcs {
				names = append(names, f.Name)
			}
		}
		if name == "len" {
			name = "length"
		}
		advice = suggest.Advice(name, names)
	}
	return &hcl.Diagnostic{Severity: hcl.DiagError, Subject: &call.NameRange, Summary: "Unknown function",
		Detail: fmt.Sprintf("There is no function named %q.%s", call.Name, advice)}
}

// onStrings builds a function whose parameters, of these names, are all strings.
func onStrings(result cty.Type, impl func(args []string) (cty.Value, error), names ...string) function.Function {
	params := make([]function.Parameter, len(names))
	for i, name := range names {
		params[i] = function.Parameter{Name: name, Type: cty.String}
	}
	return function.New(&function.Spec{
		Params: params,
		Type:   function.StaticReturnType(result),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			texts := make([]string, len(args))
			for i, arg := range args {
				texts[i] = arg.AsString()
			}
			return impl(texts)
		},
	})
}

// onValues builds a function that is unknown until all of its arguments are known.
func onValues(spec function.Spec, result cty.Type, impl func(args []cty.Value) (cty.Value, error)) function.Function {
	spec.Type = function.StaticReturnType(result)
	spec.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if slices.ContainsFunc(args, func(v cty.Value) bool { return !v.IsWhollyKnown() }) {
			return cty.UnknownVal(result), nil
		}
		return impl(args)
	}
	return function.New(&spec)
}

func takes(name string, t cty.Type) function.Spec {
	return function.Spec{Params: []function.Parameter{{Name: name, Type: t}}}
}
