// Package plan is a compiled task as plain, versioned data: a loop graph, and
// all that is needed to run it without the files it came from.
//
// Traces store plans, so the JSON of these types only ever gains fields, and
// [Version] rises when an older program would run a newer plan wrongly.
package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hrun/adapters"
	"hrun/policy"
)

// Version is the format of the plans that this program makes.
const Version = 2

// ShortList is the length up to which [Plan.Defining] is written out with its plan.
const ShortList = 16

// Plan is one instance of a task.
type Plan struct {
	Version int `json:"version"`
	// Task is the instance's address.
	Task     string   `json:"task"`
	Instance Instance `json:"instance"`
	// File is the task file, as the user named it. Path is absolute and free of symbolic links.
	File        string   `json:"file"`
	Path        string   `json:"path,omitempty"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`

	// DependsOn are the tasks of its file that must end first. When, if set, decides whether it
	// runs, and otherwise those must have succeeded.
	DependsOn []Dependency `json:"depends_on,omitempty"`
	When      *Expr        `json:"when,omitempty"`
	// Given is how they ended. It is nil until that is known.
	Given *Given `json:"-"`
	// Optional is set if its outcome does not count in an exit code.
	Optional bool `json:"optional,omitempty"`

	// Providers holds all that the plan names.
	Providers map[string]adapters.Config `json:"providers"`
	Policy    []policy.List              `json:"policy,omitempty"`
	// Defining are the files that define the run, which the agent can neither
	// read nor write. They are absolute and free of symbolic links.
	Defining []string `json:"defining,omitempty"`
	// Neighbours are the same for a whole batch, and are protected where they lie beside the workspace.
	Neighbours []string  `json:"-"`
	Workspace  Workspace `json:"workspace"`
	Limits     Limits    `json:"limits"`
	// Most is what ceilings let the limits be raised to, if there are any.
	Most *Limits `json:"most,omitempty"`
	// Commit is nil for a task that makes no commits.
	Commit *Commit `json:"commit,omitempty"`

	// A run starts at the first node.
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
	// Result is the stage that gives the task's output, where the task declares one. Otherwise any does.
	Result string `json:"result,omitempty"`
	// Agents holds the sub-agents that can be reached, by name.
	Agents map[string]*Agent `json:"agents,omitempty"`
	// These hold, by name, the declared tools and servers that some agent gets, and the programs of the providers that are outside agents.
	Tools     map[string]*Tool    `json:"tools,omitempty"`
	Servers   map[string]*Server  `json:"servers,omitempty"`
	Outsiders map[string]*Program `json:"outsiders,omitempty"`
	Hooks     []Hook              `json:"hooks,omitempty"`
	// Instructions and Skills are for every agent.
	Instructions string  `json:"instructions,omitempty"`
	Skills       []Skill `json:"skills,omitempty"`

	// Secrets are the values to mask in all that a run stores, shows or sends.
	Secrets []string `json:"-"`
	// Origin is set for a plan that has secrets.
	Origin *Origin `json:"origin,omitempty"`
	// Source is set for a plan that is to be reviewed, or that a ceiling binds.
	Source *Source `json:"-"`
}

