package plan

import (
	"cmp"
	"maps"
	"slices"
)

// Kind is what a node does.
type Kind string

// The kinds of node.
const (
	// KindCommand runs a program. One that is no stage readies the workspace, and
	// if that fails the run is an error.
	KindCommand Kind = "command"
	// KindAgent talks to a model until it says that it is done.
	KindAgent Kind = "agent"
	// KindVerify runs checks, and holds if all of them do. That of a task with a
	// commit block also requires that the work is, or can be, committed.
	KindVerify Kind = "verify"
	// KindGate asks a person, and holds if they approve.
	KindGate Kind = "gate"
	// KindCommit makes the commit, if the task has a message for it, and puts
	// the run's commits on their branch.
	KindCommit Kind = "commit"
)

// Node is one step of the loop graph.
type Node struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Stage names the one of which the node is a part, if any, and Limits are that stage's.
	Stage  string `json:"stage,omitempty"`
	Limits Limits `json:"limits,omitzero"`
	// When, if set, must hold, or the node is skipped. A retry does not ask.
	When *Expr `json:"when,omitempty"`

	// Answers is set for an agent stage that can write, or for each if none can.
	Answers bool `json:"answers,omitempty"`

	Agent   *Agent   `json:"agent,omitempty"`
	Program *Program `json:"program,omitempty"`
	// Output is the type of what the program prints, if it has one.
	Output  *Output `json:"output,omitempty"`
	Gate    *Gate   `json:"gate,omitempty"`
	Checks  []Check `json:"checks,omitempty"`
	Purpose Purpose `json:"purpose,omitempty"`
}

// StageID is the id of a stage's first node. Those of its others go on from it after a slash.
func StageID(name string) string { return "stage." + name }

// IsSetup reports whether the node readies the workspace.
func (n *Node) IsSetup() bool { return n.Program != nil && n.Stage == "" }

// Gate is a question to a person.
type Gate struct {
	Show     string    `json:"show,omitempty"`
	LateShow *Template `json:"late_show,omitempty"`
}

// Purpose says what a verify node's checks are for.
type Purpose string

const (
	// ToGuide checks send their failures back to the agent.
	ToGuide Purpose = ""
	// ToFailFirst checks run before the agent. If one holds, the run is an error.
	ToFailFirst Purpose = "fails_first"
	// ToGrade checks run once, at the end, and add to the verdicts before them.
	ToGrade Purpose = "grade"
	// ToFail is for the node that never holds, to which a route to "fail" leads.
	ToFail Purpose = "fail"
)

// Condition says after which end of a node an edge is taken.
type Condition string

// The ways in which a node ends without ending the run. OnEither is one of the first two.
const (
	OnOK      Condition = "ok"
	OnFailed  Condition = "failed"
	OnSkipped Condition = "skipped"
	OnEither  Condition = "either"
)

// Edge leads from one node to the next. A run takes the first edge whose
// conditions hold and whose bound is not used up. Where there is none it ends:
// in failure after a node that failed, and otherwise in success.
type Edge struct {
	From string    `json:"from"`
	To   string    `json:"to"`
	On   Condition `json:"on"`
	When *Expr     `json:"when,omitempty"`
	// Max is how often the edge may be taken, or 0 for no bound. Every edge that
	// goes back has one, so every run ends.
	Max int `json:"max,omitempty"`
	// Bound, if set, is a name that the edges share that count against one Max.
	Bound string `json:"bound,omitempty"`
	// Route is set for one that the file has. If its bound is used up, the run ends. Any
	// other that has a bound is a retry.
	Route bool `json:"route,omitempty"`
	// PerVisit counts anew whenever To is entered by another edge.
	PerVisit bool `json:"per_visit,omitempty"`
	// Latest is set where, of a node's edges that have it, only that to the last stage to have run holds, and
	// none after a gate has been rejected.
	Latest bool `json:"latest,omitempty"`
}

// Counter is the name under which it is counted.
func (e *Edge) Counter() string { return cmp.Or(e.Bound, e.From+">"+e.To) }

// IsRetry reports whether it begins a new attempt.
func (e *Edge) IsRetry() bool { return e.Max > 0 && !e.Route }

// Index returns the place of the node with this id, or -1.
func (p *Plan) Index(id string) int {
	for i := range p.Nodes {
		if p.Nodes[i].ID == id {
			return i
		}
	}
	return -1
}

// Node returns the node with this id, which must exist.
func (p *Plan) Node(id string) *Node { return &p.Nodes[p.Index(id)] }

// Countless stands for any count that is as high or higher.
const Countless = 1e15

// MostVisits is the sum of [Plan.Visits].
func (p *Plan) MostVisits() (sum int) {
	for _, visits := range p.Visits() {
		sum = min(sum+visits, Countless)
	}
	return sum
}

