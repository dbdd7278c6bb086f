package hrun

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"hrun/adapters"
	"hrun/adapters/acp"
	"hrun/internal/mask"
	"hrun/policy"
	"hrun/tools"
	"hrun/tools/fetch"
	"hrun/tools/files/text"
	"hrun/tools/shell"
	"hrun/trace"
)

// outsider is [loop.Outsider].
func (p *programs) outsider(ctx context.Context, provider string, narrow []policy.List, prompt *adapters.Message, did func(*adapters.Reply, trace.Result) error) (last *adapters.Reply, _ *trace.Ran, _ error) {
	var failure, stopped error
	ran, err := p.Host(ctx, "provider "+provider, p.Plan.Outsiders[provider], narrow, func(s *shell.Session) {
		last, failure = acp.Agent{
			In: s.In, Out: s.Out, Dir: s.Dir, CommandTime: p.Plan.Limits.CommandTime,
			Permit: func(w acp.Wish) error { return s.Permit(wishOf(w)) },
			Did: func(d acp.Deed) error {
				stopped = did(d.Reply, p.resultOf(d))
				return stopped
			},
		}.Prompt(ctx, prompt)
		if errors.Is(failure, acp.ErrEnded) {
			_, _ = s.Stop(shell.Grace) // For its own exit status, which Host returns.
		}
	})
	switch {
	case ran == nil:
		return nil, nil, err
	case failure == nil:
		ran.Code, ran.Output = 0, "" // hrun has ended it, and its log is of use only after a failure.
	case err != nil:
	case stopped != nil || ctx.Err() != nil:
		ran.Code, err = 0, failure
	case ran.Unrunnable != "" || ran.Stopped != "":
		err = fmt.Errorf("the outside agent %s: %s", provider, ran.Failure())
	case errors.Is(failure, acp.ErrEnded):
		err = fmt.Errorf("the outside agent %s: %w: %s", provider, failure, ran.Failure())
	default:
		ran.Stopped = failure.Error()
		err = fmt.Errorf("the outside agent %s: %s", provider, ran.Failure())
	}
	return last, ran, err
}

// wishOf stands in for what an agent has not said with what only a rule for anything allows.
func wishOf(w acp.Wish) shell.Wish {
	wish := shell.Wish{Read: w.Read, Write: w.Write, Script: w.Script}
	if w.Runs && w.Script == "" {
		wish.Script = "an-unnamed-command"
	}
	if address, err := url.Parse(w.URL); err == nil && w.Fetches {
		wish.Host, _ = fetch.Target(address) // What is no web address is left empty.
	}
	if w.Fetches && wish.Host == "" {
		wish.Host = "unnamed.invalid:443"
	}
	return wish
}

func (p *programs) resultOf(d acp.Deed) trace.Result {
	result := trace.Result{Status: trace.StatusOK, Text: strings.ToValidUTF8(d.Output, "\uFFFD")}
	if len(result.Text) > tools.MaxResultBytes {
		result.Text = text.Head(result.Text, tools.MaxResultBytes) + mask.Cut
	}
	for _, name := range d.Paths[:min(len(d.Paths), tools.MaxPaths)] {
		result.Paths = append(result.Paths, p.gate.Workspace.Clean(name))
	}
	if denied := new(tools.Denial); errors.As(d.Refusal, &denied) {
		result.Rule = denied.Rule
	}
	if d.Refusal != nil {
		result.Status, result.Text = trace.StatusDenied, "Denied: "+d.Refusal.Error()
	} else if d.Failed {
		result.Status = trace.StatusError
	}
	return result
}
