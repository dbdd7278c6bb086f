package interpreter

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// rewrite changes a script where the interpreter would give it another meaning
// than bash does.
func rewrite(script *syntax.File, source string) {
	var background, pipelines []*syntax.Stmt
	inner := map[*syntax.Stmt]bool{}
	syntax.Walk(script, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			if n.Background {
				background = append(background, n)
			}
			if pipe := pipeOf(n); pipe != nil {
				if inner[pipe.X] = true; !inner[n] {
					pipelines = append(pipelines, n)
				}
			}
		case *syntax.Redirect:
			if n.Op == syntax.RdrClob {
				n.Op = syntax.RdrOut
			}
		case *syntax.Assign:
			if n.Value != nil {
				n.Value.Parts = unescaped(n.Value.Parts)
			}
		}
		return true
	})
	for id, stmt := range pipelines {
		// In bash the last stage is a subshell, as the others are.
		last := pipeOf(stmt).Y
		*last = *inSubshell(last)
		if strings.Contains(source, "PIPESTATUS") {
			recordStatuses(stmt, id)
		}
	}
	for _, stmt := range background {
		numberJob(stmt)
	}
}

func pipeOf(stmt *syntax.Stmt) *syntax.BinaryCmd {
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
		return pipe
	}
	return nil
}

func inSubshell(stmt *syntax.Stmt) *syntax.Stmt {
	moved := *stmt
	return &syntax.Stmt{Cmd: &syntax.Subshell{Stmts: []*syntax.Stmt{&moved}}}
}

// framed returns a statement of our own text, with another in the place of its ":".
func framed(text string, stmt *syntax.Stmt) *syntax.Stmt {
	frame, _ := Parse(text) // It is well formed.
	var slot *syntax.Stmt
	syntax.Walk(frame, func(node syntax.Node) bool {
		if s, ok := node.(*syntax.Stmt); ok {
			if call, ok := s.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 1 && call.Args[0].Lit() == ":" {
				slot = s
			}
		}
		return true
	})
	*slot = *stmt
	return frame.Stmts[0]
}

// recordStatuses has each stage of a pipeline report its status, and the
// pipeline then set PIPESTATUS.
func recordStatuses(pipeline *syntax.Stmt, id int) {
	var stages []*syntax.Stmt
	for stmt := pipeline; ; stmt = pipeOf(stmt).X {
		if pipeOf(stmt) == nil {
			stages = append(stages, stmt)
			break
		}
		stages = append(stages, pipeOf(stmt).Y)
	}
	for i, stage := range stages {
		report := fmt.Sprint(ownPrefix+stageEnded, " ", id, " ", len(stages)-1-i)
		*stage = *framed(fmt.Sprintf(": && %s 0 || %[1]s $?", report), inSubshell(stage))
	}
	pipeline.Cmd = framed(fmt.Sprintf("{ :; %s %d %d $?; }", ownPrefix+pipelineEnded, id, len(stages)), &syntax.Stmt{Cmd: pipeline.Cmd}).Cmd
}

// numberJob gives a background job its number as it starts, and reports its $!.
func numberJob(stmt *syntax.Stmt) {
	*stmt = *framed(fmt.Sprintf(`{ %[1]s=$%[1]s.$((++%[1]ss)); :; %[2]s "$!" "$%[1]s"; %[1]s=${%[1]s%%.*}; }`, jobVariable, ownPrefix+jobStarted), stmt)
}

// unescaped turns each backslash and its character into that character, quoted.
func unescaped(parts []syntax.WordPart) (out []syntax.WordPart) {
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok || !strings.Contains(lit.Value, `\`) {
			out = append(out, part)
			continue
		}
		for rest := lit.Value; rest != ""; {
			before, after, _ := strings.Cut(rest, `\`)
			escaped := after[:min(1, len(after))]
			out, rest = append(out, &syntax.Lit{Value: before}, &syntax.SglQuoted{Value: escaped}), after[len(escaped):]
		}
	}
	return out
}
