package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hrun/trace"
)

// Committer is who a run's commits are from.
type Committer struct {
	Name, Email string
	// Run is the run's id, which each commit carries in a trailer.
	Run string
	// Recorded, if set, give their dates and trailers to the commits in turn, so that a replay makes the very same.
	Recorded []trace.Commit
}

// sign returns the message with the run's trailer. git reads trailers from the
// last paragraph alone, so it joins any that are already there.
func (c Committer) sign(message string) string {
	message = strings.TrimSpace(strings.ReplaceAll(message, "\r\n", "\n"))
	separator := "\n\n"
	if i := strings.LastIndex(message, "\n\n"); i >= 0 {
		isProse := func(line string) bool {
			key, _, ok := strings.Cut(line, ": ")
			return !ok || strings.Contains(key, " ")
		}
		if !slices.ContainsFunc(strings.Split(message[i+2:], "\n"), isProse) {
			separator = "\n"
		}
	}
	return message + separator + "Hrun-Run: " + c.Run + "\n"
}

// ErrNothingToCommit means that no change is staged.
var ErrNothingToCommit = errors.New("nothing is staged")

// Stage stages the changes whose paths are chosen, and returns those paths.
func (w *Workspace) Stage(ctx context.Context, chosen func(path string) bool) ([]string, error) {
	w.gitMu.Lock()
	defer w.gitMu.Unlock()
	h, s, err := w.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(s.barred, func(name, _ string) bool { return !chosen(name) })
	if len(s.barred) > 0 {
		return nil, errors.New(strings.Join(s.sentences(), "\n"))
	}
	var staged []string
	for _, name := range differing(h.staged, s.work) {
		if !chosen(relative(w.prefix, name)) {
			continue
		}
		staged = append(staged, relative(w.prefix, name))
		if entry, ok := s.work[name]; ok {
			h.staged[name] = entry
		} else {
			delete(h.staged, name)
		}
	}
	w.newlyStaged = append(w.newlyStaged, staged...)
	return staged, nil
}

// TakeStaged returns the paths staged since it was last called, in order.
func (w *Workspace) TakeStaged() []string {
	staged := w.newlyStaged
	w.newlyStaged = nil
	slices.Sort(staged)
	return staged
}

// Commit commits what is staged.
func (w *Workspace) Commit(ctx context.Context, message string) (trace.Commit, error) {
	who, date := *w.opts.Committer, time.Now().Truncate(time.Second)
	if w.history != nil && w.history.made < len(who.Recorded) {
		was := who.Recorded[w.history.made]
		date, who.Run = was.Date, strings.TrimSpace(was.Message[strings.LastIndexByte(was.Message, ' ')+1:])
	}
	return w.commit(ctx, who.sign(w.opts.Masker.String(message)), date)
}

func (w *Workspace) commit(ctx context.Context, message string, date time.Time) (trace.Commit, error) {
	w.gitMu.Lock()
	defer w.gitMu.Unlock()
	h, err := w.openHistory(ctx)
	if err != nil {
		return trace.Commit{}, err
	}
	who := *w.opts.Committer
	c := trace.Commit{Author: who.Name, Email: who.Email, Message: message, Date: date}
	for _, name := range differing(h.committed, h.staged) {
		c.Files = append(c.Files, relative(w.prefix, name))
	}
	if len(c.Files) == 0 {
		return trace.Commit{}, ErrNothingToCommit
	}
	git, err := h.freshIndex()
	if err != nil {
		return trace.Commit{}, err
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(h.staged)) {
		lines = append(lines, h.staged[name]+"\t"+name)
	}
	if _, err := git.output(ctx, terminated(lines), "update-index", "-z", "--index-info"); err != nil {
		return trace.Commit{}, err
	}
	if c.SHA, err = h.commitIndex(ctx, git, who, c.Message, date); err != nil {
		return trace.Commit{}, err
	}
	h.committed = maps.Clone(h.staged)
	h.commits, h.trees, h.made = append(h.commits, c), append(h.trees, h.committed), h.made+1
	return c, nil
}

// Commits returns the commits that the run has made, oldest first.
func (w *Workspace) Commits() []trace.Commit {
	if w.history == nil {
		return nil
	}
	return w.history.commits
}

// keepCommits takes back all but the first so many, and whatever is staged.
func (w *Workspace) keepCommits(count int) {
	h := w.history
	if h == nil {
		return
	}
	h.commits, h.trees, h.head, h.committed = slices.Clip(h.commits[:count]), h.trees[:count], h.base, entries{}
	if count > 0 {
		h.head, h.committed = h.commits[count-1].SHA, h.trees[count-1]
	}
	h.staged = maps.Clone(h.committed)
}

// commitIndex commits an index on top of head, and moves head there.
func (h *history) commitIndex(ctx context.Context, git gitCmd, who Committer, message string, date time.Time) (string, error) {
	// A partial clone lacks some of the files that the commit leaves unchanged.
	tree, err := git.line(ctx, "", "write-tree", "--missing-ok")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	if h.head != "" {
		args = append(args, "-p", h.head)
	}
	when := fmt.Sprint("@", date.Unix(), date.Format(" -0700"))
	sha, err := git.withEnv(
		"GIT_AUTHOR_DATE="+when, "GIT_COMMITTER_DATE="+when,
		"GIT_AUTHOR_NAME="+who.Name, "GIT_AUTHOR_EMAIL="+who.Email,
		"GIT_COMMITTER_NAME="+who.Name, "GIT_COMMITTER_EMAIL="+who.Email,
	).line(ctx, message, args...)
	if err == nil {
		h.head = sha
	}
	return sha, err
}

// commitStart gives a workspace that hrun makes a repository its first commit.
func (w *Workspace) commitStart(ctx context.Context) error {
	h, err := w.openHistory(ctx)
	if err != nil {
		return err
	}
	names, err := w.PresentFiles(".")
	if err != nil {
		return err
	}
	if _, err := h.index("start").output(ctx, terminated(names), "update-index", "--add", "-z", "--stdin"); err != nil {
		return err
	}
	if h.base, err = h.commitIndex(ctx, h.index("start"), Committer{Name: "hrun", Email: "hrun@localhost"}, "The workspace before the run\n", w.opts.Founded); err != nil {
		return err
	}
	_, err = h.index("base").output(ctx, "", "read-tree", h.base)
	return err
}
