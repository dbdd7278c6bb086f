package loop

import (
	"sync"

	"golang.org/x/sync/errgroup"

	"hrun/trace"
)

// crew lets a run's conversations go on side by side. Only the one that has the baton
// touches the run, and it gives that up only while it waits, as for a model. So all
// else in this package is written as if it ran alone.
type crew struct {
	baton sync.Mutex
	// beside counts the groups of conversations that are under way together.
	beside int
	// held is what requests under way may yet use, by the scope of an account.
	held     map[string]trace.Share
	released *sync.Cond
}

// takeBaton is for the start of a run.
func (c *crew) takeBaton() (drop func()) {
	c.held, c.released = map[string]trace.Share{}, sync.NewCond(&c.baton)
	c.baton.Lock()
	return c.baton.Unlock
}

// rejoin takes the baton for a scope.
func (r *Run) rejoin(scope string) (drop func()) {
	r.baton.Lock()
	r.active = scope
	return r.baton.Unlock
}

// aside lets others go on during a wait, which must not touch the run.
func (r *Run) aside(wait func() error) error {
	scope := r.active
	defer func() { r.rejoin(scope) }()
	r.baton.Unlock()
	return wait()
}

// together does some jobs side by side, at most so many at once, and returns when all have ended.
func (r *Run) together(count, most int, do func(i int)) {
	r.beside++
	scope := r.active
	_ = r.aside(func() error { // The jobs have no errors.
		var group errgroup.Group
		group.SetLimit(most)
		for i := range count {
			group.Go(func() error {
				defer r.rejoin(scope)()
				do(i)
				return nil
			})
		}
		return group.Wait()
	})
	r.beside--
}

// hold sets a share aside in some accounts.
func (c *crew) hold(accounts []account, share trace.Share) (release func()) {
	add := func(sign int) {
		for _, of := range accounts {
			h := c.held[of.scope]
			h.Steps, h.Charged, h.Cost = h.Steps+sign*share.Steps, h.Charged+sign*share.Charged, h.Cost+float64(sign)*share.Cost
			if c.held[of.scope] = h; h.Steps == 0 && h.Charged == 0 {
				delete(c.held, of.scope)
			}
		}
	}
	add(1)
	return func() {
		add(-1)
		c.released.Broadcast()
	}
}

// awaitRelease waits until some share is held no more.
func (r *Run) awaitRelease() {
	scope := r.active
	r.released.Wait()
	r.active = scope
}
