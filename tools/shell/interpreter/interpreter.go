// Package interpreter is the shell of the bash tool. It runs inside the sandbox, as a copy of hrun.
package interpreter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"hrun/internal/entry"

	"mvdan.cc/sh/v3/syntax"

	"hrun/internal/paths"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
)

const (
	// Entry is the argument that starts it.
	Entry = "__hrun-shell"
	// RefusedStatus is that of a command that hrun has refused.
	RefusedStatus = 126
)

func init() { entry.Point(Entry, interpreterMain) }

// interpreter is the shell of one bash call. It asks hrun about every program
// that it starts, with the real arguments.
type interpreter struct {
	Order
	// ownEnv is the environment as hrun gave it, whose PATH defines bare names.
	ownEnv expand.Environ
	jobs   jobs
	calls  atomic.Int64
	// stages holds the last status of each stage of each pipeline, by their numbers.
	stages sync.Map

	mu      sync.Mutex
	queries *json.Encoder
	replies *json.Decoder
}

// Parse reads a command.
func Parse(command string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(command), "")
}

// IsSerial reports whether a script does one thing at a time, as far as its text shows.
func IsSerial(script *syntax.File) bool {
	for node := range syntax.Preorder(script) {
		switch n := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			return false
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
				return false
			}
		case *syntax.Stmt:
			if n.Background {
				return false
			}
		}
	}
	return true
}

func interpreterMain([]string) int {
	const channelFD = 3
	syscall.CloseOnExec(channelFD)
	channel := os.NewFile(channelFD, "hrun")
	in := &interpreter{ownEnv: expand.ListEnviron(os.Environ()...), queries: json.NewEncoder(channel), replies: json.NewDecoder(channel)}
	var status interp.ExitStatus
	if err := in.run(); errors.As(err, &status) {
		return int(status)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "bash:", err)
		return 1
	}
	return 0
}

func (in *interpreter) run() (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("this shell cannot run that: %v", fault)
		}
	}()
	if err := in.replies.Decode(&in.Order); err != nil {
		return err
	}
	script, err := Parse(in.Script)
	if err != nil {
		return err
	}
	rewrite(script, in.Script)
	runner, err := interp.New(
		interp.Env(withSeconds{in.ownEnv, time.Now()}), interp.StdIO(os.Stdin, os.Stdout, os.Stderr), interp.CallHandler(in.call), interp.OpenHandler(in.open),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return in.exec }),
	)
	if err != nil {
		return err
	}
	return runner.Run(context.Background(), script)
}

// ask returns only if hrun agrees. A refusal ends the whole script, and not just
// a subshell: what follows was written on the assumption that this part ran.
func (in *interpreter) ask(q Query) {
	in.mu.Lock()
	defer in.mu.Unlock()
	var allowed bool
	if in.queries.Encode(q) != nil || in.replies.Decode(&allowed) != nil || !allowed {
		os.Exit(RefusedStatus)
	}
}

func (in *interpreter) open(ctx context.Context, name string, flag int, perm os.FileMode) (io.ReadWriteCloser, error) {
	hc := interp.HandlerCtx(ctx)
	// Opening these anew would miss the shell's own redirections.
	switch name {
	case "/dev/stdout":
		return writeOnly{hc.Stdout}, nil
	case "/dev/stderr":
		return writeOnly{hc.Stderr}, nil
	}
	full := name
	if !filepath.IsAbs(name) {
		full = filepath.Join(hc.Dir, name)
	}
	if name != "" && name != os.DevNull {
		in.ask(Query{Path: paths.Resolve(full), Write: flag&(os.O_WRONLY|os.O_RDWR) != 0})
	}
	return interp.DefaultOpenHandler()(ctx, name, flag, perm)
}

type writeOnly struct{ io.Writer }

func (writeOnly) Read([]byte) (int, error) { return 0, io.EOF }
func (writeOnly) Close() error             { return nil }

// exec runs a program, if hrun allows it.
func (in *interpreter) exec(ctx context.Context, args []string) error {
	hc := interp.HandlerCtx(ctx)
	if name, ok := strings.CutPrefix(args[0], ownPrefix); ok {
		return in.builtin(hc, name, args[1:])
	}
	program, err := interp.LookPathDir(hc.Dir, hc.Env, args[0])
	in.ask(Query{Args: append([]string{in.nameOf(hc.Dir, args[0], program)}, args[1:]...), Path: program})
	if err != nil {
		fmt.Fprintf(hc.Stderr, "bash: %s: %s\n", args[0], whyNotFound(args[0], err))
		return interp.ExitStatus(127)
	}
	return in.start(hc, program, args)
}

func whyNotFound(name string, err error) string {
	switch {
	case !strings.Contains(name, "/"):
		return "command not found"
	case errors.Is(err, fs.ErrNotExist):
		return "No such file or directory"
	}
	return err.Error()
}

// nameOf returns a program's name for the rules. It is bare only for the very
// file that hrun's own PATH gives, however the script has changed its own.
func (in *interpreter) nameOf(dir, typed, program string) string {
	if program == "" && !strings.Contains(typed, "/") {
		return typed
	}
	if program == "" {
		program = typed
	}
	if !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	base := filepath.Base(program)
	if usual, err := interp.LookPathDir(in.Root, in.ownEnv, base); err == nil && paths.Resolve(usual) == paths.Resolve(program) {
		return base
	}
	// Links among its folders must not make one place pass for another.
	program = filepath.Join(paths.Resolve(filepath.Dir(program)), base)
	if rest, ok := strings.CutPrefix(program, in.Root+"/"); ok {
		return "./" + rest
	}
	return program
}

func (in *interpreter) start(hc interp.HandlerContext, program string, args []string) error {
	var env []string
	for name := range hc.Env.Each {
		if v := hc.Env.Get(name); v.IsSet() && v.Exported && v.Kind == expand.String {
			env = append(env, name+"="+v.Str)
		}
	}
	var cmd *exec.Cmd
	launch := func(program string, args []string) error {
		cmd = &exec.Cmd{Path: program, Args: args, Env: append(env, "PWD="+hc.Dir), Dir: hc.Dir, Stdout: hc.Stdout, Stderr: hc.Stderr, WaitDelay: 2 * time.Second}
		if stdin, ok := hc.Stdin.(*os.File); ok && stdin != nil {
			cmd.Stdin = stdin
		}
		return entry.Launch(false, cmd.Start)
	}
	err := launch(program, args)
	// Another part of the script may have forked while this file was being written.
	for tries := 0; errors.Is(err, syscall.ETXTBSY) && tries < 100; tries++ {
		time.Sleep(2 * time.Millisecond)
		err = launch(program, args)
	}
	if errors.Is(err, syscall.ENOEXEC) {
		err = launch("/bin/sh", slices.Concat([]string{"sh", program}, args[1:]))
	}
	if err != nil {
		fmt.Fprintf(hc.Stderr, "bash: %s: %v\n", args[0], errors.Unwrap(err))
		return interp.ExitStatus(126)
	}
	defer in.jobs.track(hc.Env.Get(jobVariable).Str, cmd.Process)()
	_ = cmd.Wait() // The state says all.
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case status.Signaled():
		return interp.ExitStatus(128 + status.Signal())
	case status.ExitStatus() != 0:
		return interp.ExitStatus(status.ExitStatus())
	}
	return nil
}
