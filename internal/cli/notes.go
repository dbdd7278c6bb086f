package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hrun"
	"hrun/internal/plural"
	"hrun/trace/sqlite"
)

func (a *app) notesCommand() *cobra.Command {
	var tasks []string
	var erase, all, asJSON bool
	cmd := &cobra.Command{
		Use: "notes [NUMBER...]", Short: "List or erase what agents have remembered for later runs",
		Example: "  hrun notes\n  hrun notes --erase 3 4\n  hrun notes --erase --task 'triage*'",
	}
	f := cmd.Flags()
	f.StringArrayVar(&tasks, "task", nil, "only the notes of tasks whose address matches this `glob`")
	f.BoolVar(&erase, "erase", false, "erase the notes that are chosen")
	f.BoolVar(&all, "all", false, "choose every note")
	f.BoolVar(&asJSON, "json", false, "print each note as a line of JSON")
	cmd.RunE = func(_ *cobra.Command, numbers []string) error {
		if chosen := len(numbers)+len(tasks) > 0; all && chosen || erase && !all && !chosen {
			return errors.New("choose notes by their numbers and --task, or else with --all")
		}
		return a.withHarness(func(h *hrun.Harness) error {
			notes, err := h.Store.Notes(nil)
			if err != nil {
				return fault(err)
			} else if notes, err = chooseNotes(notes, numbers, tasks); err != nil {
				return err
			}
			if erase {
				err = h.Store.EraseNotes(notes)
			}
			for i := 0; i < len(notes) && err == nil; i++ {
				if asJSON {
					err = writeJSON(a.out, notes[i])
				} else {
					a.out.Remembered(notes[i], i == 0 || notes[i].NoteOwner != notes[i-1].NoteOwner)
				}
			}
			if erase && err == nil {
				a.errs.Note("Erased %s.", plural.Count(len(notes), "note"))
			} else if len(notes) == 0 {
				a.errs.Note("There are no notes.")
			}
			return fault(err)
		})
	}
	return cmd
}

func chooseNotes(notes []sqlite.Note, numbers, tasks []string) ([]sqlite.Note, error) {
	for _, number := range numbers {
		if !slices.ContainsFunc(notes, func(n sqlite.Note) bool { return strconv.Itoa(n.Number) == number }) {
			return nil, fmt.Errorf("there is no note %q; hrun notes lists them", number)
		}
	}
	named := namer(tasks, func(string) bool { return false })
	return slices.DeleteFunc(notes, func(n sqlite.Note) bool {
		name, _, _ := strings.Cut(n.Task, "[")
		return len(numbers) > 0 && !slices.Contains(numbers, strconv.Itoa(n.Number)) || len(tasks) > 0 && !named([]string{name, n.Task})
	}), nil
}
