package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hrun/adapters"
	"hrun/trace"
)

const (
	hangUpTool = "end_conversation"
	userSystem = "You play a user who is talking to an assistant. Each message that you get is the assistant's. Write only what the user says next, " +
		"and never do the assistant's work. Once the user has what they came for, or would leave, call " + hangUpTool + " and say no more.\n\nThe user:\n"
)

// hearUser gives the agent's user the word, if it has one, and reports whether they had anything to say.
func (a *agent) hearUser(ctx context.Context) (spoke bool, err error) {
	user, said := a.spec.User, 0
	if user == nil {
		return false, nil
	}
	for _, line := range a.talk.Dialogue {
		if line.Cause == trace.CauseUser {
			said++
		}
	}
	var text string
	if said < len(user.Turns) {
		text = user.Turns[said]
	} else if user.Persona != "" && (user.Max == 0 || said < user.Max) {
		text, err = a.simulate(ctx)
	}
	if text == "" || err != nil {
		return false, err
	}
	a.output, a.reminder = nil, ""
	a.emit(&trace.Said{Cause: trace.CauseUser, Text: text})
	return true, nil
}

// simulate returns what a model says as the user, or "" once it has left.
func (a *agent) simulate(ctx context.Context) (text string, err error) {
	hangsUp := func(m *adapters.Message) bool {
		return slices.ContainsFunc(m.Calls, func(c adapters.Call) bool { return c.Name == hangUpTool })
	}
	scope := a.scope + "/user"
	if a.talk.Start > 0 { // A fresh attempt meets the user afresh.
		scope += fmt.Sprint(".", a.talk.Start)
	}
	prompt := cmp.Or(a.talk.Answer(), "[The assistant said nothing.]")
	if history := a.state.Talk(scope).Messages; len(history) == 0 {
		prompt = "[You began with this:]\n" + a.talk.Dialogue[0].Text + "\n\n[The assistant answers:]\n" + prompt
	} else if hangsUp(history[len(history)-1]) {
		return "", nil
	}
	err = a.consult(ctx, adviser{
		scope: scope, provider: cmp.Or(a.spec.User.Provider, a.spec.Provider), accounts: a.accounts, system: userSystem + a.spec.User.Persona, prompt: prompt, goesOn: true,
		tool: &adapters.ToolSpec{Name: hangUpTool, Description: "Leave the conversation.", Schema: json.RawMessage(`{"type":"object","properties":{}}`)},
		read: func(reply *adapters.Reply) error {
			if hangsUp(reply.Message) {
				return nil
			} else if text = strings.TrimSpace(reply.Message.Text); text == "" || len(reply.Message.Calls) > 0 || reply.Misprinted {
				return errors.New("it neither spoke nor ended the conversation")
			}
			return nil
		},
	})
	if err != nil {
		return "", fmt.Errorf("the simulated user failed: %w", err)
	}
	return text, nil
}
