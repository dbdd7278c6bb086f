package trace

import "hrun/eval/plan"

// The events here tell of hooks and servers.

// Occasion is one run of a hook. For an event of a call, Step and Index say which.
type Occasion struct {
	Hook  string     `json:"hook"`
	Stage string     `json:"stage,omitempty"`
	On    plan.Event `json:"on"`
	Step  int        `json:"step,omitempty"`
	Index int        `json:"index,omitempty"`
}

// Hooked is the end of a hook's program.
type Hooked struct {
	Occasion
	Ran
}

// Listed names the tools that an MCP server has, of those that the task wants.
type Listed struct {
	Server string   `json:"server"`
	Tools  []string `json:"tools"`
}

func (*Hooked) Kind() Kind { return "hook" }
func (*Listed) Kind() Kind { return "listed" }
