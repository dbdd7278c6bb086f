package shell

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hrun/tools/shell/interpreter"

	"hrun/internal/paths"

	"mvdan.cc/sh/v3/syntax"

	"hrun/trace"
)

// A check whose program is missing must never pass, and its own status does not
// tell: test -z "$(lint)" holds where lint is missing. Whether that is the
// agent's fault depends on what the agent did.

// scriptName is what bash calls a script in its messages.
const scriptName = "hrun-script"

// prelude has bash name each program that it cannot find on descriptor 3, which
// it moves out of the script's way. It adds no line, so line numbers hold.
const prelude = `exec 199>&3 3>&-; command_not_found_handle() { echo "$1" >&199; echo "$0: $1: command not found" >&2; return 127; }; `

// blame decides what it means that a check's program did not start, or that its
// script lacked one.
func (r *Runner) blame(ran *trace.Ran, d *declared) {
	p, notFound, output := d.program, d.notFound.String(), d.out.all.String()
	if r.isSetup(p) || ran.Stopped != "" {
		return
	}
	changed := r.ws.Changed()
	// byWork reports whether a path of the workspace is as it is because of the run.
	byWork := func(name string) bool {
		name = path.Join(p.Dir, name)
		return filepath.IsLocal(name) && slices.ContainsFunc(changed, func(c string) bool { return c == name || strings.HasPrefix(c, name+"/") })
	}
	problem, agents := ran.Unrunnable, false
	switch program, _, _ := strings.Cut(notFound, "\n"); {
	case problem != "":
		// Either the program or the folder in which it was to start is not there.
		gone := p.Dir != "" && !paths.Exists(r.ws.HostPath(p.Dir)) && byWork(".")
		agents = gone || len(p.Command) > 0 && strings.Contains(p.Command[0], "/") && byWork(p.Command[0])
	case program != "":
		// A file that the script reads in may have been meant to define it.
		problem, agents = fmt.Sprintf("the program %q is not on PATH", program), slices.ContainsFunc(wordsOf(p.Script, true), byWork)
	default:
		for _, name := range wordsOf(p.Script, false) {
			for _, why := range []string{"No such file or directory", "Permission denied"} {
				if strings.Contains(name, "/") && strings.Contains(output, ": "+name+": "+why+"\n") {
					// One that the script names twice, it was to build first.
					built := strings.Count(p.Script, strings.TrimPrefix(name, "./")) > 1
					problem, agents = name+": "+why, byWork(name) || built
				}
			}
		}
		if problem == "" && ran.Code == 127 && len(changed) == 0 {
			problem = "exit status 127, which means that a program is missing"
		}
	}
	if ran.Unrunnable = problem; agents {
		ran.Unrunnable, ran.Stopped = "", problem
	}
}

// wordsOf returns the programs that a script's text names, or else the files
// that it reads in.
func wordsOf(script string, sourced bool) (words []string) {
	file, err := interpreter.Parse(script)
	if err != nil {
		return nil
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			word, known := literal(call.Args[0])
			if sourced {
				known = (word == "." || word == "source") && len(call.Args) > 1
				if known {
					word, known = literal(call.Args[1])
				}
			}
			if known {
				words = append(words, word)
			}
		}
		return true
	})
	return words
}
