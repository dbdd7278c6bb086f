package shell

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"time"

	"hrun/eval/plan"
	"hrun/policy"
	"hrun/tools"
	"hrun/tools/shell/interpreter"
	"hrun/trace"
)

const (
	// forever is the time of a program that the run's own limit bounds.
	forever = 100 * 365 * 24 * time.Hour
	// Grace is long enough for a program to save its work once its input has closed.
	Grace = 2 * time.Second
)

// Session is a program that is spoken to over its standard streams. Both close when it ends.
type Session struct {
	In  io.WriteCloser
	Out io.ReadCloser
	// Dir is the folder in which it started, as it sees that.
	Dir string

	runner *Runner
	*declared
	kill  context.CancelFunc
	ended chan struct{}
	ran   *trace.Ran
	err   error
}

func (r *Runner) start(ctx context.Context, d *declared) (*Session, error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, &tools.Fault{Err: err}
	}
	out, stdout := io.Pipe()
	s := &Session{In: in, Out: out, Dir: path.Join(r.root.At, d.dir), runner: r, declared: d, ended: make(chan struct{})}
	ctx, s.kill = context.WithCancel(ctx)
	d.stdin, d.stdout = stdin, stdout
	started := make(chan struct{})
	go func() {
		s.ran, s.err = r.execute(ctx, d, func() { close(started) })
		close(s.ended)
		stdin.Close()
		stdout.Close()
	}()
	select {
	case <-started:
	case <-s.ended:
		if s.err != nil {
			_, err = s.Stop(0)
		}
	}
	return s, err
}

// Stop closes the program's input, gives it some time to end by itself, and returns once it is dead.
func (s *Session) Stop(grace time.Duration) (*trace.Ran, error) {
	s.In.Close()
	select {
	case <-s.ended:
	case <-time.After(grace):
	}
	s.kill()
	s.Out.Close()
	if <-s.ended; s.err == nil {
		s.runner.blame(s.ran, s.declared)
	}
	return s.ran, s.err
}

// Serve starts a server, which stays until it is stopped or ctx ends. It cannot change the workspace.
func (r *Runner) Serve(ctx context.Context, name string, program *plan.Program) (*Session, error) {
	d := r.declare(r.Gate.Unattended().For(ctx, name, r.rules[program], false), name, program, cacheOf(name))
	d.readOnly, d.timeout = true, forever
	return r.start(ctx, d)
}

// ServeOnce starts a server for one call, which use makes before it stops the server. With writes, that may
// change the workspace, and undone tells of what the rules did not allow.
func (r *Runner) ServeOnce(ctx context.Context, access *tools.Access, name string, program *plan.Program, writes bool, use func(*Session)) (undone, err error) {
	d := r.declare(access, name, program, cacheOf(name))
	d.readOnly, d.timeout = !writes, forever
	_, undone, err = r.audited(d, func() (*trace.Ran, error) { return r.converse(ctx, d, use) })
	return undone, err
}

// Host has an outside agent work for as long as use takes, under some rules beside the task's, and audits its changes as a stage's.
func (r *Runner) Host(ctx context.Context, name string, program *plan.Program, narrow []policy.List, use func(*Session)) (*trace.Ran, error) {
	gate, err := r.Gate.Narrowed(r.Plan.Policy, narrow)
	if err != nil {
		return nil, err
	}
	rules, err := r.rulesOf(program, narrow)
	if err != nil {
		return nil, err
	}
	d := r.declare(gate.For(ctx, name, rules, false), name, program, agentCache)
	d.timeout = cmp.Or(program.Timeout, forever)
	return r.work(d, func() (*trace.Ran, error) { return r.converse(ctx, d, use) })
}

func (r *Runner) converse(ctx context.Context, d *declared, use func(*Session)) (*trace.Ran, error) {
	s, err := r.start(ctx, d)
	if err != nil {
		return nil, err
	}
	defer s.kill()
	use(s)
	return s.Stop(0)
}

// Wish is what an outside agent asks leave for.
type Wish struct {
	Read, Write []string
	// Script is shell text, and Host has a port.
	Script, Host string
}

// Permit returns the rules' refusal of a wish, if they have one. A change that needs an answer is left to the audit.
func (s *Session) Permit(w Wish) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var refusals []error
	for i, name := range append(w.Read, w.Write...) { //nolint:gocritic // Neither is used again.
		if !path.IsAbs(name) {
			name = path.Join(s.Dir, name)
		}
		refusals = append(refusals, s.runner.redirect(s.access, path.Clean(name), i >= len(w.Read)))
	}
	none := func() string { return "" }
	if w.Host != "" {
		refusals = append(refusals, s.access.Authorize(none, policy.Request{Action: policy.Net, Target: w.Host}))
	}
	if w.Script != "" {
		script, err := interpreter.Parse(w.Script)
		if err == nil {
			err = foresee(s.access, script, none)
		}
		refusals = append(refusals, err)
	}
	return errors.Join(refusals...)
}
