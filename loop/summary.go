package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hrun/internal/mask"

	"hrun/adapters"
	"hrun/adapters/retry"
	"hrun/trace"
)

const (
	// leastSummaryTokens is the room below which no notes are asked for.
	leastSummaryTokens = 400
	// A summary is asked to keep to summaryWords, and to a word for wordBytes of its space.
	summaryWords, wordBytes = 1000, 8

	summaryPrompt = "Your earlier steps are about to be removed to save space. Call no tool now. Write the notes that you will need to finish the task, " +
		"in at most %d words: what you have done and learned, which files matter, what failed, and what is left."
	notesHeading = "[Your earlier steps were removed to save space. Notes on them:]\n"
	callsHeading = "The last calls among them were:\n"
)

// summarize replaces the steps before a message with the model's notes on them,
// of at most so many bytes. The request has the usual settings, since a lower
// bound could cost the cache, or be used up by reasoning.
func (a *agent) summarize(ctx context.Context, m *retry.Member, before, most int) error {
	req := a.request()
	req.Messages = append(slices.Clip(req.Messages), &adapters.Message{Role: adapters.User, Text: fmt.Sprintf(summaryPrompt, min(summaryWords, most/wordBytes))})
	event := &trace.Summarized{Before: before}
	if window := m.Window(); window == 0 || window-a.meter.estimate(sizeOf(req), denseBytes) >= leastSummaryTokens {
		got, err := a.send(ctx, m, req, false)
		if failure := new(adapters.Error); err == nil {
			event.Usage, event.Charge = got.Usage, &got.Charge
			if got.Stop != adapters.StopRefusal && len(got.Message.Calls) == 0 && !got.Misprinted {
				event.Text = strings.TrimSpace(got.Message.Text)
			}
		} else if !errors.As(err, &failure) || failure.Class != adapters.ContextOverflow && failure.Class != adapters.BadRequest {
			return err
		}
	}
	if event.Unwritten = event.Text == ""; event.Unwritten {
		event.Text = a.standInNotes(before, most)
	} else {
		event.Text = a.clip(event.Text, most)
	}
	event.Text = notesHeading + event.Text
	a.emit(event)
	return nil
}

// standInNotes are for a model that wrote none: its earlier notes, the last thing
// that it was told, and its last calls.
func (a *agent) standInNotes(before, most int) string {
	var earlier, told string
	var calls []string
	room := most / 3
	for _, m := range slices.Backward(a.talk.Messages[1:before]) {
		if notes, ok := strings.CutPrefix(m.Text, notesHeading); ok && m.Role == adapters.User {
			earlier, _, _ = strings.Cut(notes, callsHeading)
		} else if told == "" && m.Role == adapters.User {
			told = a.clip(m.Text, most/3)
		}
		for _, call := range slices.Backward(m.Calls) {
			line := fmt.Sprintf("%s %.100s", call.Name, call.Args)
			if room -= len(line) + 1; room > 0 {
				calls = append(calls, line)
			}
		}
	}
	slices.Reverse(calls)
	kept := a.clip(strings.TrimSpace(earlier), most) + "\n\n" + told
	return strings.TrimSpace(strings.TrimSpace(kept) + "\n\n" + callsHeading + strings.Join(calls, "\n"))
}

// clip cuts a text to so many bytes, with no part of a secret left at the cut.
func (r *Run) clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(r.Masker.String(text[:most]+mask.Cut), "")
}
