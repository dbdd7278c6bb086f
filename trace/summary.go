package trace

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"hrun/eval/plan"

	"hrun/adapters"
)

// Summary is a run in one line of JSON, as the command line prints it.
type Summary struct {
	Run        string          `json:"run"`
	Task       string          `json:"task"`
	File       string          `json:"file"`
	Outcome    Outcome         `json:"outcome"`
	Reason     string          `json:"reason"`
	Detail     string          `json:"detail"`
	ErrorClass adapters.Class  `json:"error_class"`
	Answer     string          `json:"answer"`
	Output     json.RawMessage `json:"output"`
	Steps      int             `json:"steps"`
	Attempts   int             `json:"attempts"`
	ToolCalls  int             `json:"tool_calls"`
	Denied     int             `json:"denied"`
	// Denials counts them by tool and rule.
	Denials map[string]int `json:"denials,omitempty"`
	Checks  []Check        `json:"checks"`
	Changed []string       `json:"changed"`
	// Commits are those that landed on Branch.
	Commits []string `json:"commits"`
	Branch  string   `json:"branch"`
	Repo    string   `json:"repo"`
	Model   string   `json:"model"`
	// Name is the task block's, and Key, Matrix and Trial tell its instances apart. A task
	// that has one instance has no key, an empty matrix and trial 1.
	Name    string            `json:"name"`
	Batch   string            `json:"batch,omitempty"`
	Key     string            `json:"key"`
	Matrix  map[string]string `json:"matrix"`
	Trial   int               `json:"trial"`
	Started time.Time         `json:"started"`
	Seconds float64           `json:"seconds"`
	Usage   Spent             `json:"usage"`
	// A fork's counts include those of the steps that it took over.
	ForkOf   string `json:"fork_of,omitempty"`
	Optional bool   `json:"optional,omitempty"`
	ReplayOf string `json:"replay_of,omitempty"`
	// Origin is set in a batch's results: a name for File that does not depend on where hrun was run.
	Origin string `json:"-"`
	// Running is set where a listing finds a process that drives the run.
	Running bool `json:"running,omitempty"`
}

// Spent is what a run used.
type Spent struct {
	Input       int `json:"input_tokens"`
	CachedInput int `json:"cached_input_tokens"`
	CacheWrite  int `json:"cache_write_tokens"`
	Output      int `json:"output_tokens"`
	Reasoning   int `json:"reasoning_tokens"`
	// Cost is in dollars, and nil where the price is not known.
	Cost *float64 `json:"cost"`
	// Assumed is the part of Cost that is a worst case, not a count.
	Assumed float64 `json:"assumed_cost,omitempty"`
}

// StartOf returns what a plan says of a run's first event.
func StartOf(p *plan.Plan, batch string) Started {
	started := Started{Task: p.Task, File: p.File, Dir: p.Workspace.Dir, Batch: batch, Optional: p.Optional}
	if p.Instance.Name != p.Task {
		started.Instance = p.Instance
	}
	if agent := p.FirstAgent(); agent != nil {
		started.Model = cmp.Or(p.Providers[agent.Provider].Model, p.Providers[agent.Provider].Type)
	}
	return started
}

// Unstarted returns the summary of an instance that has no run.
func Unstarted(p *plan.Plan, batch string) Summary {
	return (&State{Started: StartOf(p, batch)}).Summary()
}

// These are the statuses that are no outcome.
const NotStarted, Running, Unfinished = "not_started", "running", "unfinished"

// Status is the outcome, or else says why there is none.
func (s *Summary) Status() string {
	switch {
	case s.Run == "":
		return NotStarted
	case s.Running:
		return Running
	}
	return cmp.Or(string(s.Outcome), Unfinished)
}

// IsGraded reports whether the outcome says anything of the agent. A limit of its own is its failure.
func (s *Summary) IsGraded() bool {
	return !s.Outcome.Resumable() && s.Outcome != Skipped || s.Outcome == Limit && s.Reason != MaxCost
}

// Case is the address of the work, whatever it was tried with.
func (s *Summary) Case() string {
	return plan.Instance{Name: cmp.Or(s.Name, s.Task), Key: s.Key}.Case()
}

// Cell is the address that its trials share.
func (s *Summary) Cell() string { return strings.TrimSuffix(s.Task, "#"+strconv.Itoa(s.Trial)) }

// Names are those by which it can be selected.
func (s *Summary) Names() []string { return []string{s.Name, s.Case(), s.Cell(), s.Task} }

// Summary sums the run up as it stands.
func (s *State) Summary() Summary {
	id := s.Started.Instance
	sum := Summary{
		Run: s.Run, Task: s.Started.Task, File: s.Started.File, Model: cmp.Or(s.Model, s.Started.Model),
		Outcome: s.Ended.Outcome, Reason: s.Ended.Reason, Detail: s.Ended.Detail, ErrorClass: s.Ended.ErrorClass,
		Answer: s.Answer, Output: s.Output, Steps: len(s.Turns), Attempts: s.Attempt, ToolCalls: len(s.Calls),
		Checks: []Check{}, Changed: s.Patch.Paths(), Commits: []string{}, Branch: s.Landed.Branch, Repo: s.Landed.Repo,
		Name: cmp.Or(id.Name, s.Started.Task), Key: id.Key, Matrix: map[string]string{}, Trial: max(id.Trial, 1), Batch: s.Started.Batch,
		ForkOf: s.ForkOf, ReplayOf: s.Started.ReplayOf, Optional: s.Started.Optional,
		Started: s.Began, Seconds: float64(s.Elapsed.Milliseconds()) / 1000,
		Usage: Spent{Input: s.Usage.Input, CachedInput: s.Usage.CachedInput, CacheWrite: s.Usage.CacheWrite, Output: s.Usage.Output, Reasoning: s.Usage.Reasoning},
	}
	if !s.Unpriced && (len(s.Turns) > 0 || s.Cost > 0) {
		// Sums of prices are shown without the noise of binary fractions.
		sum.Usage.Cost, sum.Usage.Assumed = new(math.Round(s.Cost*1e10)/1e10), math.Round(s.Assumed*1e10)/1e10
	}
	for _, call := range s.Calls {
		if call.Status == StatusDenied {
			if sum.Denied++; sum.Denials == nil {
				sum.Denials = map[string]int{}
			}
			sum.Denials[call.Name+": "+call.Rule]++
		}
	}
	for _, axis := range id.Matrix {
		sum.Matrix[axis.Name] = axis.Value
	}
	for _, c := range s.Checks {
		sum.Checks = append(sum.Checks, c.Check)
	}
	if s.Landed.Branch != "" {
		for _, c := range s.Commits {
			sum.Commits = append(sum.Commits, c.SHA)
		}
	}
	return sum
}
