package sandbox

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"hrun/internal/entry"
)

var confining = []Level{Seatbelt}

const (
	systemFolders = `/usr /bin /sbin /System/Library /System/Cryptexes /Library/Apple /Library/Developer /Library/Frameworks /Library/Java
		/Applications/Xcode.app /nix/store /private/var/db/dyld /private/var/db/timezone /private/var/select`
	waitFlags = 0
)

func (w *warden) self() string { return entry.Self() }

// killStrays has nothing to find them by.
func killStrays(uint64) {}

// Fix says what would make a level work.
func Fix(level Level) string {
	if level == Seatbelt {
		return "It needs /usr/bin/sandbox-exec, and does not work inside another sandbox."
	}
	return ""
}

func wardenAttributes(Level) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
func programAttributes() *syscall.SysProcAttr     { return &syscall.SysProcAttr{Setsid: true} }
func explainStart(_ Level, err error) error       { return err }

// enclose keeps from the program any descriptor that hrun's own parent left open.
func (w *warden) enclose() error {
	open, err := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd >= controlFD {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

func (w *warden) start() error {
	if w.Level == None {
		return w.spawn()
	}
	var ports []uint16
	for dialled := range w.routes {
		ports = append(ports, dialled.Port())
	}
	return w.spawn(append([]string{"/usr/bin/sandbox-exec"}, seatbeltArgs(w.Layout, entry.Self(), ports)...)...)
}

// killAll reaches the program's group: macOS cannot hand orphans to the warden.
func (w *warden) killAll() { _ = syscall.Kill(-w.child, syscall.SIGKILL) }

func (w *warden) usage() (processes int, memory int64) {
	sizes, _ := exec.Command("/bin/ps", "-o", "rss=", "-g", strconv.Itoa(w.child)).Output() // An empty group is an error.
	for size := range strings.FieldsSeq(string(sizes)) {
		kilobytes, _ := strconv.ParseInt(size, 10, 64)
		processes, memory = processes+1, memory+kilobytes<<10
	}
	return processes, memory
}

// circumstances is empty, so every process tries a level anew.
func circumstances() string { return "" }

func glance(Level) error { return nil }
