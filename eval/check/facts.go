// Package check compiles, runs and explains the expressions of verify blocks.
//
// [Parse] and [Expr.Check] find mistakes before a run. [Run] evaluates an
// expression over the [Facts] of an attempt, and says why it is false in words
// that a model can act on. An expression sees no clock and no environment.
package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"hrun/adapters"
	"hrun/internal/mask"
)

// Facts are what an attempt did.
type Facts struct {
	Answer string
	// Output is empty if the agent gave none.
	Output  json.RawMessage
	Changed []string
	// Diff and Git are called only if the expression uses them.
	Diff  func() (string, error)
	Steps int
	Usage adapters.Usage
	Calls []Call
	Git   func() (Git, error)
	Files Files
	// Turn is the reply that a critic looks at, and Arg the arguments that a tool is called with.
	Turn Turn
	Arg  json.RawMessage
	// Stages, which is called only if the expression uses it, and Tasks give a JSON object each.
	Stages func() json.RawMessage
	Tasks  json.RawMessage
	// Result is that of the check's own program, if it has one.
	Result Result
	// Masker hides secrets in the values that a detail shows. That has to happen
	// before they are shortened, since half a secret is no longer recognised.
	Masker *mask.Masker
}

// Result is how a program ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Call is one tool call of the agent. It has no Status until it has run.
type Call struct {
	Tool   string
	Args   json.RawMessage
	Status string
}

// Turn is one reply.
type Turn struct {
	Text  string
	Calls []Call
}

// JSON is the turn as an expression sees it, on one line. It has no needless escape, whatever
// the model wrote, so that a search for a word finds it.
func (t Turn) JSON() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	calls := listOf(t.Calls, func(c Call) any {
		var args object
		decoder := json.NewDecoder(bytes.NewReader(c.Args))
		decoder.UseNumber()
		_ = decoder.Decode(&args) // They are always an object.
		return object{"tool": c.Tool, "args": args}
	})
	_ = encoder.Encode(object{"text": t.Text, "calls": calls}) // It has all been JSON.
	return out.Bytes()
}

// Git is the state of the workspace's repository.
type Git struct {
	// Commits are those that the agent made, oldest first.
	Commits []Commit
	Clean   bool
}

// Commit is one commit. Author and Email are the author's.
type Commit struct {
	SHA, Author, Email, Subject, Message string
	Files                                []string
}

// Files is the tree that would be delivered.
type Files interface {
	// ReadFile's error fails the check if it is fs.ErrNotExist, EISDIR or
	// ENOTDIR. Any other means that the check could not run.
	ReadFile(path string) ([]byte, error)
	Exists(path string) bool
	Glob(pattern string) ([]string, error)
}

// Expressions see lists and objects in one form only, so that any two compare.
type (
	list   = []any
	object = map[string]any
)

func listOf[T any](items []T, convert func(T) any) list {
	out := make(list, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

func stringList(items []string) list { return listOf(items, func(s string) any { return s }) }

func (f *Facts) output() (any, error) {
	if len(f.Output) == 0 {
		return nil, nil
	}
	return fromJSON(f.Output)
}

func (f *Facts) diff() (any, error) {
	if f.Diff == nil {
		return nil, errUnavailable
	}
	return f.Diff()
}

func (f *Facts) usage() (any, error) {
	return object{"input_tokens": f.Usage.Input, "cached_input_tokens": f.Usage.CachedInput, "output_tokens": f.Usage.Output}, nil
}

func callList(calls []Call) list {
	return listOf(calls, func(c Call) any {
		args, _ := fromJSON(c.Args) // A malformed call has none.
		if _, ok := args.(object); !ok {
			args = object{}
		}
		call := object{"tool": c.Tool, "args": args}
		if c.Status != "" {
			call["status"] = c.Status
		}
		return call
	})
}

func (f *Facts) git() (any, error) {
	if f.Git == nil {
		return nil, errUnavailable
	}
	git, err := f.Git()
	return object{"clean": git.Clean, "commits": listOf(git.Commits, func(c Commit) any {
		return object{"sha": c.SHA, "author": c.Author, "email": c.Email, "subject": c.Subject, "message": c.Message, "files": stringList(c.Files)}
	})}, err
}

// NumberKey is the one key of an object that stands for the number which its string spells.
const NumberKey = "hrun number"

// fromJSON decodes a document with its whole numbers as ints.
func fromJSON(doc json.RawMessage) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(string(doc)))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, fmt.Errorf("invalid JSON: %w", err)
	}
	return withNumbers(value), nil
}

func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := strconv.Atoi(string(v)); err == nil {
			return n
		}
		f, _ := v.Float64() // Out of range, it is an infinity, which compares rightly.
		if f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
			return int(f)
		}
		return f
	case list:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	case object:
		if text, ok := v[NumberKey].(string); ok && len(v) == 1 {
			return withNumbers(json.Number(text))
		}
		for key := range v {
			v[key] = withNumbers(v[key])
		}
	}
	return value
}