// MostSteps is the limit on steps, unless the stages' own leave fewer.
func (p *Plan) MostSteps() (sum int) {
	for i := range p.Nodes {
		n := &p.Nodes[i]
		if talks := len(p.LeadsAt(n)) > 0; talks && n.Limits.Steps == 0 {
			return p.Limits.Steps
		} else if n.Agent != nil {
			sum += n.Limits.Steps
		}
	}
	return min(sum, p.Limits.Steps)
}

// Visits returns, for each node, the most times that a run can enter it. To come to one
// again, a run must take an edge that leads back to it or across it.
func (p *Plan) Visits() []int {
	type span struct{ first, last, times int }
	spans, attempts := map[string]span{}, map[int]int{}
	for _, e := range p.Edges {
		from, to := p.Index(e.From), p.Index(e.To)
		if s, known := spans[e.Counter()]; e.PerVisit {
			attempts[from], attempts[to] = e.Max, e.Max
		} else if to <= from && known {
			spans[e.Counter()] = span{min(s.first, to), max(s.last, from), e.Max}
		} else if to <= from {
			spans[e.Counter()] = span{to, from, e.Max}
		}
	}
	visits := make([]int, len(p.Nodes))
	for i := range visits {
		entries := 1.0
		for _, s := range spans {
			if s.first <= i && i <= s.last {
				entries += float64(s.times)
			}
		}
		visits[i] = int(min(entries*float64(1+attempts[i]), Countless))
	}
	return visits
}

// FirstAgent returns the agent that speaks first, or nil.
func (p *Plan) FirstAgent() *Agent {
	for _, n := range p.Nodes {
		if n.Agent != nil {
			return n.Agent
		}
	}
	return nil
}

// AllAgents returns those of the nodes, and then the sub-agents by name.
func (p *Plan) AllAgents() (all []*Agent) {
	for i := range p.Nodes {
		if agent := p.Nodes[i].Agent; agent != nil {
			all = append(all, agent)
		}
	}
	if len(p.Agents) > 0 {
		for _, name := range slices.Sorted(maps.Keys(p.Agents)) {
			all = append(all, p.Agents[name])
		}
	}
	return all
}

// Reach returns an agent and all to which it can delegate, directly or through others.
func (p *Plan) Reach(from *Agent) []*Agent {
	all := []*Agent{from}
	for i := 0; i < len(all); i++ {
		for _, name := range all[i].Agents {
			if !slices.Contains(all, p.Agents[name]) {
				all = append(all, p.Agents[name])
			}
		}
	}
	return all
}

// AllChecks returns those of the nodes with their voters, and then the critics.
func (p *Plan) AllChecks() (all []*Check) {
	for _, n := range p.Nodes {
		for i := range n.Checks {
			all = append(all, n.Checks[i].Parts()...)
		}
	}
	for _, agent := range p.AllAgents() {
		for i := range agent.Critics {
			all = append(all, &agent.Critics[i].Check)
		}
	}
	return all
}

// Leads returns the providers with which some conversation starts, as opposed to fallbacks.
// "" stands for one that is left to the operator.
func (p *Plan) Leads() (names []string) {
	for i := range p.Nodes {
		for _, name := range p.LeadsAt(&p.Nodes[i]) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// LeadsAt is [Plan.Leads] for one node, and may name a provider twice.
func (p *Plan) LeadsAt(n *Node) (names []string) {
	if n.Agent != nil {
		names = append(names, n.Agent.Provider)
		for _, agent := range p.Reach(n.Agent) {
			names = append(names, agent.Providers()...)
		}
	}
	for i := range n.Checks {
		names = append(names, n.Checks[i].Providers()...)
	}
	return names
}

// Checks reports whether a stage has checks of its own, or for "" the task.
func (p *Plan) Checks(stage string) bool {
	return slices.ContainsFunc(p.Nodes, func(n Node) bool { return n.Stage == stage && len(n.Checks) > 0 })
}

// HasSetups reports whether programs run before the agent.
func (p *Plan) HasSetups() bool { return len(p.Nodes) > 0 && p.Nodes[0].IsSetup() }

// Programs returns those that the plan declares, in no fixed order.
func (p *Plan) Programs() []*Program {
	var programs []*Program
	for _, n := range p.Nodes {
		if n.Program != nil {
			programs = append(programs, n.Program)
		}
	}
	for _, c := range p.AllChecks() {
		if c.Program != nil {
			programs = append(programs, c.Program)
		}
	}
	for _, hook := range p.Hooks {
		programs = append(programs, hook.Program)
	}
	for _, tool := range p.Tools {
		programs = append(programs, tool.Program)
	}
	for _, server := range p.Servers {
		if server.Program != nil {
			programs = append(programs, server.Program)
		}
	}
	for _, program := range p.Outsiders {
		programs = append(programs, program)
	}
	return programs
}

// Offers reports whether any agent gets a tool.
func (p *Plan) Offers(tool string) bool {
	for _, agent := range p.Agents {
		if !agent.Inherits && agent.Offers(tool) {
			return true
		}
	}
	return slices.ContainsFunc(p.Nodes, func(n Node) bool { return n.Agent != nil && n.Agent.Offers(tool) })
}
