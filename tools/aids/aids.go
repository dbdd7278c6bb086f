// Package aids holds the tools that help an agent along, and touch no file of the workspace.
package aids

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"hrun/eval"
	"hrun/eval/plan"
	"hrun/tools"
	"hrun/tools/files"
)

type todoArgs struct {
	Done []string `json:"done,omitempty"`
	Left []string `json:"left" doc:"In order"`
}

// Todo returns the tool that keeps a list of steps. The list is the latest call's arguments, so the trace has it and resuming needs nothing.
func Todo() tools.Tool {
	return tools.New(tools.Tool{Name: plan.TodoTool, ReadOnly: true, Description: "Keep track of a long task: give the whole list of its steps, each time one is done."},
		func(_ context.Context, _ tools.Files, args todoArgs) (tools.Result, error) {
			text := fmt.Sprintf("%d of %d done.", len(args.Done), len(args.Done)+len(args.Left))
			if len(args.Left) > 0 {
				text += fmt.Sprintf(" Next: %.500s", args.Left[0])
			}
			return tools.Result{Text: text}, nil
		})
}

type questionArgs struct {
	Question string `json:"question"`
}

// Question returns the tool that asks a person.
func Question(ask func(ctx context.Context, question string) (string, error)) tools.Tool {
	return tools.New(tools.Tool{Name: plan.QuestionTool, Description: "Ask a person what you cannot find out or decide yourself. The work stops until they answer."},
		func(ctx context.Context, _ tools.Files, args questionArgs) (tools.Result, error) {
			if strings.TrimSpace(args.Question) == "" {
				return tools.Result{}, errors.New("the question is empty")
			}
			answer, err := ask(ctx, args.Question)
			if err != nil {
				return tools.Result{}, err
			}
			return tools.Result{Text: answer}, nil
		})
}

type skillArgs struct {
	Name   string `json:"name"`
	File   string `json:"file,omitempty" doc:"Another of its files"`
	Offset int    `json:"offset,omitempty" doc:"First line, from 1"`
}

// Skill returns the tool that loads one of some.
func Skill(skills []plan.Skill) tools.Tool {
	return tools.New(tools.Tool{Name: plan.SkillTool, ReadOnly: true, Description: "Load a skill's instructions."},
		func(ctx context.Context, _ tools.Files, args skillArgs) (tools.Result, error) {
			i := slices.IndexFunc(skills, func(s plan.Skill) bool { return s.Name == args.Name })
			if i < 0 {
				return tools.Result{}, fmt.Errorf("there is no skill %.100q", args.Name)
			}
			return load(ctx, skills[i], path.Clean(cmp.Or(args.File, plan.SkillFile)), args.Offset)
		})
}

func load(ctx context.Context, skill plan.Skill, name string, offset int) (tools.Result, error) {
	var wanted *plan.Attachment
	var others []string
	for i, file := range skill.Files {
		if file.Name == name {
			wanted = &skill.Files[i]
		} else {
			others = append(others, file.Name)
		}
	}
	list := fmt.Sprintf("%.4000s", strings.Join(others, ", "))
	if wanted == nil {
		return tools.Result{}, fmt.Errorf("the skill has no file %.100q. It has: %s", name, list)
	}
	content, err := eval.Content(*wanted)
	if err != nil {
		return tools.Result{}, &tools.Fault{Err: fmt.Errorf("%s: %w", wanted.Path, err)}
	}
	result, err := files.Show(ctx, name, bytes.NewReader(content), int64(len(content)), offset, 0)
	if err == nil && name == plan.SkillFile && list != "" {
		result.Text += "\n[Its other files, which this tool gives: " + list + "]"
	}
	return result, err
}
