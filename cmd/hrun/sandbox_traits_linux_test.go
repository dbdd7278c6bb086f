package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"hrun/internal/entry"

	"golang.org/x/sys/unix"

	"hrun/tools/sandbox"
)

// oldLandlock is the trait of a kernel with Landlock's second version, as in
// Debian 12. A variable of the same name carries it to hrun.
const oldLandlock = "HRUN_TEST_OLD_LANDLOCK"

func init() {
	if os.Getenv(oldLandlock) != "" {
		sandbox.LandlockVersion = 2
	}
	entry.Point(hostEntry, func(args []string) int {
		end := slices.Index(args, "--")
		fmt.Fprintln(os.Stderr, "the test's host cannot be made:", runWithTraits(args[:end], args[end+1:]))
		return 125
	})
}

// runWithTraits returns only if it fails. The traits bind this process and what
// it starts, and change nothing of the machine.
func runWithTraits(traits, command []string) error {
	runtime.LockOSThread()
	var err error
	if slices.Contains(traits, asNobody) {
		err = errors.Join(syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody))
	}
	if slices.Contains(traits, noNamespaces) {
		// These are the answers of Docker's default profile.
		err = errors.Join(err,
			failCall(unix.SYS_CLONE, unix.CLONE_NEWUSER, unix.EPERM), failCall(unix.SYS_UNSHARE, 0, unix.EPERM),
			failCall(unix.SYS_CLONE3, 0, unix.ENOSYS), failCall(unix.SYS_PIDFD_GETFD, 0, unix.EPERM))
	}
	if slices.Contains(traits, noLandlock) {
		err = errors.Join(err, failCall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, unix.EOPNOTSUPP))
	}
	if slices.Contains(traits, oldLandlock) {
		err = errors.Join(err, os.Setenv(oldLandlock, "1"))
	}
	if err != nil {
		return err
	}
	return syscall.Exec(command[0], command, os.Environ())
}

// failCall makes a system call fail whenever its first argument has all the flags.
func failCall(call, flags uint32, errno unix.Errno) error {
	const load, ifEqual = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load, K: 0},
		{Code: ifEqual, K: call, Jf: 4},
		{Code: load, K: 16},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: flags},
		{Code: ifEqual, K: flags, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
