// Package tools is what an agent can do, and the one gate that every call passes.
//
// A [Tool] describes itself and does its work through [Files]. [Gate.Call] looks
// a call up, checks its arguments, holds it to the policy and gives it exactly
// one result. The subpackages hold the tools themselves and the workspace that
// they act on.
package tools

import (
	"context"
	"encoding/json"

	"hrun/adapters"
	"hrun/policy"
)

// MaxResultBytes is the most text that a tool returns at once. A tool that has
// more says what it left out, and how to get it.
const MaxResultBytes = 64 << 10

// Tool is one thing that a model can call.
type Tool struct {
	Name string
	// Description is sent with every request, so each word costs.
	Description string
	// ReadOnly calls change nothing, and may run beside each other.
	ReadOnly bool
	// Needs is the action without which every call would be refused, if any.
	Needs policy.Action
	// Useless, if set, says why the tool can do nothing in this run. It is then not offered.
	Useless string
	// Programs is set if its calls start any.
	Programs bool
	// Guard, if set, may refuse a call before anyone is asked about it.
	Guard func(ctx context.Context, args json.RawMessage) error
	// Rules, if set, returns those that bind a call in place of its agent's, given the ones that narrow that agent.
	Rules func(narrow []policy.List) (*policy.Set, error)

	params []param
	// schema stands in for params.
	schema json.RawMessage
	run    func(ctx context.Context, access *Access, args json.RawMessage) (Result, error)
}

// Result is what a call that worked gives the model.
type Result struct {
	Text   string
	Images []adapters.Image
	// Paths are those that the call acted on other than through [Files].
	Paths []string
}

// New completes a tool whose arguments are the fields of the struct A.
//
// A field's json tag names the parameter, which is optional if the tag has
// omitempty; its doc tag, if any, describes it to the model. Fields are of type
// string, int, bool or []string. An error from run becomes the call's result.
func New[A any](t Tool, run func(ctx context.Context, files Files, args A) (Result, error)) Tool {
	return NewCommand(t, func(ctx context.Context, access *Access, args A) (Result, error) { return run(ctx, access, args) })
}

// NewCommand is [New] for a tool that starts programs, or acts past [Files]. Its text stands before
// any error in the result.
func NewCommand[A any](t Tool, run func(ctx context.Context, access *Access, args A) (Result, error)) Tool {
	t.params = paramsOf[A]()
	t.run = func(ctx context.Context, access *Access, raw json.RawMessage) (Result, error) {
		var args A
		if err := decodeArgs(t.params, raw, &args); err != nil {
			return Result{}, err
		}
		return run(ctx, access, args)
	}
	return t
}

// NewRaw is [NewCommand] for a tool that brings its own JSON Schema, and holds its arguments to that itself.
func NewRaw(t Tool, schema json.RawMessage, run func(ctx context.Context, access *Access, args json.RawMessage) (Result, error)) Tool {
	t.schema, t.run = schema, run
	return t
}

// Spec is the tool as a model is told of it.
func (t Tool) Spec() adapters.ToolSpec {
	if t.schema == nil {
		t.schema = schemaOf(t.params)
	}
	return adapters.ToolSpec{Name: t.Name, Description: t.Description, Schema: t.schema}
}
