package tools

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"hrun/internal/paths"

	"hrun/internal/mask"
	"hrun/policy"
	"hrun/tools/workspace"
	"hrun/trace/patch"
)

func (a *Access) Writable(name string) error {
	names, err := a.resolve(name, true)
	if err != nil {
		return err
	}
	return a.refuseWrite(names)
}

// refuseWrite returns the denial, if any, of writing a path by each of its names.
func (a *Access) refuseWrite(names []string) error {
	for _, req := range requestsFor(policy.Write, names) {
		if d := a.gate.Policy.Decide(req); d.Effect == policy.Deny {
			a.touch(names[0])
			return &Denial{req, d}
		}
	}
	return nil
}

func (a *Access) Apply(edits ...Edit) error {
	d := &draft{Access: a, ws: a.gate.Workspace, changes: map[string]*patch.Change{}}
	for _, e := range edits {
		var err error
		switch e.Op {
		case Put:
			err = d.put(e)
		case Remove, Move:
			err = d.take(e)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range d.arriving {
		if d.changes[name].After != nil {
			if err := d.ws.MayCreate(name); err != nil {
				return err
			}
		}
	}
	var changes []patch.Change
	for _, name := range slices.Sorted(maps.Keys(d.changes)) {
		if c := d.changes[name]; !patch.Same(c.Before, c.After) || c.After != nil && slices.Contains(d.arriving, name) {
			changes = append(changes, *c)
		}
	}
	if err := a.Authorize(a.previewOf(changes), d.requests...); err != nil {
		return err
	}
	if slices.ContainsFunc(changes, func(c patch.Change) bool { return path.IsAbs(c.Path) }) {
		if err := a.Intend(); err != nil {
			return err
		}
	}
	if err := d.ws.Change(changes); err != nil {
		return err
	}
	for _, dir := range d.emptied {
		d.ws.RemoveEmpty(dir)
	}
	return nil
}

func (a *Access) previewOf(changes []patch.Change) func() string {
	return func() string {
		var out strings.Builder
		if err := patch.Diff(&out, changes, a.gate.Workspace.Masked, patch.Brief); err != nil {
			return "The change cannot be shown: " + err.Error()
		}
		return out.String()
	}
}

// draft works out what a list of edits comes to, file by file, so that the
// policy can judge all of it before any of it is done.
type draft struct {
	*Access
	ws       *workspace.Workspace
	changes  map[string]*patch.Change
	requests []policy.Request
	emptied  []string
	// arriving are the paths that are not yet part of the workspace proper.
	arriving []string
}

// change returns the entry for the file that a path leads to, given each of the
// path's names, and notes that all of them need leave.
func (d *draft) change(names ...string) (*patch.Change, error) {
	if err := d.refuseWrite(names); err != nil {
		return nil, err
	}
	d.touch(names[0])
	real := names[len(names)-1]
	c := d.changes[real]
	if c == nil || len(names) > 1 {
		d.requests = append(d.requests, requestsFor(policy.Write, names)...)
	}
	if c != nil {
		return c, nil
	}
	if entry, err := d.ws.Lookup(real); err == nil && entry.Omitted == workspace.Unapproved {
		if _, _, err := d.reach(real, false); err != nil {
			return nil, err
		}
	}
	before, err := d.ws.Version(real)
	if err != nil {
		return nil, named(names[0], err)
	}
	if entry, _ := d.ws.Lookup(real); before == nil || entry.Scratch {
		d.arriving = append(d.arriving, real)
	}
	d.changes[real] = &patch.Change{Path: real, Before: before, After: before}
	return d.changes[real], nil
}

func (d *draft) put(e Edit) error {
	names, err := d.resolve(e.Path, true)
	if err != nil {
		return err
	}
	c, err := d.change(names...)
	switch {
	case err != nil:
		return err
	case c.Path == "." || strings.HasSuffix(e.Path, "/"):
		return fmt.Errorf("%q names a folder, not a file", e.Path)
	case c.After != nil && c.After.Link:
		return fmt.Errorf("%s is a symbolic link: delete it first", names[0])
	}
	perm := e.Perm
	if perm == 0 && c.After != nil {
		perm = c.After.Perm
	}
	if err := d.keepsSecrets(c, e.Content); err != nil {
		return err
	}
	c.After, err = d.ws.Store(e.Content, cmp.Or(perm, 0o644))
	return err
}

// keepsSecrets refuses to write the marker that the model was shown in place of
// a secret, which would be lost.
func (d *draft) keepsSecrets(c *patch.Change, content []byte) (err error) {
	marker := []byte(mask.Marker)
	if !d.gate.Masker.Used() || !bytes.Contains(content, marker) {
		return nil
	}
	var old []byte
	if c.After != nil {
		old, err = d.ws.Content(c.After)
	}
	if err == nil && bytes.Count(content, marker) > bytes.Count(old, marker) {
		return fmt.Errorf("%s stands for a secret that you are not shown, and cannot be written. To change a file that holds a secret, use edit on the text around it, or move", marker)
	}
	return err
}

// take removes or moves each file at or beneath a path.
func (d *draft) take(e Edit) error {
	from, err := d.resolve(e.Path, false)
	if err != nil {
		return err
	}
	top := from[len(from)-1]
	files, err := d.filesUnder(e.Path, from)
	if err != nil {
		return err
	}
	var to []string
	if e.Op == Move {
		if to, err = d.resolve(e.To, false); err != nil {
			return err
		}
		if len(files) == 0 {
			return fmt.Errorf("%s holds no file to move", from[0])
		}
		if paths.Within(top, to[len(to)-1]) {
			return fmt.Errorf("%s cannot be moved into itself", from[0])
		}
	}
	for _, file := range files {
		beneath := func(names []string) []string {
			names = slices.Clone(names)
			for i := range names {
				names[i] += file[len(top):]
			}
			return names
		}
		source, err := d.change(beneath(from)...)
		if err != nil {
			return err
		}
		if e.Op == Move {
			if err := d.arrive(beneath(to), source.After); err != nil {
				return err
			}
		}
		source.After = nil
	}
	d.emptied = append(d.emptied, top)
	return nil
}

// filesUnder returns the files and links at or beneath a path, as the edits so
// far leave them.
func (d *draft) filesUnder(name string, names []string) ([]string, error) {
	top := names[len(names)-1]
	if c := d.changes[top]; c != nil && c.After != nil {
		return []string{top}, nil
	}
	entry, shown, err := d.reach(name, false)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.Join(d.refuseWrite(names), err)
	case err != nil:
		return nil, err
	case top == ".":
		return nil, errors.New("the workspace itself cannot be moved or deleted")
	case d.ws.HoldsSubmodule(top):
		return nil, fmt.Errorf("%s is or holds a submodule, which cannot be moved or deleted", shown)
	case !entry.Kind.IsDir() && d.changes[top] != nil:
		return nil, fmt.Errorf("%s: %w", shown, fs.ErrNotExist)
	case !entry.Kind.IsDir():
		return []string{top}, nil
	}
	var files []string
	var refusal error
	err = d.ws.Walk(top, func(e workspace.Entry) {
		switch c := d.changes[e.Path]; {
		case e.Omitted == workspace.Denied || e.Omitted == workspace.Unapproved || d.gate.hidden(e.Path):
			// The name stays withheld, but the model learns why the folder cannot go.
			decision := d.gate.Policy.Decide(policy.Request{Action: policy.Read, Target: e.Path})
			decision.Why = "it holds something that may not be read, since " + decision.Why
			refusal = &Denial{policy.Request{Action: policy.Write, Target: shown}, decision}
		case e.Omitted == workspace.Present && (c == nil || c.After != nil):
			files = append(files, e.Path)
		}
	})
	if len(files) == 0 && refusal == nil {
		refusal = d.refuseWrite(names)
	}
	return files, errors.Join(err, refusal)
}

// arrive puts a moved file at its new path.
func (d *draft) arrive(names []string, v *patch.Version) error {
	c, err := d.change(names...)
	if err != nil {
		return err
	}
	entry, missing := d.ws.Lookup(c.Path)
	if c.After != nil || missing == nil && entry.Kind.IsDir() && entry.Omitted == workspace.Present {
		return fmt.Errorf("%s already exists", names[0])
	}
	if v.Link {
		// The link now leads somewhere else, and the rules must allow that too.
		target, err := d.ws.Content(v)
		if err != nil {
			return err
		}
		leadsTo, err := d.namesOf(c.Path, string(target))
		if err != nil {
			return err
		}
		d.requests = append(d.requests, requestsFor(policy.Write, leadsTo[1:])...)
	}
	c.After = v
	return nil
}
