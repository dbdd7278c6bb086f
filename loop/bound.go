package loop

import (
	"cmp"

	"hrun/trace"

	"hrun/adapters"
	"hrun/adapters/retry"
)

// A request with no bound on its reply has no worst case to reserve. Under a
// limit, a provider that sets no max_tokens gets a bound that most models take,
// or the catalogue's. It is doubled or halved as the server's answers call for.
const (
	shortReplyTokens, safeReplyTokens = 1024, 8192
	ampleReplyTokens, mostReplyTokens = 32768, 65536
)

// learned returns what is known of the server whose turn it is.
func (a *agent) learned() trace.Learned { return a.state.Learned[a.chain.Current().Name] }

// learn records a change to what is known of the server, and returns true.
func (a *agent) learn(change func(*trace.Learned)) bool {
	known := a.learned()
	known.Provider = a.chain.Current().Name
	change(&known)
	a.emit(&known)
	return true
}

func (a *agent) usualBound(m *retry.Member) int {
	return cmp.Or(m.Config.MaxTokens, a.learned().Bound, min(m.Facts.MaxOutput, ampleReplyTokens), safeReplyTokens)
}

// raiseBound doubles the bound on replies, if one was cut off only by hrun's own
// choice of it.
func (a *agent) raiseBound(m *retry.Member, req *adapters.Request, reply *adapters.Reply) bool {
	bound := a.usualBound(m)
	most := min(cmp.Or(m.Facts.MaxOutput, mostReplyTokens), mostReplyTokens)
	if reply.Stop != adapters.StopLength || m.Config.MaxTokens > 0 || a.learned().Lowered ||
		req.MaxTokens != bound || bound >= most || reply.Usage.Output < bound*3/4 {
		return false
	}
	return a.learn(func(l *trace.Learned) { l.Bound = min(2*bound, most) })
}

// lowerBound halves a bound of hrun's own choice that the server has refused. An
// overflow is laid to it only if it is a good part of the request.
func (a *agent) lowerBound(m *retry.Member, req *adapters.Request, overflow bool) bool {
	if m.Config.MaxTokens > 0 || req.MaxTokens <= shortReplyTokens || overflow && req.MaxTokens < a.meter.estimate(sizeOf(req), usualBytes)/4 {
		return false
	}
	return a.learn(func(l *trace.Learned) { l.Bound, l.Lowered = req.MaxTokens/2, true })
}

// filledWindow reports whether a reply was cut off by the window, which a shorter
// history would free.
func (a *agent) filledWindow(req *adapters.Request, reply *adapters.Reply) bool {
	return reply.Stop == adapters.StopLength && a.squeeze == nil && req.Room > 0 && reply.Usage.Output >= req.Room*3/4 && lastReply(req.Messages) > 0
}