// Keys names the variables that hold the keys of the plan's providers and servers, and the usual
// ones of every type.
func (p *Plan) Keys(types []adapters.Type) []string {
	names := make([]string, 0, len(types)+len(p.Providers))
	for _, t := range types {
		names = append(names, t.KeyEnv)
	}
	for _, provider := range p.Providers {
		names = append(names, provider.APIKeyEnv)
	}
	for _, server := range p.Servers {
		names = append(names, server.TokenEnv)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Workspace says what a run starts from.
type Workspace struct {
	// Dir is absolute and free of symbolic links, or empty to start from nothing.
	Dir string `json:"dir,omitempty"`
	// Operators is set if the task names none, and Dir is the one that it was run in.
	Operators bool `json:"operators,omitempty"`
	// Repo is a URL, or the path of a bare repository, in place of Dir.
	Repo string `json:"repo,omitempty"`
	// Ref, if set, names the commit to start from.
	Ref string `json:"ref,omitempty"`
	// Files are written on top, by clean relative path.
	Files map[string]string `json:"files,omitempty"`
	// Git makes the workspace a repository if it is not the top of one.
	Git bool `json:"git,omitempty"`
	// These are patterns of paths: ignored ones to bring along, more to treat as
	// scratch, and ignored ones that are part of the result.
	With    []string `json:"with,omitempty"`
	Scratch []string `json:"scratch,omitempty"`
	Keep    []string `json:"keep,omitempty"`
	// History lets programs read the repository's history.
	History bool `json:"history,omitempty"`
}

// Program is one that the task file declares. Exec rules, and the task's env and
// net rules, do not apply to it.
type Program struct {
	// It has a Command, which no shell sees, or a Script for bash.
	Command []string `json:"command,omitempty"`
	Script  string   `json:"script,omitempty"`
	// Dir is a clean path in the workspace, or empty for its root.
	Dir string `json:"dir,omitempty"`
	// Timeout is 0 for [Limits.CommandTime].
	Timeout time.Duration     `json:"timeout_ns,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// LateEnv holds those of its variables that use run-time values.
	LateEnv map[string]*Template `json:"late_env,omitempty"`
	// LateCommand is the same for a tool's arguments, by their index.
	LateCommand map[string]*Template `json:"late_command,omitempty"`
	// Allow holds its own grants.
	Allow []policy.List `json:"allow,omitempty"`
}

// Rules returns all that bind a program of the plan: the task's rules on files,
// those that a ceiling imposes, and its own grants. A nil program has none. All of the task's bind an outside agent.
func (p *Plan) Rules(program *Program) []policy.List {
	binding := slices.DeleteFunc(slices.Clone(p.Policy), func(l policy.List) bool {
		return !l.Imposed && l.Action != policy.Read && l.Action != policy.Write && l.Action != policy.Protected
	})
	if program == nil {
		return binding
	} else if p.IsOutsider(program) {
		binding = slices.Clone(p.Policy)
	}
	return append(binding, program.Allow...)
}

// IsOutsider reports whether a program is an outside agent.
func (p *Plan) IsOutsider(program *Program) bool {
	return len(p.Outsiders) > 0 && slices.Contains(slices.Collect(maps.Values(p.Outsiders)), program)
}

// Commit is the identity under which a run commits.
type Commit struct {
	Name  string `json:"name"`
	Email string `json:"email"`
	// Message is empty if the agent makes the commits itself.
	Message     string    `json:"message,omitempty"`
	LateMessage *Template `json:"late_message,omitempty"`
	// Branch is empty for a new name of hrun's choice.
	Branch string `json:"branch,omitempty"`
}

// Branch returns the branch on which the commits of a run of the plan land.
func (p *Plan) Branch(run string) string {
	return cmp.Or(p.Commit.Branch, "hrun/"+Slug(p.Task)+"-"+run)
}

// Slug returns a short form of a name that is safe in a branch or file name.
func Slug(name string) string {
	words := strings.FieldsFunc(name, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
	return cmp.Or(fmt.Sprintf("%.40s", strings.Join(words, "-")), "task")
}

// Dependency is a task that another waits for.
type Dependency struct {
	Task string `json:"task"`
	// Many is set if it has instances, and Read if an expression uses its result.
	Many bool `json:"many,omitempty"`
	Read bool `json:"read,omitempty"`
}

// Given is what a run knows of its dependencies.
type Given struct {
	// Tasks is the value of task in expressions, with those that are read.
	Tasks json.RawMessage `json:"tasks,omitempty"`
	// Unmet says how the first that did not succeed ended, if any.
	Unmet string `json:"unmet,omitempty"`
}

// Template is an HCL expression that uses run-time values. The text that it stands
// beside in a plan is the expression as it was written.
type Template struct {
	Source string `json:"source"`
	// Known holds the parts that were evaluated with the file, in cty's JSON with their types.
	// Source has their keys in their place.
	Known map[string]json.RawMessage `json:"known,omitempty"`
	// Prefix is the text with which a tool's argument certainly starts.
	Prefix string `json:"prefix,omitempty"`
	// Uses are the run-time values that it names, such as "diff" and "stage.plan".
	Uses []string `json:"uses,omitempty"`
}
