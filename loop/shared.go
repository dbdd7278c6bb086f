package loop

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"hrun/trace"
)

// Purse is money that runs share.
type Purse interface {
	// Reserve waits until it can set so much aside, or grants less if there will never be more.
	Reserve(ctx context.Context, dollars float64) (granted float64, err error)
	// Settle ends each reservation.
	Settle(granted, spent float64)
}

// Cores bounds how many programs runs have at once.
type Cores interface {
	Take(ctx context.Context) (release func(), err error)
}

// queue waits for something that other runs hold, which uses none of this one's time.
func (r *Run) queue(wait func() error) error {
	// Its other conversations work meanwhile.
	if r.beside > 0 {
		return r.aside(wait)
	}
	// A shorter wait is not worth an event.
	const noted = 250 * time.Millisecond
	began, resume := time.Now(), r.pause()
	err := wait()
	if resume(); time.Since(began) >= noted {
		r.emit(&trace.Queued{Millis: int(time.Since(began).Milliseconds())})
	}
	return err
}

// takeCore waits for the run's turn to start a program.
func (r *Run) takeCore(ctx context.Context) (release func(), err error) {
	if r.Cores == nil {
		return func() {}, nil
	}
	err = r.queue(func() error {
		release, err = r.Cores.Take(ctx)
		return err
	})
	return release, err
}

// contain, when deferred, turns a panic into an error, so that it ends one run and not all.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("hrun has a bug: %v\n%s", cause, debug.Stack())
	}
}
