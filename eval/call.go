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
	if err != nil || len(t.Enums) == 0 {
		return args, err
	}
	// What is left out has the author's own default, which need not be among the choices.
	var named map[string]json.RawMessage
	err = json.Unmarshal(given, &named)
	for _, name := range slices.Sorted(maps.Keys(t.Enums)) {
		for _, value := range gjson.GetBytes(args, gjson.Escape(name)).Array() {
			isChoice := slices.ContainsFunc(t.Enums[name], func(choice json.RawMessage) bool { return gjson.ParseBytes(choice).Value() == value.Value() })
			if err == nil && !isChoice && gjson.ParseBytes(named[name]).Type != gjson.Null {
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
		// A dash is the author's if the same word still starts with it when the model's own are gone. A decoder could make one of anything.
		authors, _ := RenderList(late, with(tame))
		alike := len(authors) == len(words) && !strings.Contains(late.Source, "decode")
		for n, word := range words {
			isAuthors := strings.HasPrefix(late.Prefix, "-") || alike && strings.HasPrefix(authors[n], "-") && undashed.Replace(authors[n]) == undashed.Replace(word)
			if strings.HasPrefix(word, "-") && !pastOptions && !isAuthors {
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

// notADash stands in for one. No text has a use for it.
const notADash = "\uFDD0"

var undashed = strings.NewReplacer("-", "", notADash, "")

// tamed returns arguments in which no parameter but some has a dash.
func tamed(args json.RawMessage, but []string) json.RawMessage {
	var tame func(v gjson.Result, top bool) string
	tame = func(v gjson.Result, top bool) string {
		var parts []string
		switch {
		case v.Type == gjson.String:
			return quoteJSON(strings.ReplaceAll(v.Str, "-", notADash))
		case v.IsArray():
			return "[" + joined(v.Array(), ",", func(item gjson.Result) string { return tame(item, false) }) + "]"
		case !v.IsObject():
			return strings.TrimPrefix(v.Raw, "-")
		}
		for key, value := range v.ForEach {
			if !top {
				parts = append(parts, quoteJSON(strings.ReplaceAll(key.Str, "-", notADash))+":"+tame(value, false))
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
