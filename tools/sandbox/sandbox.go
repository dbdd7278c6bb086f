// Package sandbox is the one path by which hrun starts a program that a task or
// a model names.
//
// [Run] starts a warden, which is hrun's own binary with an empty environment.
// The warden confines the program, watches its limits, and ends only when the
// program and all that it started are dead. It also ends them if hrun dies.
//
// A confined program reads and changes nothing outside its grants, reaches only
// the hosts that [Network] lets it, sees only the variables that it is given,
// and leaves nothing running. [Level] says how that is enforced.
package sandbox

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"syscall"

	"hrun/internal/entry"
)

// Spec is a program, and all that it may do.
type Spec struct {
	Level Level
	// Args is the program and its arguments. A bare name is looked up on Env's
	// PATH, and [Self] is hrun's own binary.
	Args []string
	// Idle is as for [entry.Launch].
	Idle bool
	// Dir is where it starts, as the program sees it.
	Dir string
	Env []string
	// Grants are what it may use beside the system's own folders.
	Grants []Grant
	// Holes are files and folders that no grant reaches by holding them. A grant
	// of a hole itself, or of something in one, stands.
	Holes   []string
	Network Network
	Limits  Limits

	// Stdout and Stderr must not be files, which the program would then hold.
	Stdout, Stderr io.Writer
	// Stdin is nil for no input.
	Stdin io.Reader
	// Channel, if set, is the program's descriptor 3.
	Channel *os.File
}

// Self stands in [Spec.Args] for hrun's own binary, to be followed by the name
// of an [entry.Point].
const Self = "\x00self"

// Limits bound a program and all that it starts, together. Zero is no bound.
type Limits struct {
	Processes int
	// Memory and Disk are in bytes. Disk counts what this program writes.
	Memory, Disk int64
}

// Exit is how a program ended.
type Exit struct {
	// Code is its exit status, or 128 and the signal that ended it.
	Code int
	// Exceeded names the limit for which it was stopped: "processes", "memory" or "disk".
	Exceeded string
	// NotStarted says why the program could not be started, as when it is missing.
	NotStarted string
}

// orders is what the warden is told. They travel as gob, since JSON would alter
// a path or a variable that is not UTF-8.
type orders struct {
	Level    Level
	Args     []string
	Dir      string
	Env      []string
	Layout   layout
	Forwards []string
	// ProxyAll sends requests for loopback hosts to the proxy too.
	ProxyAll             bool
	Limits               Limits
	Channel, Input, Idle bool
	// LandlockVersion is the newest that it may use.
	LandlockVersion uintptr
	// Mark tells the program's processes from all others.
	Mark uint64
}

// report is the warden's last word.
type report struct {
	Exit
	Fault string
}

// Run runs a program until it ends or ctx does, and returns once all that it
// started is dead. An error is a fault of the sandbox, and never the program's.
func Run(ctx context.Context, spec Spec) (Exit, error) {
	exit, err := run(ctx, spec)
	if err != nil {
		return exit, fmt.Errorf("the %s sandbox failed: %w", spec.Level, err)
	}
	return exit, nil
}

func run(ctx context.Context, spec Spec) (Exit, error) {
	o := orders{
		Level: spec.Level, Args: spec.Args, Dir: spec.Dir, Env: spec.Env, Limits: spec.Limits, Channel: spec.Channel != nil, Input: spec.Stdin != nil, Idle: spec.Idle,
		Layout: arrange(spec), Forwards: spec.Network.Forwards, ProxyAll: spec.Network.Loopback, LandlockVersion: LandlockVersion,
		Mark: 1<<62 | rand.Uint64N(1<<62),
	}
	ours, theirs, err := SocketPair()
	if err != nil {
		return Exit{}, err
	}
	defer ours.Close()
	cmd := &exec.Cmd{
		Path: entry.Self(), Args: []string{"hrun", wardenEntry}, Env: []string{}, Dir: "/",
		Stdin: spec.Stdin, Stdout: cmp.Or(spec.Stdout, io.Discard), Stderr: cmp.Or(spec.Stderr, io.Discard), ExtraFiles: []*os.File{theirs}, SysProcAttr: wardenAttributes(spec.Level),
		WaitDelay: pipeWait,
	}
	if spec.Level == Namespaces { // Elsewhere it answers a program's system calls, many at once.
		cmd.Env = []string{"GOMAXPROCS=" + entry.OneCore}
	}
	if spec.Channel != nil {
		cmd.ExtraFiles = append(cmd.ExtraFiles, spec.Channel)
	}
	err = entry.Launch(spec.Level == Namespaces, cmd.Start)
	theirs.Close()
	if err != nil {
		return Exit{}, explainStart(spec.Level, err)
	}

	var last report
	err = converse(ctx, ours, o, spec.Network, &last)
	// Whatever went wrong, the end of its orders makes the warden clear up.
	_ = ours.CloseWrite()
	if err != nil && spec.Level == Landlock {
		killStrays(o.Mark)
	}
	waitErr := cmd.Wait()
	switch {
	case err != nil:
		return Exit{}, fmt.Errorf("its warden ended unexpectedly: %w", cmp.Or(waitErr, err))
	case last.Fault != "":
		return Exit{}, errors.New(last.Fault)
	}
	return last.Exit, nil
}

// converse gives the warden its orders, serves the listeners that it hands
// back, and waits for its report.
func converse(ctx context.Context, warden *net.UnixConn, o orders, network Network, last *report) error {
	if err := gob.NewEncoder(warden).Encode(o); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = warden.CloseWrite() })()
	listeners, err := receiveListeners(warden, 1+len(o.Forwards))
	if err != nil {
		return err
	}
	for _, listener := range listeners {
		defer listener.Close()
	}
	if proxy := len(listeners) - 1; proxy >= 0 && network.Serve != nil {
		defer network.Serve(ctx, listeners[proxy], listeners[:proxy], network.Forwards)()
	}
	return json.NewDecoder(warden).Decode(last)
}

// SocketPair returns two connected sockets: one to use, and one to hand to a child.
func SocketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	first, second := os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
	defer first.Close()
	conn, err := net.FileConn(first)
	if err != nil {
		second.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), second, nil
}

// receiveListeners reads the one byte with which the warden sends its
// listeners, if it has any.
func receiveListeners(warden *net.UnixConn, most int) ([]net.Listener, error) {
	control := make([]byte, syscall.CmsgSpace(4*most))
	n, size, _, _, err := warden.ReadMsgUnix(make([]byte, 1), control)
	if err != nil || n == 0 {
		return nil, errors.Join(io.ErrUnexpectedEOF, err)
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	var listeners []net.Listener
	for _, fd := range fds {
		file := os.NewFile(uintptr(fd), "listener")
		listener, listenErr := net.FileListener(file)
		file.Close()
		if err = errors.Join(err, listenErr); listenErr == nil {
			listeners = append(listeners, listener)
		}
	}
	if err != nil {
		for _, l := range listeners {
			l.Close()
		}
	}
	return listeners, err
}
