package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"hrun/tools/shell/interpreter"

	"hrun/internal/paths"

	"hrun/policy"
	"hrun/tools"
	"hrun/tools/sandbox"
)

// ToolName is the name of the tool that runs commands.
const ToolName = "bash"

// maxCommandBytes is far more than a model writes in one reply.
const maxCommandBytes = 1 << 20

type bashArgs struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout,omitempty" doc:"seconds"`
}

// Tool returns the bash tool. The runner may be nil where it is never offered.
func Tool(r *Runner) tools.Tool {
	return tools.NewCommand(tools.Tool{
		Name: ToolName, Needs: policy.Exec, Programs: true,
		Description: "Run a bash command in a sandbox. Each call starts afresh in the workspace, and ends all that it started. Put temporary files in $TMPDIR.",
	}, r.bash)
}

func (r *Runner) bash(ctx context.Context, access *tools.Access, args bashArgs) (tools.Result, error) {
	if len(args.Command) > maxCommandBytes || args.Timeout < 0 {
		return tools.Result{}, fmt.Errorf("a command has at most %d MiB, and a timeout is not negative", maxCommandBytes>>20)
	}
	script, err := interpreter.Parse(args.Command)
	if err != nil {
		return tools.Result{}, fmt.Errorf("the command did not run, because of a syntax error at %w", err)
	}
	preview := func() string { return args.Command }
	if err := foresee(access, script, preview); err != nil {
		return tools.Result{}, fmt.Errorf("%w Nothing was run.", err) //nolint:staticcheck // It is two sentences for the model.
	}
	ours, theirs, err := sandbox.SocketPair()
	if err != nil {
		return tools.Result{}, &tools.Fault{Err: err}
	}
	defer ours.Close()
	unveil, err := r.veil(access)
	if err != nil {
		theirs.Close()
		return tools.Result{}, err
	}

	j := &job{access: access, args: []string{sandbox.Self, interpreter.Entry}, timeout: r.Plan.Limits.CommandTime, home: "agent", cache: agentCache, channel: theirs}
	if args.Timeout > 0 && args.Timeout < int(j.timeout.Seconds()) {
		j.timeout = time.Duration(args.Timeout) * time.Second
	}
	j.idle = interpreter.IsSerial(script)
	out := &output{job: j}
	j.stdout, j.stderr = out, out
	answered := make(chan struct{})
	started := false
	end, err := r.run(ctx, j, func() {
		started = true
		go func() {
			defer close(answered)
			r.answer(ours, j, interpreter.Order{Script: args.Command, Root: r.root.At, Watched: watchedBuiltins(access.Policy())}, preview)
		}()
	})
	theirs.Close()
	displaced, veilErr := unveil()
	if err = cmp.Or(veilErr, err); !started {
		return tools.Result{}, err
	}
	ours.Close()
	<-answered

	result := tools.Result{Text: r.present(out)}
	if end.waiting != nil {
		if undoErr := r.ws.Undo(); undoErr != nil {
			return result, &tools.Fault{Err: undoErr}
		}
		return result, end.waiting
	}
	verdicts := slices.Concat([]error{err}, j.refusals, []error{access.Audit(false)}, displaced)
	switch {
	case err != nil:
	case ctx.Err() != nil:
		verdicts = append(verdicts, ctx.Err())
	case end.stopped != "" || end.NotStarted != "":
		verdicts = append(verdicts, errors.New(cmp.Or(end.stopped, end.NotStarted)))
	case end.Code != 0 && (end.Code != interpreter.RefusedStatus || len(j.refusals) == 0):
		verdicts = append(verdicts, fmt.Errorf("exit status %d", end.Code))
	}
	if err = errors.Join(verdicts...); err == nil && result.Text == "" {
		result.Text = "[No output.]"
	}
	return result, err
}

// answer gives the interpreter its order, and decides each thing that it asks.
func (r *Runner) answer(conn net.Conn, j *job, o interpreter.Order, preview func() string) {
	replies, queries := json.NewEncoder(conn), interpreter.NewQueryReader(conn)
	if replies.Encode(o) != nil {
		return
	}
	for {
		q, err := queries.Next()
		if err != nil {
			conn.Close()
			return
		}
		err = j.decide(func() error {
			if len(q.Args) == 0 {
				return r.redirect(j.access, path.Clean(q.Path), q.Write)
			}
			req := j.access.Policy().CommandAt(policy.Request{Action: policy.Exec, Args: q.Args}, q.Path)
			if q.Harmless && j.access.Policy().DecideBuiltin(req).Effect == policy.Allow {
				return nil
			}
			return j.access.Authorize(preview, req)
		})
		if replies.Encode(err == nil) != nil {
			return
		}
	}
}

// redirect judges a file that the shell itself opens. The sandbox is what holds
// it; this gives a refusal its rule, and spares the command.
func (r *Runner) redirect(access *tools.Access, name string, write bool) error {
	if rest, ok := strings.CutPrefix(name, r.root.At+"/"); ok {
		return access.Redirect(rest, write)
	}
	ours := []string{"/dev", "/proc", r.folder("agent/home", "/run/hrun").At, r.folder("agent/tmp", "/tmp").At, r.cache(agentCache).At, r.outputs().At}
	isIn := func(dir string) bool { return paths.Within(dir, name) }
	if !write || !path.IsAbs(name) || slices.ContainsFunc(ours, isIn) && !isIn(r.top.At) {
		return nil
	}
	req := policy.Request{Action: policy.Write, Target: name}
	if d := access.Policy().Decide(req); d.Effect == policy.Deny {
		if d.Rule == policy.RuleDefault {
			d.Why = "it is outside the workspace; temporary files go in $TMPDIR"
		}
		return &tools.Denial{Request: req, Decision: d}
	}
	return nil
}
