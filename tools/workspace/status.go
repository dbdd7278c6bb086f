package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hrun/internal/paths"
)

// snapshot is the workspace as git sees it.
type snapshot struct {
	// git works on an index that holds the workspace.
	git  gitCmd
	work entries
	// barred says, by path, why a change of the run's cannot be committed.
	barred map[string]string
}

func (w *Workspace) snapshot(ctx context.Context) (*history, *snapshot, error) {
	h, err := w.openHistory(ctx)
	if err != nil {
		return nil, nil, err
	}
	s := &snapshot{work: entries{}, barred: map[string]string{}}
	if s.git, err = h.freshIndex(); err != nil {
		return nil, nil, err
	}
	var changed []string
	for _, name := range w.result.Paths() {
		changed = append(changed, join(w.prefix, name))
	}
	filtered, err := h.filtered(ctx, changed)
	if err != nil {
		return nil, nil, err
	}
	var present, gone []string
	for _, name := range slices.Concat(h.inherited, w.result.Paths()) {
		full := join(w.prefix, name)
		n, _ := w.lookup(name)
		switch {
		case filtered[full]:
			s.barred[name] = "git passes it through a filter, such as that of LFS, and hrun runs none"
		case w.inSubmodule(name):
			s.barred[name] = "it belongs to a submodule"
		case n != nil && n.omitted != Present && !w.touched[name]:
		case n != nil && !n.kind.IsDir() && n.omitted == Present && !n.scratch:
			present = append(present, full)
		default:
			gone = append(gone, full)
		}
	}
	if len(gone) > 0 {
		if _, err := s.git.output(ctx, terminated(gone), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return nil, nil, err
		}
	}
	if len(present) > 0 {
		if _, err := s.git.output(ctx, terminated(present), "update-index", "--add", "-z", "--stdin"); err != nil {
			return nil, nil, err
		}
	}
	if len(present)+len(gone) == 0 {
		return h, s, nil
	}
	raw, err := s.git.fields(ctx, "", "diff-index", "--cached", "--raw", "-z", "--no-renames", h.orEmpty(h.base))
	for pair := range slices.Chunk(raw, 2) {
		// :oldmode newmode oldobject newobject status
		f := strings.Fields(pair[0])
		s.work[pair[1]] = f[1] + " " + f[3]
		h.inBase[pair[1]] = f[4] != "A"
	}
	// git passes over a name that is unsafe on some system, and reports success.
	for _, c := range w.result.Changes() {
		mustDiffer := c.After != nil && (c.Before == nil || c.Before.Link != c.After.Link)
		if w.opts.Committer != nil && mustDiffer && s.work[join(w.prefix, c.Path)] == "" && s.barred[c.Path] == "" {
			s.barred[c.Path] = "git does not take that name"
		}
	}
	return h, s, err
}

// differing returns, in order, the paths at which two sets of entries differ.
func differing(a, b entries) []string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return a[name] == b[name] })
}

// letter says, as "git status" would, what happens to a path from one set of
// entries to another.
func (h *history) letter(name string, from, to entries) byte {
	exists := func(e entries) bool {
		if entry, ok := e[name]; ok {
			return !strings.HasPrefix(entry, "000000")
		}
		return h.inBase[name]
	}
	switch {
	case from[name] == to[name]:
		return ' '
	case !exists(from):
		return 'A'
	case !exists(to):
		return 'D'
	}
	return 'M'
}

// Status is how the workspace stands against the latest commit.
type Status struct {
	// Lines are as "git status --short" prints them, with paths from the workspace.
	Lines []string
	// Barred holds a sentence for each changed file that cannot be committed.
	Barred []string
}

// Clean reports whether nothing is left to commit.
func (s Status) Clean() bool { return len(s.Lines)+len(s.Barred) == 0 }

// Status compares the workspace, what is staged and the latest commit, but for hidden paths.
func (w *Workspace) Status(ctx context.Context, hidden func(string) bool) (Status, error) {
	w.gitMu.Lock()
	defer w.gitMu.Unlock()
	h, s, err := w.snapshot(ctx)
	if err != nil {
		return Status{}, err
	}
	maps.DeleteFunc(s.barred, func(name, _ string) bool { return hidden(name) })
	status := Status{Barred: s.sentences()}
	names := slices.Concat(differing(h.committed, h.staged), differing(h.staged, s.work))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if hidden(relative(w.prefix, name)) {
			continue
		}
		code := string([]byte{h.letter(name, h.committed, h.staged), h.letter(name, h.staged, s.work)})
		if code == " A" {
			code = "??"
		}
		status.Lines = append(status.Lines, code+" "+relative(w.prefix, name))
	}
	return status, nil
}

func (s *snapshot) sentences() []string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(s.barred)) {
		all = append(all, fmt.Sprintf("The change to %s cannot be committed: %s.", name, s.barred[name]))
	}
	return all
}

// UncommittedDiff returns all that differs from the latest commit at or beneath
// a path, new files too, but for hidden ones.
func (w *Workspace) UncommittedDiff(ctx context.Context, top string, hidden func(string) bool) (string, error) {
	if strings.HasPrefix(top, "/") {
		return "", fmt.Errorf("%s is outside the workspace", top)
	}
	w.gitMu.Lock()
	defer w.gitMu.Unlock()
	h, s, err := w.snapshot(ctx)
	if err != nil {
		return "", err
	}
	args := []string{"diff-index", "--cached", "--patch", "--no-renames", "--no-ext-diff", "--no-textconv"}
	if w.prefix != "." {
		args = append(args, "--relative="+w.prefix+"/")
	}
	named := []string{join(w.prefix, top)}
	isHidden := func(name string) bool { return hidden(relative(w.prefix, name)) }
	if changed := differing(h.committed, s.work); slices.ContainsFunc(changed, isHidden) {
		if named = slices.DeleteFunc(changed, func(name string) bool { return isHidden(name) || !paths.Within(join(w.prefix, top), name) }); len(named) == 0 {
			return "", nil
		}
	}
	maps.DeleteFunc(s.barred, func(name, _ string) bool { return hidden(name) })
	diff, err := s.git.output(ctx, "", slices.Concat(args, []string{h.orEmpty(h.head), "--"}, named)...)
	for _, sentence := range s.sentences() {
		diff += "[Not shown: " + sentence + "]\n"
	}
	return diff, err
}

// Log returns a line for each of the latest commits, at most limit of them, and
// nothing of their files.
func (w *Workspace) Log(ctx context.Context, limit int) ([]string, error) {
	w.gitMu.Lock()
	defer w.gitMu.Unlock()
	h, err := w.openHistory(ctx)
	if err != nil || h.head == "" {
		return nil, err
	}
	return h.git.fields(ctx, "", "log", "-z", fmt.Sprint("--max-count=", limit), "--format=%h %as %an <%ae> %s", h.head, "--")
}
