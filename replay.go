package hrun

import (
	"context"
	"fmt"
	"os"
	"slices"

	"hrun/policy"

	"hrun/eval"
	"hrun/eval/plan"
	"hrun/loop"
	"hrun/trace"
)

// ReplayOptions say how a run is to be replayed.
type ReplayOptions struct {
	// RunOptions' Approver and Apply have no part in a replay.
	RunOptions
	// With, if set, takes the place of the run's plan, but for its providers and its workspace's source.
	With *plan.Plan
	// Inputs give the variables from which the run's own plan's secrets are found again.
	Inputs eval.Options
}

// Replay is a run that had another's replies.
type Replay struct {
	*trace.State
	// Difference is nil if it went the same way.
	Difference *trace.Difference
	// Fed counts the calls that were not run, since their results came from outside.
	Fed int
	// Drifted is set if the run read the user's folder directly, and that has changed.
	Drifted bool
}

// Replay runs the run that a name stands for again, from where it started, with its
// recorded replies and real tools and checks. It calls no model and lands nothing. The
// replay is stored as a run of its own. Errors are as for [Harness.Resume].
func (h *Harness) Replay(ctx context.Context, name string, opts ReplayOptions) (*Replay, error) {
	id, err := h.Store.Find(name)
	if err != nil {
		return nil, err
	}
	s := &setup{harness: h, opts: RunOptions{Sandbox: opts.Sandbox}, id: newID()}
	if s.past, err = h.recall(id); err != nil {
		return nil, err
	}
	was := s.past
	if !s.hasStarted() {
		return nil, refuse("run %s never started, so there is nothing to replay", id)
	}
	if opts.With != nil {
		s.plan = new(*opts.With)
		s.plan.Workspace.Dir, s.plan.Workspace.Repo, s.plan.Workspace.Ref = was.plan.Workspace.Dir, was.plan.Workspace.Repo, was.plan.Workspace.Ref
		s.plan.Defining = slices.Concat(s.plan.Defining, was.plan.Defining)
		s.plan.Neighbours, s.plan.Given = was.plan.Neighbours, was.plan.Given
		err = checkCeilings(newReviewer(), opts.With)
	} else {
		s.plan, err = revive(was, opts.Inputs)
	}
	if err != nil {
		return nil, err
	}

	var events []trace.Event
	s.opts.Observe = func(e trace.Event) {
		if e.Seq > 0 {
			events = append(events, e)
		}
		if opts.Observe != nil {
			opts.Observe(e)
		}
	}
	journal, err := h.Store.Lease(s.id)
	if err != nil {
		return nil, err
	}
	defer journal.Close()
	s.recording = &loop.Recording{Run: was.state, Events: was.events}
	state, err := s.drive(ctx, journal, &loop.Run{Recording: s.recording})
	if err != nil {
		return nil, err
	}
	difference := trace.Compare(was.events, events)
	if difference == nil && opts.With != nil {
		difference = s.doubt()
	}
	return &Replay{state, difference, s.recording.Fed, s.recording.Drifted}, nil
}

// doubt returns what keeps a replay under another plan from showing that the run would
// have gone the same way, or nil.
func (s *setup) doubt() *trace.Difference {
	was := s.past.state
	if call := s.recording.Unseen; call != nil && s.withholds() {
		return &trace.Difference{Step: call.Step, What: call.What, Recorded: "it may have acted outside the run, so it is not run again",
			Now: "cannot be decided: these rules take away files or variables that it may have used"}
	}
	for _, c := range s.plan.AllChecks() {
		if c.Judge != nil && !slices.ContainsFunc(s.past.plan.AllChecks(), func(old *plan.Check) bool {
			return old.Name == c.Name && old.Judge != nil && old.Judge.Rubric == s.masker.String(c.Judge.Rubric)
		}) {
			return &trace.Difference{Step: len(was.Turns), What: fmt.Sprintf("check %q", c.Name), Recorded: "a verdict by another rubric", Now: "cannot be decided: a replay asks no model"}
		}
	}
	used := plan.Limits{Tokens: was.Charged, Cost: was.Cost}.All()
	for i, limit := range s.plan.Limits.All() {
		if used[i].Amount > 0 && used[i].Exceeds(limit) {
			return &trace.Difference{Step: len(was.Turns), What: "outcome", Recorded: "it used " + limit.Name + " = " + used[i].String(), Now: "limit: " + limit.Name}
		}
	}
	return nil
}

// withholds reports whether a program may have had anything under the past plan's rules
// that it lacks under this one's, and that no trace tells of.
func (s *setup) withholds() bool {
	home, _ := os.UserHomeDir() // Only a rule with "~" needs it, and fails without.
	place := policy.Place{Workspace: s.plan.Workspace.Dir, Home: home}
	then, thenErr := policy.New(s.past.plan.Policy, place)
	now, nowErr := policy.New(s.plan.Policy, place)
	if thenErr != nil || nowErr != nil {
		return true
	}
	for _, action := range []policy.Action{policy.Read, policy.Env} {
		if lost, known := policy.Gains(now, then, action); len(lost) > 0 || !known {
			return true
		}
	}
	return slices.ContainsFunc(then.Outside(policy.Write), func(grant policy.Outside) bool {
		return !slices.ContainsFunc(now.Outside(policy.Write), func(kept policy.Outside) bool { return kept.Path == grant.Path && kept.Tree == grant.Tree })
	})
}
