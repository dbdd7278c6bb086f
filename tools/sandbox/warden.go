package sandbox

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"hrun/internal/entry"
)

const (
	wardenEntry = "__hrun-warden"
	// The warden's descriptors beside the standard ones.
	controlFD, channelFD = 3, 4
	// pipeWait bounds the wait for output after the warden has ended, which only
	// a level that lets a process escape can use up.
	pipeWait = 2 * time.Second
	// killInterval is the pause between two rounds of killing.
	killInterval = 2 * time.Millisecond
)

// fatalSignals are those on which Go's runtime ends a process.
var fatalSignals = []os.Signal{
	syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGABRT,
	syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGSYS,
}

func init() {
	entry.Point(wardenEntry, wardenMain)
	entry.Point(probeEntry, probeMain)
}

// warden is the process between hrun and a program.
type warden struct {
	orders
	// listeners are the forwards' and then the proxy's, and routes says to which
	// of them each address that a program may dial leads.
	listeners []int
	routes    map[netip.AddrPort]netip.AddrPort
	// child is the program's process, and the leader of its session.
	child int
	// faults brings the failure of anything that serves the program while it runs.
	faults chan error
}

func wardenMain([]string) int {
	syscall.CloseOnExec(controlFD)
	syscall.CloseOnExec(channelFD)
	control := os.NewFile(controlFD, "control")
	w := &warden{routes: map[netip.AddrPort]netip.AddrPort{}, faults: make(chan error, 1)}
	if err := gob.NewDecoder(control).Decode(&w.orders); err != nil {
		return 1
	}
	// Only hrun decides when the warden ends. Ignoring these instead would pass to the program.
	signal.Notify(make(chan os.Signal, 1), fatalSignals...)

	err := w.enclose()
	if err == nil && w.Level != None {
		err = w.listen()
	}
	var rights []byte
	if err == nil && len(w.listeners) > 0 {
		rights = syscall.UnixRights(w.listeners...)
	}
	if syscall.Sendmsg(controlFD, []byte{0}, rights, nil, 0) != nil {
		return 1
	}
	var last report
	if err == nil {
		last.Exit, err = w.supervise(control)
	}
	if err != nil {
		last.Fault = err.Error()
	}
	if json.NewEncoder(control).Encode(last) != nil {
		return 1
	}
	return 0
}

// supervise starts the program, and returns once it and all that it started are dead.
func (w *warden) supervise(control io.Reader) (exit Exit, err error) {
	limits := []error{syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})}
	var size syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_FSIZE, &size) == nil && w.Limits.Disk > 0 {
		most := min(size.Cur, uint64(w.Limits.Disk))
		limits = append(limits, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: most, Max: most}))
	}
	if err := errors.Join(limits...); err != nil {
		return exit, fmt.Errorf("setting limits: %w", err)
	}
	meter := newMeter(w)
	var notStarted *startError
	if err := w.start(); errors.As(err, &notStarted) {
		return Exit{Code: 127, NotStarted: notStarted.Error()}, nil
	} else if err != nil {
		return exit, err
	}
	if w.Channel {
		syscall.Close(channelFD)
	}

	ended, allDead, dismissed := make(chan int, 1), make(chan struct{}), make(chan struct{})
	go w.reap(ended, allDead)
	go func() {
		_, _ = io.Copy(io.Discard, control) // However it ends, hrun wants no more, or is dead.
		close(dismissed)
	}()
	exit.Code = 128 + int(syscall.SIGKILL)
	for running := true; running; {
		select {
		case exit.Code = <-ended:
			running = false
		case err = <-w.faults:
			running = false
		case <-dismissed:
			running = false
		case <-time.After(meterInterval):
			exit.Exceeded = meter.exceeded()
			running = exit.Exceeded == ""
		}
	}
	w.killUntil(allDead)
	if exit.Exceeded == "" && w.Limits.Disk > 0 && (exit.Code == 128+int(syscall.SIGXFSZ) || meter.diskExceeded(true)) {
		exit.Exceeded = "disk"
	}
	return exit, err
}

func (w *warden) killUntil(allDead <-chan struct{}) {
	// An unconfined program can become another user, whom the warden cannot kill.
	for began := time.Now(); w.Level != None || time.Since(began) < pipeWait; {
		w.killAll()
		select {
		case <-allDead:
			return
		case <-time.After(killInterval):
		}
	}
}

// reap waits for every descendant, all of which come to the warden as their
// parents die.
func (w *warden) reap(ended chan<- int, allDead chan<- struct{}) {
	defer close(allDead)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, waitFlags, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == w.child && status.Signaled():
			ended <- 128 + int(status.Signal())
		case pid == w.child && status.Exited():
			ended <- status.ExitStatus()
		}
	}
}

