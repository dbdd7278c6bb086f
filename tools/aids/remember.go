package aids

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"hrun/eval/plan"
	"hrun/tools"
)

// All notes go with each later prompt.
const maxNotes, maxNoteBytes = 50, 1000

// Notebook holds the notes that a task's runs share.
type Notebook interface {
	// Revise erases a note unless forget is 0, and adds one unless that is empty or there would be more than most. It returns the new one's number.
	Revise(forget int, note string, most int) (int, error)
}

type rememberArgs struct {
	Note   string `json:"note,omitempty"`
	Forget int    `json:"forget,omitempty" doc:"The number of a note that no longer holds"`
}

// Remember returns the tool that writes in a notebook.
func Remember(book Notebook) tools.Tool {
	return tools.NewCommand(tools.Tool{Name: plan.RememberTool, Description: "Keep a short note for later runs of this task."},
		func(_ context.Context, access *tools.Access, args rememberArgs) (tools.Result, error) {
			note := strings.TrimSpace(args.Note)
			if note == "" && args.Forget == 0 || len(note) > maxNoteBytes {
				return tools.Result{}, errors.New("give a note of at most " + fmt.Sprint(maxNoteBytes) + " bytes, or one to forget")
			} else if err := access.Intend(); err != nil {
				return tools.Result{}, &tools.Fault{Err: err}
			}
			number, err := book.Revise(args.Forget, note, maxNotes)
			if err != nil {
				return tools.Result{}, err
			} else if note == "" {
				return tools.Result{Text: "Forgotten."}, nil
			}
			return tools.Result{Text: fmt.Sprintf("Kept as note %d.", number)}, nil
		})
}
