package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hrun/adapters"
	"hrun/eval"
	"hrun/eval/plan"
	"hrun/trace"
)

const (
	reflectSystem = "An agent has failed at a task. Another will start it again from the beginning, and will know nothing of this attempt but your notes. " +
		"In at most 200 words, say what went wrong, why, and what to do instead."
	notesOfAttempt = "\n\n[An earlier attempt failed its checks, and its changes are gone. Notes on it:]\n"
	// Of the work, a reflection needs no more.
	reflectBytes = 24 << 10
)

// brief tells a node's agent why it is visited.
func (a *agent) brief(ctx context.Context, node *plan.Node) (err error) {
	entry, notes := a.state.Entry, ""
	if entry.Retry {
		failed := feedback(a.state.ChecksOf(a.Plan.Node(entry.From).Stage))
		// To start afresh would lose what a person has added.
		if !a.spec.Retry.Fresh || slices.ContainsFunc(a.talk.Dialogue, func(l trace.Line) bool { return l.Cause == trace.CauseFollowUp }) {
			a.emit(&trace.Said{Cause: trace.CauseFeedback, Text: feedbackHeading + failed})
			return nil
		}
		if notes, err = a.reflect(ctx, failed); err != nil {
			return err
		} else if err := a.rewind(a.state.Marks[node.ID]); err != nil {
			return err
		}
	}
	text, err := a.render(within(node.Stage, "the prompt"), a.spec.Prompt, a.spec.LatePrompt)
	if err != nil {
		return err
	} else if strings.TrimSpace(text) == "" {
		return errors.New(within(node.Stage, "the prompt, "+a.spec.Prompt+", came out empty"))
	}
	if !entry.Retry && len(a.talk.Messages) > 0 {
		a.emit(&trace.Said{Cause: trace.CausePrompt, Text: text})
		return nil
	}
	prompt := a.Recording.opening() // Its attachments may be gone.
	if prompt == nil {
		if prompt, err = eval.Prompt(text, a.spec.Attach); err != nil {
			return err
		}
		prompt.Text += notes
	}
	return a.start(prompt)
}

// rewind takes back the work since a mark.
func (r *Run) rewind(to trace.Mark) error {
	if err := errors.Join(r.world.Programs.Forget(!r.state.HasBuilt()), r.world.Workspace.Rewind(to)); err != nil {
		return fmt.Errorf("the workspace cannot be taken back for a fresh attempt: %w", err)
	}
	r.emit(&trace.Rewound{Commits: to.Commits})
	return r.recordWork()
}

// reflect has a model write notes on the attempt that has failed, if the agent is to have any,
// and returns them after those on earlier ones.
func (a *agent) reflect(ctx context.Context, failed string) (notes string, err error) {
	if !a.spec.Retry.Reflect {
		return "", nil
	}
	diff, err := a.diff()
	if err != nil {
		return "", err
	}
	var calls strings.Builder
	for _, turn := range a.talk.Turns[a.talk.Start:] {
		for _, call := range turn.Calls {
			fmt.Fprintf(&calls, "%s %.200s: %s\n", call.Name, call.Args, call.Status)
		}
	}
	prompt := exhibits(
		exhibit{"task", dialogue(a.talk)}, exhibit{"calls", a.clip(calls.String(), reflectBytes)}, exhibit{"answer", a.talk.Answer()},
		exhibit{"diff", a.clip(diff, reflectBytes)}, exhibit{"failed-checks", failed})
	scope := a.scope + "/reflect"
	err = a.consult(ctx, adviser{scope: scope, provider: a.provider, accounts: a.accounts, system: reflectSystem, prompt: prompt, read: func(reply *adapters.Reply) error {
		if strings.TrimSpace(reply.Message.Text) == "" {
			return errors.New("its reply is empty")
		}
		return nil
	}})
	if err != nil {
		return "", fmt.Errorf("no notes on the failed attempt could be had: %w", err)
	}
	for _, turn := range a.state.Talk(scope).Turns {
		if !turn.Unread {
			notes += notesOfAttempt + strings.TrimSpace(turn.Message.Text)
		}
	}
	return notes, nil
}
