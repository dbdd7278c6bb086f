// Package command tells from a declared program's text which code it runs. It knows the common interpreters, and no more.
package command

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"hrun/eval/plan"
)

// interpreters run the file that their first argument names.
var interpreters = []string{"sh", "bash", "dash", "zsh", "python", "node", "deno", "bun", "perl", "ruby", "php", "lua"}

// Family is a program's name without its folder and version.
func Family(program string) string { return strings.TrimRight(path.Base(program), "0123456789.") }

// IsShell reports whether a program is one.
func IsShell(program string) bool { return strings.HasSuffix(Family(program), "sh") }

// Script returns the file of the workspace that a command runs as its code, or "".
func Script(args []string) string {
	file := args[0]
	if slices.Contains(interpreters, Family(file)) {
		i := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		if i < 0 || slices.ContainsFunc(args[1:1+i], func(flag string) bool { return flag == "-c" || flag == "-m" || flag == "-e" && !IsShell(file) }) {
			return ""
		}
		file = args[1+i]
	} else if !strings.Contains(file, "/") {
		return ""
	}
	if !filepath.IsLocal(file) {
		return ""
	}
	return file
}

// All returns those of a program, as far as its text shows them.
func All(p *plan.Program) (all [][]string) {
	text := p.Script
	if args := p.Command; len(args) > 2 && IsShell(args[0]) && strings.HasSuffix(args[1], "c") && args[1][0] == '-' {
		text = args[2]
	} else if text == "" {
		return [][]string{args}
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(script) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() != "" {
			args := make([]string, len(call.Args))
			for i, word := range call.Args {
				args[i] = word.Lit()
			}
			all = append(all, args)
		}
	}
	return all
}

// Code returns the index of the argument that a command runs as its code, as in sh -c CODE, or else -1.
func Code(args []string) int {
	for i := 1; i < len(args)-1 && slices.Contains(interpreters, Family(args[0])); i++ {
		flag := args[i]
		if IsShell(args[0]) && strings.HasPrefix(flag, "-") && strings.HasSuffix(flag, "c") || !IsShell(args[0]) && slices.Contains([]string{"-c", "-e", "-r", "eval"}, flag) {
			return i + 1
		} else if !strings.HasPrefix(flag, "-") {
			break
		}
	}
	return -1
}
