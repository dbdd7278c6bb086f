package loop

import (
	"context"
	"slices"

	"hrun/adapters"
	"hrun/adapters/retry"
	"hrun/trace"
)

// Any change to the history costs the provider's cache. So nothing is changed
// until the window is nearly full, and then as much as possible at once. Each
// share is one part in so many.
const (
	// replyShare of the window is kept free for the reply, or up to longReplyShare
	// once the model has written one that needs more.
	replyShare, longReplyShare = 12, 3
	// recentShare of the rest keeps the latest results, unless the task says how many.
	recentShare = 16
	// Masking is not enough once what is left of old steps fills residueShare,
	// since the next batch would then come soon.
	residueShare = 6
	// summaryShare is the most that a summary may fill.
	summaryShare = 10
)

const (
	oldResult      = "[Removed to save space.]"
	oversizeResult = "[This result is too long for the context window. Ask for less at a time.]"
)

// makeRoom shrinks the history if the next request is near the window, or if
// forced, because the last one or its reply did not fit.
func (a *agent) makeRoom(ctx context.Context, m *retry.Member, forced bool) (shrunk bool, err error) {
	a.shedImages()
	size, window := sizeOf(a.request()), m.Window()
	// capacity is the size, in bytes, that is to be kept below.
	capacity := 2 * size
	if forced {
		capacity = size * 3 / 4
	}
	free := min(max(window/replyShare, a.meter.longestReply*5/4), window/longReplyShare)
	if tokens := a.meter.estimate(size, usualBytes); window > 0 && tokens > window-free {
		capacity = min(capacity, size*(window-free)/tokens)
	}
	if tooLong := a.learned().TooLong; tooLong > 0 {
		capacity = min(capacity, tooLong*3/4)
	}
	if size <= capacity {
		return false, nil
	}

	history := a.talk.Messages
	fixed, recent := size-sizeOfAll(history[1:]), a.recentSteps(capacity)
	masking := &trace.Masked{Before: recent, Text: oldResult}
	residue := sizeOfAll(masking.Of(history)[1:recent])
	if a.spec.Context.Summarize && recent > 2 && (residue > capacity/residueShare || fixed+residue+sizeOfAll(history[recent:]) > capacity) {
		// The notes are better, and cached, if the model still sees all. They need room, though.
		if forced || window > 0 && window-a.meter.estimate(size, denseBytes) < 2*leastSummaryTokens {
			a.mask(masking)
		}
		if err := a.summarize(ctx, m, recent, capacity/summaryShare); err != nil {
			return false, err
		}
	} else {
		a.mask(masking)
	}
	// The latest results go last, and the model is told why.
	if sizeOf(a.request()) > capacity {
		a.mask(&trace.Masked{Before: max(1, lastReply(a.talk.Messages)), Text: oldResult})
	}
	tooLong := func() bool {
		return window > 0 && a.meter.estimate(sizeOf(a.request()), usualBytes) >= window-window/replyShare/2
	}
	if tooLong() || forced && sizeOf(a.request()) > capacity {
		a.mask(&trace.Masked{Before: len(a.talk.Messages), Text: oversizeResult})
	}
	if tooLong() && !forced {
		return false, a.ownLimit("context_window", "even shortened, the conversation has about %d tokens, and the model's window holds %d; raise context_window if the model allows",
			a.meter.estimate(sizeOf(a.request()), usualBytes), window)
	}
	return sizeOf(a.request()) < size, nil
}

// mask records a masking that would change anything.
func (a *agent) mask(m *trace.Masked) {
	if !slices.Equal(a.talk.Messages, m.Of(a.talk.Messages)) {
		a.emit(m)
	}
}

func lastReply(messages []*adapters.Message) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == adapters.Assistant {
			return i
		}
	}
	return -1
}

// recentSteps returns the index of the first message that is to stay whole. It
// is a reply, so no call is parted from its result, and it follows the prompt.
func (a *agent) recentSteps(capacity int) int {
	history, keep := a.talk.Messages, a.spec.Context.Keep
	from, most := len(history), capacity/recentShare
	if keep > 0 {
		most = capacity * 2 / 3
	}
	for steps := 0; keep == 0 || steps < keep; steps++ {
		earlier := lastReply(history[:from])
		if earlier < 0 || steps > 0 && sizeOfAll(history[earlier:]) > most {
			break
		}
		from = earlier
	}
	return from
}
