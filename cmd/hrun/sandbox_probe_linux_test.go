package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"hrun/internal/entry"

	"golang.org/x/sys/unix"
)

// probeEntry makes the test binary the program that runs in the sandbox. Each
// argument is an operation and its words, for which it prints one line: "ok",
// what it has learned, or the name of the error.
const probeEntry = "__test-probe"

// patience bounds every wait, so that nothing that a failed test starts stays for long.
const patience = time.Minute

func init() {
	entry.Point(probeEntry, func(operations []string) int {
		for _, operation := range operations {
			words := append(strings.Fields(operation), "", "")
			text, err := operate(words[0], words[1], words[2])
			if errno := unix.Errno(0); errors.As(err, &errno) {
				text = unix.ErrnoName(errno)
			} else if err != nil {
				text = err.Error()
			} else if text == "" {
				text = "ok"
			}
			fmt.Println(strings.NewReplacer("\n", " ", "\x00", " ").Replace(strings.TrimSpace(text)))
		}
		return 0
	})
}

func operate(verb, a, b string) (string, error) {
	a = strings.NewReplacer("TMPDIR", os.TempDir(), "PARENT", strconv.Itoa(os.Getppid())).Replace(a)
	n, _ := strconv.Atoi(a) // Only some verbs take a number.
	switch verb {
	case "read":
		content, err := os.ReadFile(a)
		return string(content), err
	case "list":
		entries, err := os.ReadDir(a)
		return fmt.Sprint(entries), err
	case "getenv":
		return "=" + os.Getenv(a), nil
	case "search":
		return searchProcesses(a), nil
	case "stdin":
		var info unix.Statfs_t
		err := unix.Fstatfs(0, &info)
		return fmt.Sprint("read-only ", info.Flags&unix.ST_RDONLY != 0), err
	case "pread":
		content := make([]byte, 64)
		size, err := unix.Pread(n, content, 0)
		return string(content[:max(0, size)]), err
	case "signal":
		return "", unix.Kill(n, unix.SignalNum(b))
	case "tgkill":
		return "", unix.Tgkill(n, n, unix.SignalNum(b))
	case "prlimit":
		return "", unix.Prlimit(n, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
	case "unmark":
		return "", unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{}, nil)
	case "renice":
		return "", unix.Setpriority(unix.PRIO_PROCESS, n, 19)
	case "child":
		return "", signalChild()
	case "linger":
		return "", linger(a)
	case "detach":
		return "", probeChild("sleep").Start()
	case "await":
		return "", await(func() bool { _, err := os.Stat(a); return err == nil })
	case "sleep":
		time.Sleep(patience)
		return "", nil
	case "spawn", "allocate", "fill", "print":
		return "", consume(verb, n)
	case "dial", "send", "get", "tunnel", "serve", "rebind", "share", "moved", "churn", "retire", "hoard":
		return operateSocket(verb, a, b)
	}
	return "", changeFile(verb, a, b)
}

func changeFile(verb, path, other string) error {
	const attribute = "user.test"
	opened := func(flags int, use func(fd int) error) error {
		fd, err := unix.Open(path, flags, 0o644)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return use(fd)
	}
	nothing := func(int) error { return nil }
	epoch := make([]unix.Timespec, 2)
	switch verb {
	case "write":
		return os.WriteFile(path, []byte("written"), 0o644)
	case "truncate":
		return os.Truncate(path, 1)
	case "empty":
		return opened(unix.O_RDONLY|unix.O_TRUNC, nothing)
	case "control":
		// This mode asks neither to read nor to write, and still allows ioctl.
		return opened(unix.O_ACCMODE, nothing)
	case "remove":
		return unix.Unlink(path)
	case "rename":
		return unix.Rename(path, other)
	case "link":
		return unix.Link(path, other)
	case "symlink":
		return unix.Symlink(path, other)
	case "chmod":
		return unix.Chmod(path, 0o755)
	case "fchmod":
		return opened(unix.O_RDONLY, func(fd int) error { return unix.Fchmod(fd, 0o755) })
	case "fdchmod":
		return opened(unix.O_PATH, func(fd int) error { return unix.Chmod(fmt.Sprint("/proc/self/fd/", fd), 0o755) })
	case "chown":
		return unix.Chown(path, os.Getuid(), os.Getgid())
	case "utimes":
		return unix.UtimesNano(path, epoch)
	case "lutimes":
		return unix.UtimesNanoAt(unix.AT_FDCWD, path, epoch, unix.AT_SYMLINK_NOFOLLOW)
	case "xattr":
		return unix.Setxattr(path, attribute, []byte("x"), 0)
	case "chattr":
		const noDump = 0x40
		return opened(unix.O_RDONLY, func(fd int) error {
			flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS) // Setting them reports any failure.
			return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|noDump))
		})
	case "generation":
		const ext4SetVersion = 0x40086604
		return opened(unix.O_RDONLY, func(fd int) error { return unix.IoctlSetPointerInt(fd, ext4SetVersion, 1) })
	}
	return errors.New("unknown operation " + verb)
}

