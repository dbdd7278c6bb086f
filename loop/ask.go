package loop

import (
	"cmp"
	"context"
	"errors"
	"time"

	"hrun/adapters"
	"hrun/adapters/retry"
	"hrun/internal/mask"
	"hrun/trace"
)

// ask gets one reply, within the limits, and records it. What it returns is as
// the model wrote it, not masked.
func (a *agent) ask(ctx context.Context) (*adapters.Reply, error) {
	release, err := a.claimStep()
	if err != nil {
		return nil, err
	}
	defer release()
	if a.world.ScratchLost && !a.toldOfScratch && a.read == nil {
		a.toldOfScratch = true
		a.emit(&trace.Said{Cause: trace.CauseNudge, Text: scratchNudge})
	}
	var got *answer
	overflowed, told := false, false
	try := func(m *retry.Member) (err error) {
		defer a.rejoin(a.scope)()
		got, err = a.fit(ctx, m, &overflowed)
		return err
	}
	report := func(s retry.Setback) {
		defer a.rejoin(a.scope)()
		if a.setback(a.provider, s); s.Next != nil {
			overflowed, a.meter = false, meter{} // Another model counts in other tokens.
		}
		if s.Err.Fumbled && !told {
			told = true
			a.emit(&trace.Said{Cause: trace.CauseNudge, Text: fumbleNudge})
		}
	}
	if err := a.aside(func() error { return a.chain.Do(ctx, try, report) }); err != nil {
		return nil, err
	}
	replied := &trace.Replied{Step: len(a.state.Turns) + 1, Reply: *got.Reply, Charge: got.Charge, Size: got.size}
	if a.read != nil {
		err = a.read(got.Reply)
		replied.Advice, replied.Unread = true, err != nil
	}
	a.emit(replied)
	a.meter.carry(got.Reply)
	return got.Reply, err
}

// fit asks a provider again for as long as its answer shows how to size the
// request better. The history is shortened for it only once.
func (a *agent) fit(ctx context.Context, m *retry.Member, shortened *bool) (got *answer, err error) {
	if err := a.spareTheBlind(); err != nil {
		return nil, err
	}
	for forced := false; ; {
		if shrunk, roomErr := a.makeRoom(ctx, m, forced); roomErr != nil || forced && !shrunk {
			return nil, cmp.Or(roomErr, err)
		}
		req := a.request()
		got, err = a.send(ctx, m, req, a.scope == a.state.Node)
		failure := new(adapters.Error)
		overflow := errors.As(err, &failure) && failure.Class == adapters.ContextOverflow
		switch forced = false; {
		case err == nil && a.raiseBound(m, req, got.Reply):
		case err == nil && !*shortened && a.filledWindow(req, got.Reply):
			forced, *shortened, err = true, true, a.cutOff()
			a.meter.longestReply = 2 * got.Usage.Output // It needed more, by an unknown amount.
		case overflow && failure.Bulky && a.limitImages(req):
		case (overflow && !failure.Bulky || failure.Overbound) && a.lowerBound(m, req, overflow):
		case overflow && !*shortened:
			forced, *shortened = true, a.learn(func(l *trace.Learned) { l.TooLong = sizeOf(req) })
		default:
			return got, err
		}
		if got != nil {
			a.emit(&trace.Lost{Usage: got.Usage, Charge: got.Charge})
		}
	}
}

func (a *agent) request() *adapters.Request {
	return &adapters.Request{System: a.talk.System, Tools: a.tools, Messages: a.talk.Messages}
}

func (r *Run) setback(provider string, s retry.Setback) {
	e := &trace.Setback{Class: s.Err.Class, Message: s.Err.Message, WaitMillis: int(s.Wait.Milliseconds())}
	if s.Next != nil {
		e.Of, e.Fallback, e.Model = provider, s.Next.Name, cmp.Or(s.Next.Config.Model, s.Next.Config.Type)
	}
	r.emit(e)
	_ = r.store(false) // The next request needs the journal too, and fails without it.
}

// answer is a reply with what it cost.
type answer struct {
	*adapters.Reply
	trace.Charge
	size int
}

// send makes one request, if its worst case fits in the limits. A reply that was
// begun and lost is charged that worst case, since nobody says what it used.
func (a *agent) send(ctx context.Context, m *retry.Member, req *adapters.Request, shown bool) (*answer, error) {
	size, charge := sizeOf(req), trace.Charge{}
	worst, settle, err := a.reserve(ctx, m, req, size)
	defer func() { settle(*cmp.Or(charge.Cost, new(0.0))) }()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	// Money comes first, so that no run holds a provider's turn while it waits for an older one.
	var done func()
	if err := a.queue(func() (err error) { done, err = m.Enter(ctx); return err }); err != nil {
		return nil, err
	}
	defer done()
	if worst.Total() > 0 {
		a.emit(&trace.Requested{Charge: chargeOf(m, new(adapters.Reply), worst, 0)})
	}
	if err := a.store(false); err != nil {
		return nil, err
	}
	show, flush := a.deltas(shown)
	began := time.Now()
	var reply *adapters.Reply
	err = a.aside(func() (err error) { reply, err = m.Reply(ctx, req, show); return err })
	flush()
	took := time.Since(began)
	if err != nil {
		// One that was cancelled may be paid for too, and is charged if the run goes on.
		if failure := new(adapters.Error); worst.Total() > 0 && (ctx.Err() != nil || errors.As(err, &failure) && failure.Begun) {
			if charge = chargeOf(m, new(adapters.Reply), worst, took); failure.Begun {
				a.emit(&trace.Lost{Charge: charge})
			}
		}
		return nil, err
	}
	a.meter.note(size, reply.Usage.Input)
	charge = chargeOf(m, reply, worst, took)
	return &answer{reply, charge, size}, nil
}

// deltas returns a function that shows pieces of a reply with their secrets
// masked, and one that shows what the first has held back.
func (r *Run) deltas(shown bool) (show func(adapters.Delta), flush func()) {
	stream, thinking := mask.Stream{Masker: r.Masker}, false
	observe := func(text string) {
		if shown && text != "" && r.Observe != nil {
			r.Observe(r.event(&trace.Delta{Text: text, Thinking: thinking}))
		}
	}
	flush = func() { observe(stream.Flush()) }
	return func(d adapters.Delta) {
		if d.Thinking != thinking {
			flush()
			thinking = d.Thinking
		}
		observe(stream.Next(d.Text))
	}, flush
}
