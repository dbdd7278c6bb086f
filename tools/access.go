package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"hrun/adapters"
	"hrun/policy"
	"hrun/tools/workspace"
	"hrun/trace"
)

// MaxPaths is how many of the paths that a call touches its result lists.
const MaxPaths = 20

// Access is one call's way through the gate. It is the call's [Files], and for a
// tool that starts programs also answers for those.
type Access struct {
	gate      *Gate
	ctx       context.Context
	call      adapters.Call
	paths     []string
	approvals []trace.Approval
	net       []trace.Connection
	commands  []string
	// outside is set once the call has acted outside the run.
	outside bool
	// waiting holds a program's changes that nobody was there to approve.
	waiting *trace.Waiting
}

// View returns the files as the agent may see them, for a reader that is no
// tool and has nobody to ask.
func (g *Gate) View(ctx context.Context) Files { return &Access{gate: g.Unattended(), ctx: ctx} }

// For returns the way through the gate for a program that the task declares,
// which has rules of its own. Unless it is to run once, what it does outside the run is not noted.
func (g *Gate) For(ctx context.Context, name string, rules *policy.Set, once bool) *Access {
	own := *g
	if own.Policy = rules; !once {
		own.Intend = nil
	}
	return &Access{gate: &own, ctx: ctx, call: adapters.Call{Name: name}}
}

// Unattended returns the gate for a program that nobody can be asked about: every answer is no.
func (g *Gate) Unattended() *Gate {
	quiet := *g
	quiet.Approver = func(context.Context, trace.Question) (bool, error) { return false, nil }
	return &quiet
}

// HandOut lets the agent read a file of hrun's own, by a full path. No call may
// be under way but the one that does this.
func (g *Gate) HandOut(name, hostPath string) {
	if g.handouts == nil {
		g.handouts = map[string]string{}
	}
	g.handouts[name] = hostPath
}

func (a *Access) touch(name string) {
	if len(a.paths) < MaxPaths && !slices.Contains(a.paths, name) {
		a.paths = append(a.paths, name)
	}
}

// touchFolder notes a folder only as a call's subject, not where a tool looks
// around for what the model may have meant.
func (a *Access) touchFolder(name string) {
	if len(a.paths) == 0 {
		a.touch(name)
	}
}

// resolve returns a path as it reads after each of its links.
func (a *Access) resolve(name string, followLast bool) ([]string, error) {
	if strings.ContainsRune(name, 0) || len(name) > 4096 {
		return nil, fmt.Errorf("%.100q is not a path", name)
	}
	ws := a.gate.Workspace
	return ws.Resolve(ws.Clean(name), followLast)
}

func requestsFor(action policy.Action, names []string) []policy.Request {
	requests := make([]policy.Request, len(names))
	for i, name := range names {
		requests[i] = policy.Request{Action: action, Target: name}
	}
	return requests
}

// reach returns what a path leads to, and the name to show for it, if the run
// may read it.
func (a *Access) reach(name string, followLast bool) (entry workspace.Entry, shown string, err error) {
	ws := a.gate.Workspace
	if host, ok := a.gate.handouts[name]; ok {
		return workspace.Entry{Path: host}, name, nil
	}
	// Each round admits an entry, which may be a link that leads further.
	for admitted := true; admitted; {
		names, err := a.resolve(name, followLast)
		if err != nil {
			return entry, "", err
		}
		shown = names[0]
		entry, err = ws.Lookup(names[len(names)-1])
		asked := len(a.approvals)
		if refusal := a.mayRead(names, entry); refusal != nil {
			a.touch(shown)
			return entry, shown, refusal
		}
		if err != nil {
			a.touch(shown)
			return entry, shown, named(shown, err)
		}
		if admitted = entry.Omitted == workspace.Unapproved && len(a.approvals) > asked; admitted {
			if err := ws.Admit(entry.Path); err != nil {
				return entry, shown, err
			}
		}
	}
	if entry.Omitted != workspace.Present {
		return entry, shown, &leftOut{shown, entry.Omitted}
	}
	return entry, shown, nil
}

func (a *Access) mayRead(names []string, entry workspace.Entry) error {
	if entry.Kind.IsDir() && entry.Omitted == workspace.Present && !path.IsAbs(entry.Path) && (!a.gate.hidden(entry.Path) || entry.Path == ".") {
		// A folder is in the workspace as soon as something in it may be read,
		// and shows only such entries.
		names = names[:len(names)-1]
	}
	return a.Authorize(func() string {
		if entry.Kind.IsDir() {
			return "This is a folder: the agent could read everything in it."
		}
		return ""
	}, requestsFor(policy.Read, names)...)
}

// leftOut is the error for an entry of the source that the workspace lacks.
type leftOut struct {
	path string
	why  workspace.Omission
}

