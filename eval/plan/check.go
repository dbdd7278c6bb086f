package plan

import (
	"encoding/json"

	"hrun/policy"
)

// Check is one verify block, or the test of a critic.
type Check struct {
	Name string     `json:"name"`
	Pos  policy.Pos `json:"pos,omitzero"`
	// A check has an expression, a program, or both, and the expression then decides.
	// Or it has a judge, or voters, of which Needs must hold.
	Expr    *Expr    `json:"expr,omitempty"`
	Program *Program `json:"program,omitempty"`
	Judge   *Judge   `json:"judge,omitempty"`
	Voters  []Check  `json:"voters,omitempty"`
	Needs   int      `json:"needs,omitempty"`
	// Hidden is a folder, absolute and free of symbolic links, and HiddenPatch a
	// diff against the starting files. Both are laid over the workspace for this
	// check alone.
	Hidden      string `json:"hidden,omitempty"`
	HiddenPatch string `json:"hidden_patch,omitempty"`
	// Stale checks see the agent's scratch files, not those that setup left.
	Stale bool `json:"stale,omitempty"`
	// Message, if set, is what the agent is told in place of the details.
	Message string `json:"message,omitempty"`
}

// Parts returns the check, and then its voters.
func (c *Check) Parts() []*Check {
	parts := []*Check{c}
	for i := range c.Voters {
		parts = append(parts, &c.Voters[i])
	}
	return parts
}

// Providers returns those of its judges.
func (c *Check) Providers() (names []string) {
	for _, part := range c.Parts() {
		if part.Judge != nil {
			names = append(names, part.Judge.Provider)
		}
	}
	return names
}

// Judge is a model that gives a verdict.
type Judge struct {
	// Provider is empty for that of the agent whose critic it is.
	Provider   string    `json:"provider,omitempty"`
	Rubric     string    `json:"rubric"`
	LateRubric *Template `json:"late_rubric,omitempty"`
}

// Expr is an expression in the expr language.
type Expr struct {
	Source string `json:"source"`
	// Values holds what the source uses of the file's own names, as one JSON
	// object for each root such as "var" and "local".
	Values map[string]json.RawMessage `json:"values,omitempty"`
}
