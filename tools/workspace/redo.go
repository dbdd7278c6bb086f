package workspace

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"hrun/internal/paths"
	"hrun/policy"
	"hrun/trace"
	"hrun/trace/patch"
)

// A run that goes on gets a new copy, since the old one may be in any state. What the
// trace records is done to it again. Scratch, which no trace has, is taken from the old.

// Redo does again what an event says was done to the workspace.
func (w *Workspace) Redo(ctx context.Context, body trace.Body) error {
	if err := w.Import(trace.Changes(body)); err != nil {
		return err
	}
	switch b := body.(type) {
	case *trace.FilesChanged:
		return w.redoChanges(b.Changes)
	case *trace.CallEnded:
		for _, approval := range b.Approvals {
			for _, req := range approval.Requests {
				if approval.Granted && req.Action == policy.Read {
					if err := w.Admit(req.Target); err != nil {
						return err
					}
				}
			}
		}
	case *trace.Staged:
		_, err := w.Stage(ctx, func(name string) bool { _, found := slices.BinarySearch(b.Paths, name); return found })
		w.TakeStaged()
		return err
	case *trace.Rewound:
		w.keepCommits(b.Commits)
	case *trace.Commit:
		c, err := w.commit(ctx, b.Message, b.Date)
		if err == nil && c.SHA != b.SHA {
			err = fmt.Errorf("the commit %.12s cannot be made again, since the files that the run started from have changed", b.SHA)
		}
		return err
	}
	return nil
}

func (w *Workspace) redoChanges(changes []patch.Change) error {
	// A file that the trace could not keep may be gone already.
	gone := func(c patch.Change) bool { return c.After == nil && !paths.Exists(w.HostPath(c.Path)) }
	if err := w.write(slices.DeleteFunc(slices.Clone(changes), gone)); err != nil {
		return err
	}
	clear(w.promoted)
	w.record(changes)
	w.unrecorded = nil
	return nil
}

// Revert takes back the changes that have not been recorded, and leaves scratch as it is.
func (w *Workspace) Revert() error {
	var sum patch.Patch
	sum.Add(w.TakeChanges()...)
	changes := sum.Changes()
	for i, c := range changes {
		changes[i].Before, changes[i].After = c.After, c.Before
	}
	return w.redoChanges(changes)
}

// Rewind takes the files and commits back to a mark. That is a change like any other.
func (w *Workspace) Rewind(to trace.Mark) error {
	var back patch.Patch
	for _, c := range w.result.Changes() {
		back.Add(patch.Change{Path: c.Path, Before: c.After, After: c.Before})
	}
	back.Add(to.Changes...)
	w.keepCommits(to.Commits)
	return w.Change(back.Changes())
}

// The names in a run's folder.
const (
	workFolder, oldFolder = "work", "work.old"
	packFile, setupFile   = "pack", "setup"
	versionsFolder        = "versions"
	// gitFolders has one for each process, since a git that outlives its own may still write there.
	gitFolders = "git"
)

// setAside readies a run's folder for a new copy, and keeps the old one for its scratch.
func setAside(dir string) error {
	// With an old one there, the last process died before its own was whole.
	if work := filepath.Join(dir, workFolder); paths.Exists(work) && !paths.Exists(filepath.Join(dir, oldFolder)) {
		if err := os.Rename(work, filepath.Join(dir, oldFolder)); err != nil {
			return err
		}
	}
	return errors.Join(Discard(filepath.Join(dir, workFolder)), discardDerived(dir))
}

// discardDerived removes what every copy makes anew.
func discardDerived(dir string) (err error) {
	for _, name := range []string{packFile, versionsFolder, gitFolders} {
		err = errors.Join(err, Discard(filepath.Join(dir, name)))
	}
	return err
}

// Discard frees a name in one step, even while a dying process still writes beneath it.
func Discard(host string) error {
	if !paths.Exists(host) {
		return nil
	}
	trash := fmt.Sprint(host, ".trash", time.Now().UnixNano())
	if err := os.Rename(host, trash); err != nil {
		return err
	}
	_ = RemoveAll(trash) // What is left costs disk until the run's folder goes.
	return nil
}

// Shelve is [Workspace.Close] for a run that may go on. It keeps the scratch.
func (w *Workspace) Shelve() error {
	if !w.opts.Programs {
		return w.Close()
	}
	w.pack.close()
	return discardDerived(w.opts.Dir)
}