func (e *leftOut) Error() string        { return e.path + " is left out of the workspace: " + e.why.String() }
func (e *leftOut) Is(target error) bool { return target == fs.ErrNotExist }

// named puts the model's own name for a file in place of the host's.
func named(name string, err error) error {
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		if errno == syscall.ENOTDIR {
			errno = syscall.ENOENT
		}
		return fmt.Errorf("%s: %w", name, errno)
	}
	return err
}

func (a *Access) Stat(name string) (Entry, error)  { return a.stat(name, true) }
func (a *Access) Lstat(name string) (Entry, error) { return a.stat(name, false) }

func (a *Access) stat(name string, followLast bool) (Entry, error) {
	entry, shown, err := a.reach(name, followLast)
	if err != nil {
		return Entry{}, err
	}
	info, err := os.Lstat(a.gate.Workspace.HostPath(entry.Path))
	if err != nil {
		return Entry{}, named(shown, err)
	}
	return Entry{Path: shown, Mode: info.Mode(), Link: a.linkOf(entry)}, nil
}

func (a *Access) linkOf(entry workspace.Entry) string {
	if entry.Kind != fs.ModeSymlink {
		return ""
	}
	target, _ := os.Readlink(a.gate.Workspace.HostPath(entry.Path)) // One that has just gone shows no target.
	return target
}

func (a *Access) Open(name string) (*os.File, error) {
	entry, shown, err := a.reach(name, true)
	if err != nil {
		return nil, err
	}
	a.touch(shown)
	switch {
	case entry.Kind.IsDir():
		return nil, fmt.Errorf("%s: %w", shown, syscall.EISDIR)
	case !entry.Kind.IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", shown)
	}
	f, err := os.OpenFile(a.gate.Workspace.HostPath(entry.Path), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	return f, named(shown, err)
}

func (a *Access) List(dir string) (entries []Entry, withheld int, err error) {
	top, shown, err := a.reach(dir, true)
	if err != nil {
		return nil, 0, err
	}
	a.touchFolder(shown)
	if !top.Kind.IsDir() {
		return nil, 0, fmt.Errorf("%s: %w", shown, syscall.ENOTDIR)
	}
	found, err := a.gate.Workspace.List(top.Path)
	if err != nil {
		return nil, 0, named(shown, err)
	}
	for _, e := range found {
		if name, ok := a.seenAs(e, top.Path, shown); ok {
			entries = append(entries, Entry{Path: name, Mode: e.Kind, Link: a.linkOf(e)})
		}
	}
	return entries, len(found) - len(entries), nil
}

// Hides reports whether a file that the workspace may hold is kept from the call's agent.
func (a *Access) Hides(name string) bool { return a.gate.hidden(name) }

// IsNarrowed reports whether the call's agent has rules of its own on one of some actions.
func (a *Access) IsNarrowed(on ...policy.Action) bool {
	return slices.ContainsFunc(a.gate.narrow, func(l policy.List) bool { return slices.Contains(on, l.Action) })
}

// Veil is [Gate.Veil] for the call's programs.
func (a *Access) Veil() (unveil func() (displaced []string, err error), err error) {
	return a.gate.Veil()
}

// seenAs returns the name of an entry beneath the folder real, which the model
// reached as shown, and whether it may be read by that name.
func (a *Access) seenAs(e workspace.Entry, real, shown string) (string, bool) {
	if e.Omitted != workspace.Present || a.gate.hidden(e.Path) {
		return e.Path, false
	} else if real == shown {
		return e.Path, true
	}
	name := path.Join(shown, e.Path)
	if real != "." {
		name = path.Join(shown, e.Path[len(real):])
	}
	return name, a.gate.Policy.Decide(policy.Request{Action: policy.Read, Target: name}).Effect == policy.Allow
}

func (a *Access) Walk(name string) (Tree, error) {
	top, shown, err := a.reach(name, true)
	if err != nil {
		return Tree{}, err
	}
	a.touchFolder(shown)
	ws := a.gate.Workspace
	tree := Tree{Root: shown, HostPath: func(e Entry) string { return ws.HostPath(e.Path) }}
	if !top.Kind.IsDir() {
		tree.Entries = []Entry{{Path: shown, Mode: top.Kind}}
		tree.HostPath = func(Entry) string { return ws.HostPath(top.Path) }
		return tree, nil
	}
	if top.Path != shown {
		tree.HostPath = func(e Entry) string { return ws.HostPath(path.Join(top.Path, e.Path[len(shown):])) }
	}
	err = ws.Walk(top.Path, func(e workspace.Entry) {
		if name, ok := a.seenAs(e, top.Path, shown); ok {
			tree.Entries = append(tree.Entries, Entry{Path: name, Mode: e.Kind})
		} else {
			tree.Withheld++
		}
	})
	return tree, err
}
