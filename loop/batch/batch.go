// Package batch drives many runs at once. It holds what they share, which is money,
// cores and the news that a provider is of no use, and knows nothing of what a run is.
package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"hrun/adapters"
	"hrun/loop"
	"hrun/trace"
)

// Options bound a batch.
type Options struct {
	// Parallel is the most runs under way at once.
	Parallel int
	// FailFast starts no more once one has not succeeded.
	FailFast bool
	// Purse, if set, pays for every request.
	Purse *Purse
}

// Job is one run to make.
type Job struct {
	// Account is equal for jobs that stand or fall with the same providers.
	Account string
	// Group may be named in the Needs of other jobs, which start once all of its have ended. No chain of those is a circle.
	Group string
	Needs []string
	// Run returns how it went, which is the zero Summary if it found nothing to do. An error means that no run can be recorded any more.
	Run func(ctx context.Context, purse loop.Purse) (trace.Summary, error)
	// Skip is called in place of Run if the job is not started.
	Skip func(Halt)
}

// Halt is why a job was not started.
type Halt struct {
	// Outcome is what it counts as. It is empty where another run's outcome says all.
	Outcome trace.Outcome
	Why     string
}

// Drive starts the jobs in order, each once its needs have ended, and returns when each has ended or been skipped.
func Drive(ctx context.Context, jobs []Job, opts Options) {
	d := &driver{Options: opts, accounts: map[string]*account{}, queue: newQueue(jobs)}
	var workers sync.WaitGroup
	for range min(opts.Parallel, len(jobs)) {
		workers.Go(func() {
			for i := range d.ready {
				if halt := d.haltOf(ctx, jobs[i]); halt != nil {
					jobs[i].Skip(*halt)
				} else {
					purse, leave := opts.Purse.Share(i)
					sum, err := jobs[i].Run(ctx, purse)
					d.note(jobs[i].Account, sum, err)
					leave()
				}
				d.end(i)
			}
		})
	}
	workers.Wait()
}

type driver struct {
	Options
	*queue

	mu       sync.Mutex
	halt     *Halt
	accounts map[string]*account
}

// strikes is how many runs in a row must fail for a provider's sake to stop the rest. One
// is not enough, since some servers refuse a single request in the words for a bad key.
const strikes = 3

type account struct {
	answered bool
	failures int
	halt     *Halt
}

// haltOf returns why a job is not to start, or nil.
func (d *driver) haltOf(ctx context.Context, job Job) *Halt {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.accounts[job.Account] == nil {
		d.accounts[job.Account] = new(account)
	}
	if ctx.Err() != nil {
		return &Halt{trace.Cancelled, "the batch was interrupted"}
	}
	return cmp.Or(d.halt, d.accounts[job.Account].halt)
}

// note learns from the end of a run.
func (d *driver) note(name string, sum trace.Summary, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch outcome := sum.Outcome; {
	case d.halt != nil:
	case err != nil:
		d.halt = &Halt{trace.Error, err.Error()}
	case outcome == trace.Limit && sum.Reason == trace.MaxCost:
		d.halt = &Halt{trace.Limit, "the batch has reached its --max-cost"}
	case d.FailFast && !sum.Optional && !outcome.Succeeded() && !slices.Contains([]trace.Outcome{"", trace.Skipped, trace.Waits, trace.Cancelled}, outcome):
		d.halt = &Halt{Why: fmt.Sprintf("%s ended as %s, and --fail-fast is set", sum.Task, outcome)}
	}
	a := d.accounts[name]
	a.answered = a.answered || sum.Steps > 0 && sum.ErrorClass == ""
	switch class := sum.ErrorClass; {
	case class == adapters.Auth, class == adapters.Quota, class == adapters.NotFound, class == adapters.Server && !a.answered:
		if a.failures++; a.failures == strikes {
			a.halt = &Halt{trace.Error, "their provider fails: " + sum.Reason}
		}
	case sum.Steps > 0:
		a.failures = 0
	}
}
