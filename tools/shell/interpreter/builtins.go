package interpreter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
)

// Models use more of bash than the interpreter has. A call that it would get
// wrong is put in a form that it gets right, or renamed with ownPrefix, which
// leads it to [interpreter.builtin].
const (
	ownPrefix = "__hrun_"

	stageEnded, pipelineEnded = "stage_ended", "pipeline_ended"
	// maxFrames allows a few hundred nested calls of shell functions.
	maxFrames = 10_000
)

// call sees every simple command before it runs.
func (in *interpreter) call(ctx context.Context, args []string) ([]string, error) {
	hc := interp.HandlerCtx(ctx)
	exit := func(signal syscall.Signal) ([]string, error) {
		return []string{"exit", strconv.Itoa(128 + int(signal))}, nil
	}
	if signal := in.jobs.signalOf(hc.Env.Get(jobVariable).Str); signal != 0 {
		return exit(signal)
	}
	if in.calls.Add(1)%64 == 0 && runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return nil, errors.New("functions are nested too deeply")
	}
	named := args
	for len(named) > 1 && (named[0] == "builtin" || named[0] == "command") {
		named = named[1:]
	}
	if slices.Contains(in.Watched, named[0]) {
		in.ask(Query{Args: named, Harmless: true})
	}
	if (args[0] == "echo" || args[0] == "printf") && nobodyReads(hc.Stdout) {
		return exit(syscall.SIGPIPE)
	}
	return in.translate(hc, args), nil
}

func (in *interpreter) translate(hc interp.HandlerContext, args []string) []string {
	name, rest := args[0], slices.Clone(args[1:])
	switch name {
	case "kill", "umask", "disown":
		name = ownPrefix + name
	case "printf":
		if len(rest) > 0 && !interpreterFormats(rest[0]) {
			name = ownPrefix + name
		}
	case "echo":
		if len(rest) > 0 && (rest[0] == "-ne" || rest[0] == "-en") {
			rest = slices.Replace(rest, 0, 1, "-n", "-e")
		}
	case "cd":
		for len(rest) > 1 && (rest[0] == "--" || rest[0] == "-L" || rest[0] == "-P") {
			rest = rest[1:]
		}
	case "set":
		// -E and -T pass traps on to functions, and -m is for a terminal.
		for i := 0; i < len(rest) && rest[i] != "--"; i++ {
			if strings.HasPrefix(rest[i], "-") && strings.ContainsAny(rest[i], "ETm") {
				if rest[i] = strings.NewReplacer("E", "", "T", "", "m", "").Replace(rest[i]); rest[i] == "-" {
					rest[i] = "+n"
				}
			} else if i > 0 && (rest[i] == "errtrace" || rest[i] == "functrace") {
				rest[i-1], rest[i] = strings.Replace(rest[i-1], "o", "", 1), "+n"
				if len(rest[i-1]) == 1 {
					rest[i-1] = "+n"
				}
			}
		}
	case "trap":
		// The shell gets no signal that it could outlive.
		if len(rest) > 1 && rest[0] != "--" {
			if i := slices.Index(rest[1:], "0"); i >= 0 {
				rest[i+1] = "EXIT"
			}
			if rest = append(rest[:1], slices.DeleteFunc(rest[1:], func(s string) bool { return s != "EXIT" && s != "ERR" })...); len(rest) == 1 {
				name = "true"
			}
		}
	case "[", "test":
		for i := 1; i < len(rest)-1; i++ {
			if slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, rest[i]) && (!isInteger(rest[i-1]) || !isInteger(rest[i+1])) {
				return []string{"eval", "echo " + quoted("bash: "+name+": integer expression expected") + " >&2; (exit 2)"}
			}
		}
	case "read":
		if command := readCommand(hc, rest); command != nil {
			return command
		}
	case ownPrefix + stageEnded:
		if len(rest) == 3 {
			in.stages.Store([2]string(rest), rest[2])
			return []string{"eval", "(exit " + rest[2] + ")"}
		}
	case ownPrefix + pipelineEnded:
		if len(rest) == 3 {
			return []string{"eval", "PIPESTATUS=(" + in.statusesOf(rest[0], rest[1]) + "); (exit " + rest[2] + ")"}
		}
	}
	return append([]string{name}, rest...)
}

func isInteger(text string) bool {
	_, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return err == nil
}

func (in *interpreter) statusesOf(pipeline, stages string) (statuses string) {
	count, _ := strconv.Atoi(stages) // It is our own number.
	for i := range count {
		status, _ := in.stages.Load([2]string{pipeline, strconv.Itoa(i)})
		statuses += fmt.Sprint(" ", status)
	}
	return statuses
}

// nobodyReads reports whether an output is a pipe whose reader has gone.
func nobodyReads(w io.Writer) (gone bool) {
	if file, ok := w.(*os.File); ok && file != os.Stdout {
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { // A closed file is the built-in's to report.
				state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
				_, err := unix.Poll(state, 0)
				gone = err == nil && state[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
			})
		}
	}
	return gone
}

// withSeconds adds the variable SECONDS to an environment.
type withSeconds struct {
	expand.Environ
	began time.Time
}

func (e withSeconds) Get(name string) expand.Variable {
	if name == "SECONDS" {
		return expand.Variable{Set: true, Kind: expand.String, Str: strconv.Itoa(int(time.Since(e.began).Seconds()))}
	}
	return e.Environ.Get(name)
}

func interpreterFormats(format string) bool {
	_, _, err := expand.Format(&expand.Config{}, format, []string{})
	return err == nil && format != "--"
}

func (in *interpreter) builtin(hc interp.HandlerContext, name string, args []string) error {
	var err error
	switch name {
	case "printf":
		var program string
		if program, err = interp.LookPathDir(in.Root, in.ownEnv, name); err == nil {
			return in.start(hc, program, append([]string{name}, args...))
		}
	case "kill":
		err = in.kill(args)
	case "umask":
		old := syscall.Umask(0o022)
		mask := uint64(old)
		if len(args) == 0 {
			fmt.Fprintf(hc.Stdout, "%04o\n", old)
		} else if mask, err = strconv.ParseUint(args[0], 8, 9); err != nil {
			mask = uint64(old)
		}
		syscall.Umask(int(mask))
	case jobStarted:
		in.jobs.name(args)
	case "disown": // Every process ends with the call in any case.
	default:
		err = os.ErrNotExist
	}
	if err != nil {
		fmt.Fprintf(hc.Stderr, "bash: %s: %v\n", name, err)
		return interp.ExitStatus(1)
	}
	return nil
}

// kill signals the script's own jobs freely, and a process by its number only
// if the rules allow that.
func (in *interpreter) kill(args []string) error {
	signal, targets := syscall.SIGTERM, args
	if len(args) > 1 && strings.HasPrefix(args[0], "-") {
		name := args[0][1:]
		if targets = args[1:]; name == "s" {
			name, targets = args[1], args[2:]
		}
		if number, err := strconv.Atoi(name); err == nil {
			signal = syscall.Signal(number)
		} else if signal = unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")); signal == 0 {
			return fmt.Errorf("%s: invalid signal", name)
		}
	}
	for _, target := range targets {
		pid, err := strconv.Atoi(target)
		if err != nil {
			err = in.jobs.signal(target, signal)
		} else {
			in.ask(Query{Args: append([]string{"kill"}, args...)})
			err = syscall.Kill(pid, signal)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
	}
	return nil
}
