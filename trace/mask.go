package trace

import (
	"slices"

	"hrun/internal/mask"
	"hrun/policy"
)

// Mask hides secrets in the free text of a body. Names of hrun's own, such as
// a status, stay as they are even if a secret happens to equal one.
func Mask(body Body, m *mask.Masker) {
	if m == nil {
		return
	}
	texts := func(all ...*string) {
		for _, text := range all {
			*text = m.String(*text)
		}
	}
	switch b := body.(type) {
	case *Started:
		texts(&b.Model)
	case *Prepared:
		texts(&b.Model)
	case *Said:
		texts(&b.Text)
	case *Replied:
		message := *b.Message
		message.Calls = slices.Clone(message.Calls)
		texts(&message.Text, &message.Thinking, &b.Notice, &b.Model)
		for i := range message.Calls {
			call := &message.Calls[i]
			call.Args = m.JSON(call.Args)
			texts(&call.Name, &call.Malformed)
		}
		b.Message = &message
	case *CallEnded:
		texts(&b.Tool)
		maskResult(&b.Result, m)
	case *Ran:
		if texts(&b.Output, &b.Unrunnable, &b.Stopped, &b.Undone); b.Exit != nil {
			texts(&b.Exit.Stdout, &b.Exit.Stderr)
		}
		maskResult(&Result{Net: b.Net, Approvals: b.Approvals}, m)
	case *Hooked:
		Mask(&b.Ran, m)
	case *Listed:
		for i := range b.Tools {
			texts(&b.Tools[i])
		}
	case *Answered:
		texts(&b.Note)
	case *Requested:
		texts(&b.Model)
	case *Setback:
		texts(&b.Message, &b.Model)
	case *Lost:
		texts(&b.Model)
	case *Summarized:
		if texts(&b.Text); b.Charge != nil {
			texts(&b.Model)
		}
	case *Waiting:
		texts(&b.Question.Preview)
		if maskRequests(b.Question.Requests, m); b.Held != nil {
			maskResult(&b.Held.Result, m)
		}
	case *NodeLeft:
		texts(&b.Reason)
		if b.Output = m.JSON(b.Output); b.Decision != nil {
			texts(&b.Decision.Note)
		}
	case *Delegated:
		maskResult(&Result{Approvals: b.Approvals}, m)
	case *Returned:
		texts(&b.Text)
	case *Critiqued:
		Mask(&b.Checked, m)
	case *Voted:
		Mask(&b.Checked, m)
	case *Checked:
		texts(&b.Detail, &b.Feedback)
	case *Commit:
		texts(&b.Author, &b.Email)
	case *Landed:
		texts(&b.Branch)
	case *Ended:
		texts(&b.Reason, &b.Detail)
	}
}

func maskResult(r *Result, m *mask.Masker) {
	r.Text = m.String(r.Text)
	for _, list := range [][]string{r.Paths, r.Commands} {
		for i := range list {
			list[i] = m.String(list[i])
		}
	}
	for i := range r.Net {
		r.Net[i].Target = m.String(r.Net[i].Target)
	}
	for _, approval := range r.Approvals {
		maskRequests(approval.Requests, m)
	}
}

func maskRequests(requests []policy.Request, m *mask.Masker) {
	for i := range requests {
		r := &requests[i]
		r.Target, r.Args = m.String(r.Target), slices.Clone(r.Args)
		for j := range r.Args {
			r.Args[j] = m.String(r.Args[j])
		}
	}
}