// setupRecord is what setups leave that no trace has.
type setupRecord struct {
	Leftovers map[string]bool
	// Entries is the scratch that checks see. The contents follow in the same order.
	Entries []setupEntry
}

type setupEntry struct {
	Path     string
	Size     int64
	Mode     fs.FileMode
	Modified int64
}

// SaveSetup keeps a checkpoint, and what the setups have left so far, for a later process.
func (w *Workspace) SaveSetup(checkpoint Checkpoint) error {
	record, names := setupRecord{Leftovers: w.leftovers}, slices.Sorted(maps.Keys(checkpoint))
	for _, name := range names {
		s := checkpoint[name]
		record.Entries = append(record.Entries, setupEntry{name, s.size, s.mode, s.modified.Nano()})
	}
	file, err := os.CreateTemp(w.opts.Dir, setupFile)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	err = gob.NewEncoder(out).Encode(record)
	for i := 0; i < len(names) && err == nil; i++ {
		_, err = out.ReadFrom(w.pack.open(checkpoint[names[i]]))
	}
	if err := errors.Join(err, out.Flush(), file.Sync()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(w.opts.Dir, setupFile))
}

// LoadSetup returns what [Workspace.SaveSetup] kept. It is nil if that, or the old copy, is gone.
func (w *Workspace) LoadSetup() (Checkpoint, error) {
	file, err := os.Open(filepath.Join(w.opts.Dir, setupFile))
	if err != nil {
		return nil, nil
	}
	defer file.Close()
	var record setupRecord
	in := bufio.NewReader(file)
	if !w.HasOldCopy() || gob.NewDecoder(in).Decode(&record) != nil {
		return nil, nil
	}
	maps.Copy(w.leftovers, record.Leftovers)
	checkpoint := Checkpoint{}
	for _, e := range record.Entries {
		s := &saved{offset: w.pack.end.Add(e.Size) - e.Size, size: e.Size, mode: e.Mode, modified: unix.NsecToTimespec(e.Modified)}
		if _, err := io.CopyN(io.NewOffsetWriter(w.pack.file, s.offset), in, e.Size); err != nil {
			return nil, err
		}
		checkpoint[e.Path] = s
	}
	return checkpoint, nil
}

// HasOldCopy reports whether an earlier process's copy is there.
func (w *Workspace) HasOldCopy() bool { return paths.Exists(w.OldCopy()) }

// Salvage takes the old copy's scratch in place of its own.
func (w *Workspace) Salvage() error {
	if err := w.Restore(Checkpoint{}); err != nil {
		return err
	}
	old := join(w.OldCopy(), w.prefix)
	// Links leave the old copy whole until the new one is. All that is no scratch is undone below.
	err := filepath.WalkDir(old, func(from string, d fs.DirEntry, err error) error {
		name := relative(old, from)
		if err != nil || name == "." {
			return nil // What a program made unreadable is lost.
		}
		info, missing := os.Lstat(w.HostPath(name))
		switch {
		case missing == nil && d.IsDir() && !info.IsDir():
			return fs.SkipDir
		case missing == nil || paths.IsSpecial(d.Type()) || d.Name() == ".git" && !d.IsDir():
			return nil
		case d.IsDir():
			return os.Mkdir(w.HostPath(name), 0o755)
		}
		return unix.Linkat(unix.AT_FDCWD, from, unix.AT_FDCWD, w.HostPath(name), 0)
	})
	if err != nil {
		return err
	}
	return w.Undo()
}

// DropOldCopy ends a restoration.
func (w *Workspace) DropOldCopy() error { return Discard(w.OldCopy()) }

// OldCopy returns where an earlier process's copy lies.
func (w *Workspace) OldCopy() string { return filepath.Join(w.opts.Dir, oldFolder) }

// RemoveNewer removes what was made in a folder from a time on, where the file system says.
func RemoveNewer(dir string, t time.Time) {
	_ = filepath.WalkDir(dir, func(host string, d fs.DirEntry, err error) error {
		if err != nil || host == dir || born(host).Before(t) {
			return nil
		}
		// An older file may have been moved into a new folder, so that goes only if it ends up empty.
		if d.IsDir() {
			RemoveNewer(host, t)
			_ = os.Remove(host)
			return fs.SkipDir
		}
		_ = os.Remove(host) // It is only scratch.
		return nil
	})
}
