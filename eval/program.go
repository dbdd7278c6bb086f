package eval

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"mvdan.cc/sh/v3/syntax"

	"hrun/eval/plan"
	"hrun/lang"
	"hrun/policy"
)

// reader reads a block's fields, and notes whether any of them is unknown.
type reader struct {
	instance
	uncertain bool
}

func (r *reader) read(name string) field {
	f := r.scope.read(r.Block, name)
	r.uncertain = r.uncertain || f.uncertain()
	return f
}

// setup is a setup block.
type setup struct {
	name      string
	program   *plan.Program
	uncertain bool
}

func (u *unit) setup(b instance) *setup {
	r := &reader{instance: b, uncertain: b.name == ""}
	program := u.requireProgram(r)
	return &setup{name: b.name, program: program, uncertain: r.uncertain}
}

func (u *unit) requireProgram(r *reader) *plan.Program {
	program := u.program(r)
	if program == nil && !r.Damaged {
		u.errorf(placeOf(r.Block), "Nothing to run", "This %s block needs command = [...] or script = ...", r.Schema.Name)
	}
	r.uncertain = r.uncertain || program == nil
	return program
}

// program reads the program of a block, or returns nil if it has none.
func (u *unit) program(r *reader) *plan.Program {
	command, script := r.read("command"), u.script(r)
	dir, timeout, env := r.read("dir"), r.read("timeout"), r.read("env")
	p := &plan.Program{Command: command.texts(), Script: script.text(), Timeout: timeout.duration(), Env: env.textMap(), LateEnv: env.late, LateCommand: command.late}
	grants, certain := r.scope.children(r.Block)
	grants = slices.DeleteFunc(grants, func(b instance) bool { return b.Schema.Name != "allow" })
	for _, b := range grants {
		lists, known := u.rules(b)
		p.Allow, certain = append(p.Allow, lists...), certain && known
	}
	for _, c := range u.binding() {
		p.Allow = policy.Publicly(p.Allow, c.ProgramAllow)
	}
	r.uncertain = r.uncertain || !certain

	switch {
	case command.unset() && script.unset():
		if !r.Damaged && (!dir.unset() || !timeout.unset() || !env.unset() || len(grants) > 0) && r.Schema.Field("expr") != nil && (r.Attr("expr") != nil || len(r.Blocks) > len(grants)) {
			u.errorf(placeOf(r.Block), "No program", "dir, timeout, env and allow are for a command or a script, and this block has neither.")
		}
		return nil
	case !command.unset() && !script.unset():
		u.errorf(script.at(), "Two programs", "A block has a command or a script, not both.")
	case command.known() && !command.uncertain():
		u.checkCommand(command)
	}
	if dir.known() {
		if p.Dir = path.Clean(dir.text()); !filepath.IsLocal(p.Dir) {
			u.invalid(dir, "%q is outside the workspace. Give a path relative to it.", dir.text())
		}
	}
	for _, variable := range env.members() {
		if variable.key == "" || strings.ContainsAny(variable.key, "=\x00") || strings.ContainsRune(variable.text(), 0) {
			u.errorf(variable.keyAt, "Invalid env", `A variable has a name without "=", and holds no zero byte.`)
		}
	}
	return p
}

func (u *unit) checkCommand(f field) {
	switch args := f.texts(); {
	case len(args) == 0 || args[0] == "":
		u.invalid(f, `It needs a program, as in ["go", "test", "./..."].`)
	case slices.ContainsFunc(args, func(arg string) bool { return strings.ContainsRune(arg, 0) }):
		u.invalid(f, "An argument cannot hold a zero byte.")
	case f.late["0"] == nil && strings.Contains(args[0], " ") && !strings.Contains(strings.Fields(args[0] + ".")[0], "/"):
		u.invalid(f, `No shell splits a command, so each argument is a string of its own, as in ["go", "test", "./..."]. For shell text, use script.`)
	}
}

// maxScriptBytes is below the longest argument that Linux takes.
const maxScriptBytes = 120 << 10

// script reads shell text, in which no value may stand: the shell would read it as code.
func (u *unit) script(r *reader) field {
	attr := r.Attr("script")
	if attr == nil || attr.Reported() {
		return r.read("script")
	}
	call, isCall := attr.Expr.(*hclsyntax.FunctionCallExpr)
	if _, offender := attr.Literal(); offender != nil && (!isCall || call.Name != "file") {
		u.errorf(place{r.File, offender.Range()}, "Script is not literal", "%s", lang.ScriptAdvice)
		r.uncertain = true
		return field{name: "script", value: cty.DynamicVal, file: attr.File, expr: attr.Expr}
	}
	f := r.read("script")
	if !f.known() {
		return f
	}
	_, err := syntax.NewParser().Parse(strings.NewReader(f.text()), "")
	switch mistake := (syntax.ParseError{}); {
	case strings.TrimSpace(f.text()) == "":
		u.invalid(f, "It is empty.")
	case len(f.text()) > maxScriptBytes || strings.ContainsRune(f.text(), 0):
		u.invalid(f, "A script is text of at most %d KiB. Keep a longer one in the workspace, and run it with command.", maxScriptBytes>>10)
	case errors.As(err, &mistake):
		u.invalid(f, "bash cannot read line %d of it: %s.", mistake.Pos.Line(), mistake.Text)
	}
	return f
}
