package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hrun/eval/plan"

	"hrun/trace/patch"
)

// Difference is where a replay first went another way than its run.
type Difference struct {
	// Step is 0 before the first reply.
	Step int `json:"step"`
	// What is such as `call 2 (bash)`, `file a.go`, `check "tests"` or "outcome".
	What     string `json:"what"`
	Recorded string `json:"recorded"`
	Now      string `json:"now"`
}

// Name is what a [Difference] calls the call.
func (c *CallEnded) Name() string { return fmt.Sprintf("call %d (%s)", c.Index+1, c.Tool) }

// observation is one thing on which a run and its replay should agree.
type observation struct {
	subject
	step int
	// value is compared, and shown unless there is a text.
	value, text string
	// spare is set for a pass, which is no difference if the other run has nothing of the kind.
	spare bool
}

// subject goes by each conversation's own count of replies, or node's of visits, since
// sub-agents that run side by side take their steps in any order.
type subject struct {
	scope       string
	turn, visit int
	what        string
}

// noise matches what a program prints differently each time: how long it took, the
// run's own folder, and the file that keeps a long output.
var noise = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\(cached\)|\b\d+\.\d+ ?(ns|µs|us|ms|s|secs?|seconds?)\b|(?:\(|\bin )\d+ ?m?s\b|\bduration_ms:? [\d.]+|\[\d+ bytes, lines .* are left out.*\]|/runs/[0-9a-f]{12}\b`)
})

func observe(events []Event) (order []subject, all map[subject]observation) {
	all = map[subject]observation{}
	step, turns, visits, stage := 0, map[string]int{}, map[string]int{}, ""
	for _, e := range events {
		// A resumed run may have two words on one thing, and the later stands.
		note := func(what string, o observation) {
			o.subject, o.step = subject{e.Scope, turns[e.Scope], visits[e.Scope], what}, cmp.Or(o.step, step)
			if _, known := all[o.subject]; !known {
				order = append(order, o.subject)
			}
			all[o.subject] = o
		}
		verdict := func(what string, c Check) {
			note(what, observation{value: string(c.Status), text: strings.TrimSpace(string(c.Status) + "\n" + c.Detail), spare: c.Status == CheckPassed})
		}
		switch b := e.Body.(type) {
		case *Replied:
			step = b.Step
			turns[e.Scope]++
		case *NodeEntered:
			visits[e.Scope]++
			stage = b.Stage
		case *NodeLeft:
			if stage != "" && e.Scope == plan.StageID(stage) {
				note(e.Scope, observation{value: strings.TrimSpace(string(b.Status()) + "\n" + string(b.Output))})
			}
		case *CallEnded:
			if !b.Unrun {
				note(b.Name(), observeCall(b))
			}
		case *FilesChanged:
			for _, c := range b.Changes {
				note("file "+c.Path, observation{value: describe(c.After)})
			}
		case *Checked:
			verdict(fmt.Sprintf("check %q", b.Name), b.Check)
		case *Critiqued:
			verdict(fmt.Sprintf("critic %q", b.Name), b.Check)
		}
	}
	if end, ok := events[len(events)-1].Body.(*Ended); ok {
		o := observation{subject: subject{what: "outcome"}, step: step, value: string(end.Outcome), text: strings.TrimSuffix(string(end.Outcome)+": "+end.Reason, ": ")}
		order, all[o.subject] = append(order, o.subject), o
	}
	return order, all
}

func observeCall(c *CallEnded) observation {
	text := c.Text
	if len(c.Approvals) > 0 || c.Tool == plan.DelegateTool {
		text, _, _ = strings.Cut(text, NoteHeading)
	}
	o := observation{step: c.Step, value: string(c.Status), text: string(c.Status) + "\n" + text}
	// A denial quotes its rule's place, which an edit moves.
	if c.Status != StatusDenied {
		o.value = o.text
	}
	if len(c.Commands) > 0 {
		o.value = noise().ReplaceAllString(o.value, "")
	}
	return o
}

func describe(v *patch.Version) string {
	switch {
	case v == nil:
		return "removed"
	case v.Executable():
		return fmt.Sprintf("executable content %.12s", v.Hash)
	}
	return fmt.Sprintf("content %.12s", v.Hash)
}

// Compare returns the first difference between a run and its replay, or nil. A check
// that only one of them has is one only if it fails.
func Compare(recorded, replayed []Event) *Difference {
	was, then := observe(recorded)
	is, now := observe(replayed)
	// What both have comes before what only the recording has in the same step, and the outcome last.
	all := slices.Concat(is, was)
	last := func(o subject) int { return map[bool]int{true: 1}[o.what == "outcome"] }
	step := func(o subject) int {
		if recorded, has := then[o]; has && (o.what != "outcome" || now[o].value == "") {
			return recorded.step
		}
		return now[o].step
	}
	slices.SortStableFunc(all, func(a, b subject) int { return cmp.Or(cmp.Compare(step(a), step(b)), cmp.Compare(last(a), last(b))) })
	_, ended := recorded[len(recorded)-1].Body.(*Ended)
	for _, o := range all {
		a, b := then[o], now[o]
		alone := (a.value == "" || b.value == "") && (a.spare || b.spare || o.what == "outcome" && !ended)
		if a.value != b.value && !alone {
			return &Difference{Step: step(o), What: o.what, Recorded: cmp.Or(a.text, a.value, "nothing"), Now: cmp.Or(b.text, b.value, "nothing")}
		}
	}
	return nil
}
