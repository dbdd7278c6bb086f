package eval

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"hrun/eval/plan"
)

// Arguments holds those of a call to a tool's parameters, and returns them with their defaults. The error is worded for the model.
func Arguments(t *plan.Tool, given json.RawMessage) (json.RawMessage, error) {
	args, err := Conform(&t.Params, given)
	for _, name := range slices.Sorted(maps.Keys(t.Enums)) {
		// What was left out has the author's own default.
		for _, value := range gjson.GetBytes(given, gjson.Escape(name)).Array() {
			if err == nil && !slices.ContainsFunc(t.Enums[name], func(choice json.RawMessage) bool { return gjson.ParseBytes(choice).Value() == value.Value() }) {
				err = fmt.Errorf("%s must be one of %s", name, joined(t.Enums[name], ", ", func(choice json.RawMessage) string { return string(choice) }))
			}
		}
	}
	return args, err
}

// OptionError means that an argument of the model's would be taken for an option.
type OptionError struct{ Argument string }

func (e *OptionError) Error() string {
	return fmt.Sprintf("%.100q starts with a dash, and the program would take it for an option", e.Argument)
}

// Invocation returns a tool's command and variables for some [Arguments].
func Invocation(t *plan.Tool, args json.RawMessage) (command []string, env map[string]string, err error) {
	p, tame := t.Program, tamed(args, t.Dashed)
	with := func(args json.RawMessage) Values { return func(string) (json.RawMessage, error) { return args, nil } }
	pastOptions := false
	for i, text := range p.Command {
		late := p.LateCommand[strconv.Itoa(i)]
		if late == nil {
			command, pastOptions = append(command, text), pastOptions || text == "--"
			continue
		}
		words, err := RenderList(late, with(args))
		if err != nil {
			return nil, nil, err
		}
		// A dash is the author's if it is still there when the model's own are gone.
		authors, _ := RenderList(late, with(tame))
		for n, word := range words {
			if strings.HasPrefix(word, "-") && !pastOptions && (len(authors) != len(words) || !strings.HasPrefix(authors[n], "-")) {
				return nil, nil, &OptionError{word}
			}
		}
		command = append(command, words...)
	}
	env = maps.Clone(p.Env)
	for name, late := range p.LateEnv {
		words, err := RenderList(late, with(args))
		if delete(env, name); err != nil {
			return nil, nil, err
		} else if len(words) > 0 {
			env[name] = words[0]
		}
	}
	for _, text := range slices.AppendSeq(slices.Clone(command), maps.Values(env)) {
		if err := Passable(text); err != nil {
			return nil, nil, fmt.Errorf("an argument %w", err)
		}
	}
	return command, env, nil
}

// tamed returns arguments in which no parameter but some has a dash, however that is written.
func tamed(args json.RawMessage, but []string) json.RawMessage {
	var tame func(v gjson.Result, top bool) string
	tame = func(v gjson.Result, top bool) string {
		var parts []string
		switch {
		case v.Type == gjson.String:
			return quoteJSON(strings.Repeat("x", min(1, len(v.Str))))
		case v.IsArray():
			return "[" + joined(v.Array(), ",", func(item gjson.Result) string { return tame(item, false) }) + "]"
		case !v.IsObject():
			return strings.TrimPrefix(v.Raw, "-")
		}
		for key, value := range v.ForEach {
			if !top {
				parts = append(parts, quoteJSON(strings.ReplaceAll(key.Str, "-", "\x00"))+":"+tame(value, false))
			} else if slices.Contains(but, key.Str) {
				parts = append(parts, key.Raw+":"+value.Raw)
			} else {
				parts = append(parts, key.Raw+":"+tame(value, false))
			}
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return json.RawMessage(tame(gjson.ParseBytes(args), true))
}

// Passable says why no program can be given a text as an argument or a variable, if none can.
func Passable(text string) error {
	if len(text) > maxScriptBytes || strings.ContainsRune(text, 0) {
		return fmt.Errorf("is longer than %d KiB or has a zero byte, and no program can be given that", maxScriptBytes>>10)
	}
	return nil
}
