package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"hrun/eval/plan"
	"hrun/policy"
	"hrun/tools"
	"hrun/tools/workspace"
	"hrun/trace"
)

// declared is the job of a program that the task declares.
type declared struct {
	job
	name    string
	program *plan.Program
	// out has all that it printed, but for a session's standard output.
	out output
	// notFound has the names that a script's prelude reports.
	notFound strings.Builder
}

// declare returns a job with a home of its own. Variables with run-time values are left for later.
func (r *Runner) declare(access *tools.Access, name string, p *plan.Program, cache string) *declared {
	r.homes++
	d := &declared{name: name, program: p, job: job{
		access: access, args: p.Command, dir: p.Dir, timeout: cmp.Or(p.Timeout, r.Plan.Limits.CommandTime), home: fmt.Sprint("program", r.homes), cache: cache,
	}}
	if d.out.job = &d.job; len(p.LateEnv) == 0 {
		d.env = p.Env
	}
	return d
}

func (r *Runner) runDeclared(ctx context.Context, d *declared) (*trace.Ran, error) {
	ran, err := r.execute(ctx, d, func() {})
	if err == nil {
		r.blame(ran, d)
	}
	return ran, err
}

// execute is [Runner.run] for a declared program. Once it has called started, it touches nothing that others do.
func (r *Runner) execute(ctx context.Context, d *declared, started func()) (_ *trace.Ran, err error) {
	if d.env == nil && len(d.program.LateEnv) > 0 {
		if d.env, err = r.Env(d.program); err != nil {
			return nil, err
		}
	}
	defer workspace.RemoveAll(r.folder(d.home, "").Host) //nolint:errcheck // The end of the run removes what is left.
	var listening sync.WaitGroup
	var reader *os.File
	if script := d.program.Script; script != "" {
		d.args = []string{"bash", "-c", prelude + script, scriptName}
		if reader, d.channel, err = os.Pipe(); err != nil {
			return nil, err
		}
		defer reader.Close()
		listening.Go(func() {
			_, _ = io.CopyN(&d.notFound, reader, 4096) // The first name is enough.
			_, _ = io.Copy(io.Discard, reader)
		})
	}
	stdout, stderr := &stream{of: &d.out}, &stream{of: &d.out}
	d.stdout, d.stderr = cmp.Or[io.Writer](d.stdout, stdout), stderr
	began := time.Now()
	end, err := r.run(ctx, &d.job, started)
	if d.channel != nil {
		d.channel.Close()
		_ = reader.SetReadDeadline(time.Now().Add(time.Second)) // Only a process that escaped could still write.
		listening.Wait()
	}
	if err != nil {
		return nil, err
	} else if end.waiting != nil {
		return nil, end.waiting
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return &trace.Ran{
		Name: d.name, Code: end.Code, Stopped: end.stopped, Unrunnable: end.NotStarted, Net: d.access.Connections(), Approvals: d.access.Approvals(),
		Output: shorten(r.Gate.Masker.String(strings.ToValidUTF8(d.out.all.String(), "\uFFFD")), func(int) string { return "" }),
		Stdout: stdout.text.String(), Stderr: stderr.text.String(), Millis: int(time.Since(began).Milliseconds()),
	}, nil
}

// veil readies the workspace for programs that are to be audited, without the files that are kept
// from their agent. unveil returns a refusal for each thing that had taken the place of one.
func (r *Runner) veil(access *tools.Access) (unveil func() (refusals []error, err error), err error) {
	if err := r.ws.Settle(); err != nil {
		return nil, &tools.Fault{Err: err}
	}
	putBack, err := access.Veil()
	if err != nil {
		return nil, &tools.Fault{Err: err}
	}
	return func() (refusals []error, _ error) {
		displaced, err := putBack()
		if err != nil {
			return nil, &tools.Fault{Err: fmt.Errorf("the files that this agent may not read cannot be put back: %w", err)}
		}
		for _, name := range displaced {
			refusals = append(refusals, &tools.Denial{Request: policy.Request{Action: policy.Write, Target: name}, Decision: policy.Decision{
				Effect: policy.Deny, Rule: policy.RuleDefault, Why: "it took the place of something that may not be read, and was undone",
			}})
		}
		return refusals, nil
	}, nil
}

// audited has run see a program to its end, and holds its changes to the rules. undone tells of
// those that were not kept. After any other error none is.
func (r *Runner) audited(d *declared, run func() (*trace.Ran, error)) (ran *trace.Ran, undone, err error) {
	unveil, err := r.veil(d.access)
	if err != nil {
		return nil, nil, err
	}
	ran, err = run()
	displaced, veilErr := unveil()
	if err = cmp.Or(veilErr, err); err != nil {
		if undoErr := r.ws.Undo(); undoErr != nil {
			err = &tools.Fault{Err: errors.Join(err, undoErr)}
		}
		return nil, nil, err
	}
	if undone = d.access.Audit(false); undone != nil && !errors.As(undone, new(*tools.Undone)) {
		return nil, nil, undone
	}
	ran.Approvals = d.access.Approvals()
	return ran, errors.Join(append(displaced, undone)...), nil
}

// work is [Runner.audited] for a program that is no call. With a [*trace.Waiting] that holds its changes, it has ended.
func (r *Runner) work(d *declared, run func() (*trace.Ran, error)) (*trace.Ran, error) {
	ran, undone, err := r.audited(d, run)
	if undone != nil {
		ran.Undone = undone.Error()
	}
	if w := d.access.Waiting(); w != nil && err == nil {
		return ran, w
	}
	return ran, err
}