// startError is the program's own failure to start, not the sandbox's.
type startError struct {
	name string
	err  error
}

func (e *startError) Error() string {
	if errors.Is(e.err, exec.ErrNotFound) {
		return fmt.Sprintf("the program %q is not on PATH", e.name)
	}
	for errors.Unwrap(e.err) != nil {
		e.err = errors.Unwrap(e.err)
	}
	return fmt.Sprintf("%s cannot be started: %v", e.name, e.err)
}

// spawn starts the program from the calling thread, behind any words that wrap it.
func (w *warden) spawn(wrapper ...string) error {
	if err := os.Chdir(w.Dir); err != nil {
		return &startError{"a program in " + w.Dir, err}
	}
	name, path := "hrun", w.self()
	if w.Args[0] != Self {
		name = w.Args[0]
		for _, variable := range w.Env {
			if value, ok := strings.CutPrefix(variable, "PATH="); ok {
				os.Setenv("PATH", value)
			}
		}
		var err error
		if path, err = exec.LookPath(name); err != nil {
			for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
				if target, linkErr := os.Readlink(filepath.Join(dir, name)); linkErr == nil && errors.Is(err, exec.ErrNotFound) {
					err = fmt.Errorf("it is a link to %s, which the sandbox does not show: grant what it needs with allow { read }", target)
				}
			}
			return &startError{name, err}
		}
	} else if !slices.ContainsFunc(w.Env, func(variable string) bool { return strings.HasPrefix(variable, "GOMAXPROCS=") }) {
		w.Env = append(w.Env, "GOMAXPROCS="+entry.OneCore)
	}
	args := append([]string{name}, w.Args[1:]...)
	if len(wrapper) > 0 {
		args[0] = path
		path, args = wrapper[0], append(wrapper, args...)
	}
	files := []uintptr{0, 1, 2}
	if w.Channel {
		files = append(files, channelFD)
	}
	err := entry.Launch(w.Idle, func() (err error) {
		w.child, err = syscall.ForkExec(path, args, &syscall.ProcAttr{Env: w.Env, Files: files, Sys: programAttributes()})
		return err
	})
	if err != nil && w.Args[0] != Self && len(wrapper) == 0 {
		return &startError{name, err}
	}
	return err
}

// listen opens the sockets through which hrun serves the program's network, and
// tells the program of the proxy.
func (w *warden) listen() error {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	for _, target := range w.Forwards {
		named := forwardAddress(target)
		at := named
		if _, taken := w.routes[named]; w.Level != Namespaces || taken {
			// The port is taken, by the host's service if by nothing else.
			if at = netip.AddrPortFrom(loopback, 0); named.Addr().Is6() {
				at = netip.AddrPortFrom(named.Addr(), 0)
			}
		}
		var err error
		if w.routes[named], err = w.listenAt(at); err != nil {
			return err
		}
	}
	proxy, err := w.listenAt(netip.AddrPortFrom(loopback, 0))
	if err != nil {
		return err
	}
	w.routes[proxy] = proxy
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		w.Env = append(w.Env, name+"=http://"+proxy.String())
	}
	if !w.ProxyAll {
		// A program's own servers are inside, where the proxy does not reach.
		w.Env = append(w.Env, "NO_PROXY=localhost,127.0.0.1,::1,0.0.0.0", "no_proxy=localhost,127.0.0.1,::1,0.0.0.0")
	}
	return nil
}

func (w *warden) listenAt(at netip.AddrPort) (netip.AddrPort, error) {
	family := syscall.AF_INET
	var address syscall.Sockaddr
	if at.Addr().Is4() {
		address = &syscall.SockaddrInet4{Port: int(at.Port()), Addr: at.Addr().As4()}
	} else {
		family, address = syscall.AF_INET6, &syscall.SockaddrInet6{Port: int(at.Port()), Addr: at.Addr().As16()}
	}
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
		err = errors.Join(syscall.Bind(fd, address), syscall.Listen(fd, syscall.SOMAXCONN))
	}
	if err != nil {
		return at, fmt.Errorf("listening at %s: %w", at, err)
	}
	w.listeners = append(w.listeners, fd)
	return localAddress(fd)
}

func localAddress(fd int) (netip.AddrPort, error) {
	switch address, err := syscall.Getsockname(fd); address := address.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port)), nil
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(address.Addr).Unmap(), uint16(address.Port)), nil
	default:
		return netip.AddrPort{}, errors.Join(syscall.EAFNOSUPPORT, err)
	}
}
