// Package entry lets hrun's binary serve as its own helper programs.
//
// Go readies packages in the order of their paths, as far as their imports allow. So a
// package with an entry imports little, and never net/http: it is then entered before
// the many that do, and a helper does not pay for them.
package entry

import (
	"os"
	"runtime"
	"time"

	_ "hrun/internal/entry/warm" // Every start gains by it.
)

// OneCore, as GOMAXPROCS, spares a short-lived copy of hrun the threads that it
// would start for every core. Its spelling tells it from a task's own setting.
const OneCore = "01"

// Point makes main the whole of a process whose first argument is the name. A
// package calls it from an init function, so that it holds in every program and
// test that links the package, and before their own work begins.
func Point(name string, main func(args []string) int) {
	if len(os.Args) > 1 && os.Args[1] == name {
		if os.Getenv("GOMAXPROCS") == OneCore {
			os.Unsetenv("GOMAXPROCS")
		}
		os.Exit(main(os.Args[2:]))
	}
}

// Self is a path by which this process's binary is started. On Linux it holds even after an upgrade has replaced the file.
func Self() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	path, _ := os.Executable() // Starting an empty path reports the failure.
	return path
}

// Launch calls start, which starts a process. Go's runtime wakes a thread every 20 µs in a new one, to see whether a
// goroutine is held up behind another. A helper that is idle, and only waits, is spared that by timers which may run
// late. Any other process gets the kernel's default.
func Launch(idle bool, start func() error) error {
	if idle {
		return withSlack(500*time.Microsecond, start)
	}
	return withSlack(50*time.Microsecond, start)
}
