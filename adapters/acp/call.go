package acp

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"hrun/adapters"
)

// call is one as far as the agent has reported it.
type call struct {
	message       *adapters.Message
	title         string
	kind          sdk.ToolKind
	status        sdk.ToolCallStatus
	content       []sdk.ToolCallContent
	locations     []sdk.ToolCallLocation
	input, output json.RawMessage
	refusal       error
	unended       bool
	overdue       *time.Timer
}

func (c *call) merge(u sdk.ToolCallUpdate) {
	set(&c.title, u.Title)
	set(&c.kind, u.Kind)
	set(&c.status, u.Status)
	set(&c.content, u.Content)
	set(&c.locations, u.Locations)
	set(&c.input, u.RawInput)
	set(&c.output, u.RawOutput)
}

func set[T any](field *T, to sdk.Patch[T]) {
	if value, given := to.Value(); given {
		*field = value
	}
}

func (c *call) paths() (all []string) {
	for _, location := range c.locations {
		all = append(all, location.Path)
	}
	for _, content := range c.content {
		if content.Diff != nil {
			all = append(all, content.Diff.Path)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// wish goes by the names that the agents have in common, since the protocol leaves the input to each.
func (c *call) wish() (w Wish) {
	command := gjson.GetBytes(c.input, "command")
	switch {
	case c.kind == sdk.ToolKindExecute || command.Exists() && c.kind != sdk.ToolKindEdit:
		w.Runs, w.Script = true, scriptOf(command)
	case c.kind == sdk.ToolKindFetch:
		w.Fetches, w.URL = true, gjson.GetBytes(c.input, "url").Str
	case c.kind == sdk.ToolKindEdit || c.kind == sdk.ToolKindDelete || c.kind == sdk.ToolKindMove:
		w.Write = c.paths()
	default:
		w.Read = c.paths()
	}
	return w
}

// scriptOf returns a command, which is shell text or a list of arguments, as the former.
func scriptOf(command gjson.Result) string {
	words := command.Array()
	if !command.IsArray() {
		return command.Str
	} else if len(words) == 3 && slices.Contains([]string{"sh", "bash", "zsh"}, path.Base(words[0].Str)) && slices.Contains([]string{"-c", "-lc"}, words[1].Str) {
		return words[2].Str
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word.String(), "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func (c *call) deed() Deed {
	args := c.input
	if !gjson.ParseBytes(args).IsObject() {
		args, _ = json.Marshal(map[string]string{"title": c.title}) // They are strings.
	}
	c.message.Calls = []adapters.Call{{Name: string(cmp.Or(c.kind, sdk.ToolKindOther)), Args: args}}
	var texts []string
	for _, content := range c.content {
		if content.Content != nil {
			texts = append(texts, textOf(content.Content.Content))
		}
	}
	if c.unended && c.refusal == nil {
		texts = append(texts, "The agent did not report the end of this call.")
	}
	return Deed{
		Reply:  &adapters.Reply{Message: c.message, Stop: adapters.StopToolCalls, Billed: new(0.0)},
		Output: cmp.Or(strings.Join(texts, "\n"), gjson.ParseBytes(c.output).String(), c.title), Paths: c.paths(), Failed: c.status == sdk.ToolCallStatusFailed, Refusal: c.refusal,
	}
}
