package warm

import (
	"syscall"
	"unsafe"
)

// first is the newest block of the heap, which grows on from there.
var first []byte

func init() {
	const large, needed, populateWrite = 33 << 10, 1200 << 10, 23
	first = make([]byte, large)
	// It changes no content, and an old kernel or a shorter heap only refuses it.
	_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, uintptr(unsafe.Pointer(&first[0])), needed, populateWrite)
}
