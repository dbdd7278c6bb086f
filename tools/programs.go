package tools

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"hrun/policy"
	"hrun/trace"
	"hrun/trace/patch"
)

// The methods here answer for a call's programs. Only one may run at a time.

// Policy returns the rules that bind the call.
func (a *Access) Policy() *policy.Set { return a.gate.Policy }

// Connect decides on a host, and notes the decision. private says that its name
// leads to this machine or its own network. A person who is asked sees the preview.
func (a *Access) Connect(target string, private bool, preview string) error {
	req := policy.Request{Action: policy.Net, Target: target}
	d := a.gate.Policy.Decide(req)
	if private {
		d = a.gate.Policy.DecidePrivate(target)
	}
	var err error = &Denial{req, d}
	if d.Effect != policy.Deny {
		err = a.Authorize(func() string { return preview }, req)
	}
	if err == nil {
		err = a.Intend()
	}
	// There is room for every host of a real build, and none for a flood.
	const most = 1000
	c := trace.Connection{Target: fmt.Sprintf("%.300s", target), Allowed: err == nil, Rule: d.Rule}
	if i := slices.IndexFunc(a.net, func(old trace.Connection) bool { return old.Target == c.Target }); i >= 0 {
		a.net[i] = c
	} else if len(a.net) < most {
		a.net = append(a.net, c)
	}
	return err
}

// noteCommands keeps the commands among some requests, which the rules have let pass.
func (a *Access) noteCommands(requests []policy.Request) {
	// Past these, a star keeps a loop or a long text from filling the trace.
	const mostCommands, mostArgs, mostBytes = 100, 50, 200
	for _, req := range requests {
		if req.Action != policy.Exec {
			continue
		}
		if req.Args = slices.Clone(req.Args); len(a.commands) >= mostCommands {
			req.Args = append(req.Args[:1], "*")
		} else if len(req.Args) > mostArgs {
			req.Args = append(req.Args[:mostArgs], "*")
		}
		for i, arg := range req.Args {
			if len(arg) > mostBytes && i > 0 || a.gate.Masker.Holds(arg) {
				req.Args[i] = "*"
			}
		}
		if text := req.Text(); !slices.Contains(a.commands, text) && len(a.commands) < 2*mostCommands {
			a.commands = append(a.commands, text)
		}
	}
}

// Connections returns the decisions of [Access.Connect].
func (a *Access) Connections() []trace.Connection { return a.net }

// Approvals returns the answers that the call has had.
func (a *Access) Approvals() []trace.Approval { return a.approvals }

// Waiting returns the question on changes that [Access.Audit] has held back, if any.
func (a *Access) Waiting() *trace.Waiting { return a.waiting }

// Redirect refuses a shell's redirection, to a file of the workspace, that the
// audit would undo or that would find no file for a rule's sake. Links are
// left to the sandbox and the audit, since the command may have changed them.
func (a *Access) Redirect(name string, write bool) error {
	ws := a.gate.Workspace
	if ws.IsScratch(name) {
		return nil
	}
	req := policy.Request{Action: policy.Read, Target: name}
	if write {
		req.Action = policy.Write
	}
	if d := a.gate.Policy.Decide(req); d.Effect == policy.Deny {
		a.touch(name)
		return &Denial{req, d}
	}
	return nil
}

// Audit holds what programs have done to the workspace to the write rules. It
// records what they allow, undoes the rest, and returns an error that tells of
// that. With leaveNew, a new file that no rule allows stays, as scratch. If
// some need an answer and nobody is there, all are undone and held.
func (a *Access) Audit(leaveNew bool) error {
	ws := a.gate.Workspace
	survey, err := ws.Survey()
	if err != nil {
		return &Fault{fmt.Errorf("the workspace cannot be audited: %w", err)}
	}
	var (
		allowed, asked []patch.Change
		requests       []policy.Request
		undone         []error
	)
	for _, f := range survey.Findings {
		names, err := a.namesOf(f.Path, f.LinkTo)
		if err == nil {
			err = a.refuseWrite(names)
		}
		if denied := new(Denial); errors.As(err, &denied) && denied.Request.Target != f.Path {
			err = fmt.Errorf("the link %s: %w", f.Path, err)
		}
		var c patch.Change
		if err == nil {
			c, err = ws.Describe(f)
		}
		needed := requestsFor(policy.Write, names)
		switch denied := new(Denial); {
		case leaveNew && f.IsNew() && f.Obstacle == nil && (errors.As(err, &denied) || err != nil && f.LinkTo != ""):
			survey.Leave(f)
		case errors.As(err, &denied):
			undone = append(undone, err)
		case err != nil:
			undone = append(undone, fmt.Errorf("%s: %w", f.Path, err))
		case slices.ContainsFunc(needed, func(r policy.Request) bool { return a.gate.Policy.Decide(r).Effect == policy.Ask }):
			asked, requests = append(asked, c), append(requests, needed...)
		default:
			allowed = append(allowed, c)
		}
	}
	switch err, waiting := a.Authorize(a.previewOf(asked), requests...), new(trace.Waiting); {
	case err == nil:
		allowed = append(allowed, asked...)
	case errors.As(err, &waiting):
		waiting.Held, a.waiting = &trace.Held{Free: allowed, Asked: asked}, waiting
		allowed = nil
	default:
		undone = append(undone, err)
	}
	displaced, err := ws.Conclude(survey, allowed)
	if err != nil {
		return &Fault{fmt.Errorf("a command's changes cannot be undone: %w", err)}
	}
	for _, name := range displaced {
		undone = append(undone, fmt.Errorf("%s: it took the place of something that was put back", name))
	}
	for _, c := range allowed {
		a.touch(c.Path)
	}
	if len(undone) == 0 {
		return nil
	}
	return &Undone{undone}
}

// namesOf returns the paths that the rules must allow for a file: its own, and
// for a link each one that it leads through. A link is judged once, so one is
// refused whose meaning a later change could turn against the rules.
func (a *Access) namesOf(name, linkTo string) ([]string, error) {
	if linkTo == "" {
		return []string{name}, nil
	}
	ws := a.gate.Workspace
	leadsTo, err := ws.Resolve(ws.LinkTarget(name, linkTo), true)
	names := append([]string{name}, leadsTo...)
	afterClimb := slices.Collect(strings.SplitSeq(linkTo, "/"))
	for len(afterClimb) > 0 && (afterClimb[0] == ".." || afterClimb[0] == ".") {
		afterClimb = afterClimb[1:]
	}
	switch {
	case err != nil:
	case a.refuseWrite(names) != nil: // That refusal says more.
	case path.IsAbs(linkTo) && !path.IsAbs(leadsTo[0]):
		err = errors.New("a link into the workspace must be relative, to work once it is delivered")
	case slices.Contains(afterClimb, ".."):
		err = errors.New(`a link's target may have ".." only at its start`)
	case slices.ContainsFunc(names, a.gate.Policy.GuardsBeneath):
		err = errors.New("a link may not stand for a folder in which something is protected or denied")
	}
	return names, err
}

// Undone is the error of programs whose changes were not all kept.
type Undone struct {
	// Reasons has one for each.
	Reasons []error
}

func (u *Undone) Unwrap() []error { return u.Reasons }

func (u *Undone) Error() string {
	const most = 10
	lines := []string{"these changes were undone:"}
	for _, reason := range u.Reasons[:min(most, len(u.Reasons))] {
		lines = append(lines, "  "+reason.Error())
	}
	if more := len(u.Reasons) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return strings.Join(lines, "\n")
}
