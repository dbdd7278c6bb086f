package sandbox

import (
	"errors"
	"io"
	"os"
	"syscall"

	"hrun/internal/entry"

	"golang.org/x/sys/unix"
)

// What the warden has open, its binary and its standard input, lies on the
// host's writable mounts. A program that inherited either could change that
// file's mode and times, so in a namespace it gets both from read-only ones.

// selfInside is where a namespace has hrun's binary.
const selfInside = "/dev/hrun-self"

// self is the path by which a program is started from hrun's binary.
func (w *warden) self() string {
	if w.Level == Namespaces {
		return selfInside
	}
	return entry.Self()
}

// selfOnDisk returns the path of the running binary, unless it has been
// replaced or cannot be reached.
func selfOnDisk() (path string, ok bool) {
	path, _ = os.Readlink(entry.Self()) // An empty path names no file.
	running, runningErr := os.Stat(entry.Self())
	onDisk, err := os.Stat(path)
	return path, errors.Join(runningErr, err) == nil && os.SameFile(running, onDisk)
}

func copySelf(to string) error {
	from, err := os.Open(entry.Self())
	if err != nil {
		return err
	}
	defer from.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}

func reopenInput() error {
	fd, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Dup3(fd, syscall.Stdin, 0)
}
