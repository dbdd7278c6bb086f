package policy

import (
	"slices"
	"strings"
)

// Permits reports whether some write, exec or net request would not be denied. A
// tool that could only be refused is not offered, since models loop on it.
//
// It tries examples of each granting pattern. Their wildcards are filled with a
// character that no pattern holds, so a rule that denies them all denies what
// the pattern stands for. Where it cannot tell, the answer is yes.
func (s *Set) Permits(action Action) bool {
	if action == Net {
		return s.Grants(Net)
	}
	var grants []form
	for _, l := range s.lists[action] {
		for _, r := range l.rules {
			if r.grants {
				grants = append(grants, r.forms...)
			}
		}
	}
	if len(grants) == 0 {
		return false
	}
	if s.hasExceptions(action) || action == Write && s.hasExceptions(Read) {
		// What an exception and a grant have in common need be an example of neither.
		return true
	}
	for _, l := range s.lists[Protected] {
		for _, r := range l.rules {
			grants = append(grants, r.forms...)
		}
	}
	for _, f := range grants {
		for _, gap := range []int{0, 1, 8} {
			items := f.seq.example(gap)
			req := Request{Action: action, Target: strings.Join(items, "/"), Args: items}
			if len(items) > 0 && s.Decide(req).Effect != Deny {
				return true
			}
		}
	}
	return false
}

// example returns items that the sequence matches, with gap of them wherever
// any number will do.
func (s sequence) example(gap int) []string {
	const filler = string(fresh)
	items := make([]string, 0, len(s)+gap)
	for _, w := range s {
		if w == nil {
			items = append(items, slices.Repeat([]string{filler}, gap)...)
		} else {
			items = append(items, strings.Join(w, filler))
		}
	}
	return items
}

// DeniesBeneath reports whether a folder that may not be read certainly holds
// nothing that may, so that a walk can pass it by.
func (s *Set) DeniesBeneath(dir string) bool {
	if len(s.lists[Protected]) == 0 && !s.hasExceptions(Read) {
		return true
	}
	var buf [16]string
	sub := &subject{wide: split(buf[:0], folded(composed(dir)))}
	sub.outside = sub.wide[0] == ""
	return s.guardOn(sub) >= gitData
}

// Asks reports whether any request could need a person's answer.
func (s *Set) Asks() bool {
	for _, lists := range s.lists {
		if slices.ContainsFunc(lists, func(l list) bool { return l.effect == Ask }) {
			return true
		}
	}
	return false
}

// hasExceptions reports whether a deny list of the action has a "!" pattern.
func (s *Set) hasExceptions(action Action) bool {
	return slices.ContainsFunc(s.lists[action], func(l list) bool { return l.effect == Deny && len(l.except) > 0 })
}
