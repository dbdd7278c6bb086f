package interpreter

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// The interpreter runs a background job as a goroutine, and its $! is no process.
// So each job is given a number in jobVariable, which its commands inherit.
const (
	jobVariable = ownPrefix + "job"
	jobStarted  = "job_started"
)

// jobs follows the processes of background jobs. A job's number extends that
// of the job that started it: ".2.1".
type jobs struct {
	mu sync.Mutex
	// byName holds each job's number by its $! and by its %N.
	byName    map[string]string
	count     int
	processes map[*os.Process]string
	ended     map[string]syscall.Signal
}

func (j *jobs) name(args []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.byName == nil {
		j.byName, j.ended = map[string]string{}, map[string]syscall.Signal{}
	}
	if len(args) == 2 {
		j.count++
		for _, name := range []string{args[0], "%" + strconv.Itoa(j.count), "%%", "%+"} {
			j.byName[name] = args[1]
		}
	}
}

// track notes a job's process until done is called.
func (j *jobs) track(job string, p *os.Process) (done func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.processes == nil {
		j.processes = map[*os.Process]string{}
	}
	if j.processes[p] = job; j.ended[job] != 0 {
		_ = p.Signal(j.ended[job]) // It may have ended already.
	}
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.processes, p)
	}
}

func (j *jobs) signal(name string, signal syscall.Signal) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	job, known := j.byName[name]
	alive := false
	for p, owner := range j.processes {
		if known && strings.HasPrefix(owner+".", job+".") {
			alive = p.Signal(signal) == nil || alive
		}
	}
	if !known || signal == 0 && !alive {
		return syscall.ESRCH
	}
	if slices.Contains([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGINT, syscall.SIGHUP}, signal) {
		j.ended[job] = signal
	}
	return nil
}

// signalOf returns the signal that has ended a job, or 0.
func (j *jobs) signalOf(job string) syscall.Signal {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.ended[job]
}
