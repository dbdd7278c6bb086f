package loop

import (
	"context"

	"hrun/adapters"
	"hrun/adapters/retry"
	"hrun/eval/check"
	"hrun/eval/plan"
	"hrun/policy"
	"hrun/trace"
	"hrun/trace/patch"
)

// Journal stores a run's events.
type Journal interface {
	// Append stores events, all or none; state is the run after them. Synced
	// events survive a power cut.
	Append(events []trace.Event, state *trace.State, synced bool) error
}

// Tools runs an agent's calls.
type Tools interface {
	Specs(names []string) []adapters.ToolSpec
	// Concurrent reports whether a tool's calls may run beside other such calls.
	Concurrent(name string) bool
	StartsPrograms(name string) bool
	// Call gives every call a result, unless it returns a [*trace.Waiting]. Any
	// other error ends the run after that result.
	Call(ctx context.Context, offered []string, call adapters.Call) (trace.Result, error)
	// Refuses reports whether a rule denies every call of a tool.
	Refuses(name string) bool
	// Admit holds a call of the loop's own to the rules on tools, and does nothing else.
	Admit(ctx context.Context, call adapters.Call) (trace.Result, error)
	// Release concludes a command whose changes were held for an answer.
	Release(w trace.Waiting, granted bool) trace.Result
	// Feed is Call for one that is not to run, but to do what it once did.
	Feed(offered []string, call adapters.Call, was trace.Result, changes []patch.Change) (trace.Result, error)
	// Redo makes recorded changes, if the rules permit them.
	Redo([]patch.Change) error
}

// Servers are the MCP servers of a plan.
type Servers interface {
	// Offer reaches one, unless it has, and from then on [World.Tools] has its tools. It returns their
	// names. If it is given those, it reaches nothing, and the tools can only be fed.
	Offer(ctx context.Context, server string, recorded []string) ([]string, error)
	// Err tells of one that has died.
	Err() error
}

// Outsider has an outside agent work on a prompt, under some rules beside the task's, and returns its last reply, with no Stop if it gave none, and
// the end of its program. It tells of each call once that has its result, and is stopped if did returns an error.
// Whatever the error, a Ran means that its changes have been audited; a [*trace.Waiting] holds them.
type Outsider func(ctx context.Context, provider string, narrow []policy.List, prompt *adapters.Message, did func(*adapters.Reply, trace.Result) error) (*adapters.Reply, *trace.Ran, error)

// Workspace is the files that a run works on.
type Workspace interface {
	// TakeChanges returns the changes made since it was last called.
	TakeChanges() []patch.Change
	// TakeStaged returns the paths staged since it was last called, in order.
	TakeStaged() []string
	// Masked returns a version's content as it may be stored.
	Masked(*patch.Version) ([]byte, error)
	Diff() (string, error)
	// Commits returns those that the run has made, oldest first.
	Commits() []trace.Commit
	// Outstanding returns a line for each uncommitted change, and a sentence for
	// each that cannot be committed at all.
	Outstanding(ctx context.Context) (uncommitted, barred []string, err error)
	// CommitAll commits every change, if there is any.
	CommitAll(ctx context.Context, message string) error
	// Change makes recorded changes again.
	Change([]patch.Change) error
	// Rewind takes the files and commits back to what they were.
	Rewind(to trace.Mark) error
	// Land puts the commits on their branch.
	Land(ctx context.Context) (trace.Landed, error)
}

// Programs runs the programs that a plan declares. An error is a fault of the
// machine; how a program fared is in its [trace.Ran].
type Programs interface {
	// Setup runs one that readies the workspace.
	Setup(ctx context.Context, name string, program *plan.Program) (*trace.Ran, error)
	// Stage runs one that is part of the work. With a [*trace.Waiting] that holds its changes, it has ended.
	Stage(ctx context.Context, name string, program *plan.Program) (*trace.Ran, error)
	// Check readies the files as a check is to see them, and runs its program if
	// it has one, with an input. What that writes is undone.
	// It sees no more than an agent whom some rules bind beside the task's.
	Check(ctx context.Context, c *plan.Check, narrow []policy.List, input []byte) (*trace.Ran, check.Files, error)
	// Hook runs one that can only read the workspace, with an input.
	Hook(ctx context.Context, name string, program *plan.Program, input []byte) (*trace.Ran, error)
	// Files are the workspace's as they stand.
	Files(ctx context.Context) check.Files
	// Resume gives the agent back its scratch files, which checks may have put aside.
	Resume() error
	// Forget gives the agent a new home, and with scratch leaves it no scratch files but setup's.
	Forget(scratch bool) error
}

// World is what a run acts on.
type World struct {
	// Models holds each provider that the plan starts a conversation with, and its fallbacks.
	// Open gives another, since each serves one conversation at a time.
	Models map[string]*retry.Chain
	Open   func(ctx context.Context, provider string) (*retry.Chain, error)
	// Tools returns those of an agent whom some rules bind beside the task's.
	Tools    func(narrow []policy.List) (Tools, error)
	Programs Programs
	Servers  Servers
	Outsider Outsider
	// Notes returns what earlier runs have remembered, for the end of a prompt.
	Notes     func() (string, error)
	Workspace Workspace
	Prepared  trace.Prepared
	// Baseline holds the contents that Prepared names.
	Baseline map[string][]byte
	// ScratchLost is set for a run that goes on without the scratch files that it had.
	ScratchLost bool
}

// Hooks are what a world needs of its run. They are called one at a time, while the
// run waits for the world.
type Hooks struct {
	// State is the run so far.
	State *trace.State
	// Report tells of a provider that could not be opened at once.
	Report func(provider string, s retry.Setback)
	// Approve answers a question, or returns a [*trace.Waiting].
	Approve func(context.Context, trace.Question) (granted bool, err error)
	// Ask puts a question of the agent's own, and returns what that is told, or a [*trace.Waiting].
	Ask func(ctx context.Context, question string) (string, error)
	// Intend must succeed before a call first acts outside the run.
	Intend func() error
	// Queue waits for what other runs hold, with the run's clock stopped.
	Queue func(wait func() error) error
	// Env returns a program's own variables, with the run-time values in them.
	Env func(*plan.Program) (map[string]string, error)
}