// searchProcesses looks for a text in the variables and arguments of every
// process in sight. The text comes reversed, since the probe's own are among them.
func searchProcesses(reversed string) string {
	for _, pattern := range []string{"/proc/*/environ", "/proc/*/cmdline", "/proc/*/task/*/environ"} {
		paths, _ := filepath.Glob(pattern) // The patterns are well formed.
		for _, path := range paths {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), reverse(reversed)) {
				return "found"
			}
		}
	}
	return "absent"
}

func reverse(text string) (reversed string) {
	for _, r := range text {
		reversed = string(r) + reversed
	}
	return reversed
}

// probeChild is another probe in a session of its own, with this one's standard input.
func probeChild(operations ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append([]string{probeEntry}, operations...)...)
	cmd.Stdin, cmd.SysProcAttr = os.Stdin, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func signalChild() error {
	child := probeChild("sleep")
	if err := child.Start(); err != nil {
		return err
	}
	if err := errors.Join(unix.Tgkill(child.Process.Pid, child.Process.Pid, 0), unix.Kill(-child.Process.Pid, unix.SIGKILL)); err != nil {
		return err
	}
	_ = child.Wait() // It was killed.
	return nil
}

// linger leaves an orphan in a session of its own, which holds the lock on
// dir/lock for as long as it lives. Once that is so, it makes dir/ready.
func linger(dir string) error {
	lock, err := os.Create(dir + "/lock")
	if err != nil {
		return err
	}
	parent := probeChild("detach")
	parent.Stdin = lock
	if err := errors.Join(unix.Flock(int(lock.Fd()), unix.LOCK_EX), parent.Run(), lock.Close()); err != nil {
		return err
	}
	if !lingers(dir) {
		return errors.New("the orphan does not hold the lock")
	}
	return os.WriteFile(dir+"/ready", nil, 0o644)
}

func lingers(dir string) bool {
	lock, err := os.Open(dir + "/lock")
	if err != nil {
		return false
	}
	defer lock.Close()
	return unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

func await(holds func() bool) error {
	for deadline := time.Now().Add(patience / 2); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the wait was in vain")
		}
	}
	return nil
}

// consume uses so many processes, or MiB of memory, disk or output.
func consume(verb string, amount int) (err error) {
	mebibyte := []byte(strings.Repeat("0123456789abcde\n", 1<<16))
	for i := 0; i < amount && err == nil; i++ {
		switch verb {
		case "spawn":
			err = exec.Command("sleep", fmt.Sprint(patience.Seconds())).Start()
		case "allocate":
			var memory []byte
			memory, err = unix.Mmap(-1, 0, len(mebibyte), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
			copy(memory, mebibyte)
		case "fill":
			err = os.WriteFile(fmt.Sprintf("%s/%d-%d", os.TempDir(), os.Getpid(), i), mebibyte, 0o644)
		case "print":
			_, err = os.Stdout.Write(mebibyte)
		}
	}
	return err
}
