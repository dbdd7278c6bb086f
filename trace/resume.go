package trace

import (
	"slices"
	"time"

	"hrun/trace/patch"
)

// The events here let a run stop at any point, and go on later.

// Resumed says that a new process drives the run. It takes back the results of
// calls that never ran, and the verdicts of checks that could not.
type Resumed struct {
	// PlanKeys are set if the plan is another from here on, as when its limits have been raised.
	PlanKeys
	// ForkOf is set where the events so far are a copy of another run's.
	ForkOf string `json:"fork_of,omitempty"`
	// FollowUp is set where a person has more to say, and the attempts start afresh.
	FollowUp bool `json:"follow_up,omitempty"`
	// Apply is the folder to which a successful result is to go, if any.
	Apply string `json:"apply,omitempty"`
}

// Answered is a person's answer to the question that the run waited on.
type Answered struct {
	Granted bool   `json:"granted"`
	Note    string `json:"note,omitempty"`
}

// NoteHeading comes between a call's result and the note of an answer.
const NoteHeading = "\nThe person who was asked says: "

// Answer is an answer with its question.
type Answer struct {
	Waiting
	Answered
	// turn is set once the call that asked has ended, and counts the replies of its conversation.
	turn int
}

// LatestAnswer returns the last answer for the call under way, or the zero Answer.
func (s *State) LatestAnswer() Answer {
	if n := len(s.Answers); n > 0 && s.Answers[n-1].turn == 0 {
		return s.Answers[n-1]
	}
	return Answer{}
}

// Held is a command that has ended, and whose changes wait for an answer. It is
// never run again, so what is approved is just what was shown.
type Held struct {
	// Result is the call's if the answer is yes.
	Result Result `json:"result"`
	// Free are the changes that need no approval.
	Free  []patch.Change `json:"free,omitempty"`
	Asked []patch.Change `json:"asked"`
}

// Reaching says that the call under way is about to act outside the run, by a
// connection or a write. It is on disk first, and such a call is never repeated.
type Reaching struct{}

// Requested is the worst case of a request that is about to be sent under a limit on
// tokens or cost. It is charged if the run dies before the reply is recorded.
type Requested struct{ Charge }

// Staged is the paths whose changes a call put in git's index.
type Staged struct {
	Paths []string `json:"paths"`
}

func (*Resumed) Kind() Kind   { return "resumed" }
func (*Answered) Kind() Kind  { return "answered" }
func (*Reaching) Kind() Kind  { return "reaching" }
func (*Requested) Kind() Kind { return "requested" }
func (*Staged) Kind() Kind    { return "staged" }

// Resumable reports whether a run can go on from an outcome.
func (o Outcome) Resumable() bool {
	return !o.Succeeded() && o != Failed && o != GaveUp && o != Skipped
}

func (s *State) applyResumed(r *Resumed, at time.Time) {
	if r.Plan != "" {
		s.Started.PlanKeys = r.PlanKeys
	}
	if r.ForkOf != "" {
		s.ForkOf, s.Began, s.Landed, s.Started.Batch = r.ForkOf, at, Landed{}, ""
	}
	if r.FollowUp {
		s.Taken, s.Checks, s.Waiting, s.Answers = map[string]int{}, nil, nil, nil
	}
	// Every provider has failed, so the first is as good as any.
	if s.Ended.ErrorClass != "" {
		clear(s.Fallbacks)
	}
	s.Started.Apply, s.Ended = r.Apply, Ended{}
	s.Checks = slices.DeleteFunc(s.Checks, func(c Checked) bool { return c.Status == CheckError })
	s.takeBackUnrun()
}

// Through returns a run's events up to the end of a step's calls. Step 0 ends with the prompt.
func Through(events []Event, step int) []Event {
	end, open := 0, false
	for i, e := range events {
		switch b := e.Body.(type) {
		case *Replied:
			if b.Step > step {
				return events[:end]
			}
			end, open = i+1, true
		case *NodeLeft:
			open = false
		case *CallStarted, *Reaching, *Waiting, *Answered, *CallEnded, *FilesChanged, *Staged, *Commit, *Critiqued:
			if open && e.Scope == events[end-1].Scope {
				end = i + 1
			}
		case *Said:
			if b.Cause == CausePrompt && end == 0 {
				end = i + 1
			}
		}
	}
	return events[:end]
}

// ChangesOf returns what one step did to the files. Step 0 is the programs before the first.
func ChangesOf(events []Event, step int) []patch.Change {
	var sum patch.Patch
	at := 0
	for _, e := range events {
		switch b := e.Body.(type) {
		case *Replied:
			at = b.Step
		case *CallEnded:
			at = b.Step
		case *NodeEntered:
			if at > 0 {
				at = -1
			}
		case *FilesChanged:
			if at == step {
				sum.Add(b.Changes...)
			}
		}
	}
	return sum.Changes()
}
