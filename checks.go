package hrun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"hrun/tools/mcp"

	"hrun/eval/check"
	"hrun/eval/plan"
	"hrun/policy"
	"hrun/tools"
	"hrun/tools/shell"
	"hrun/tools/workspace"
	"hrun/trace"
	"hrun/trace/patch"
)

// programs runs those that a plan declares. Its Runner is nil for a run that
// starts no program, whose checks are expressions alone.
type programs struct {
	*shell.Runner
	gate    *tools.Gate
	servers *mcp.Servers
	// rules are the task's.
	rules []policy.List
	// overlays holds each check's hidden files, by what it says of them.
	overlays map[[2]string]workspace.Overlay
}

// newPrograms reads every check's hidden files before the agent can have changed anything.
func newPrograms(ctx context.Context, p *plan.Plan, gate *tools.Gate, runner *shell.Runner, servers *mcp.Servers) (_ *programs, err error) {
	all := &programs{Runner: runner, gate: gate, servers: servers, rules: p.Policy, overlays: map[[2]string]workspace.Overlay{}}
	for _, c := range p.AllChecks() {
		key := [2]string{c.Hidden, c.HiddenPatch}
		if _, done := all.overlays[key]; done {
			continue
		}
		if all.overlays[key], err = gate.Workspace.ReadOverlay(ctx, c.Hidden, c.HiddenPatch); err != nil {
			return nil, fmt.Errorf("the hidden files of the check %q cannot be laid over the workspace: %w", c.Name, err)
		}
	}
	return all, nil
}

func (p *programs) Check(ctx context.Context, c *plan.Check, narrow []policy.List, input []byte) (ran *trace.Ran, _ check.Files, err error) {
	gate, err := p.gate.Narrowed(p.rules, narrow)
	if err != nil {
		return nil, nil, err
	}
	hidden := p.overlays[[2]string{c.Hidden, c.HiddenPatch}]
	if len(hidden) > 0 {
		p.servers.Stop() // One that watches the workspace could tell the agent of them.
	}
	if p.Runner != nil {
		ran, err = p.Runner.Check(ctx, c, hidden, gate, input)
	}
	return ran, &checkedFiles{gate.View(ctx), p.gate.Workspace, hidden}, err
}

func (p *programs) Files(ctx context.Context) check.Files {
	return &checkedFiles{files: p.gate.View(ctx), ws: p.gate.Workspace}
}

func (p *programs) Resume() error {
	if p.Runner == nil {
		return nil
	}
	return p.Runner.Resume()
}

func (p *programs) Forget(scratch bool) error {
	if p.Runner == nil {
		return nil
	}
	return p.Runner.Forget(scratch)
}

// checkedFiles are the files as an expression sees them: those that the agent
// may read, beneath the check's hidden ones.
type checkedFiles struct {
	files  tools.Files
	ws     *workspace.Workspace
	hidden workspace.Overlay
}

func (c *checkedFiles) ReadFile(path string) ([]byte, error) {
	open := c.files.Open
	if host, isHidden := c.hidden[c.ws.Clean(path)]; isHidden {
		open = func(string) (*os.File, error) { return os.Open(host) }
	}
	f, err := open(path)
	if denied := new(tools.Denial); errors.As(err, &denied) {
		return nil, fmt.Errorf("%w, since checks see only what the agent may read, and %s", fs.ErrNotExist, denied.Why)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, patch.MaxFileBytes+1))
	if len(content) > patch.MaxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, patch.MaxFileBytes>>20)
	}
	return content, err
}

// Exists also knows of what the agent may not read, which is delivered all the same.
func (c *checkedFiles) Exists(path string) bool {
	if host, isHidden := c.hidden[c.ws.Clean(path)]; isHidden {
		return host != ""
	}
	_, err := c.files.Lstat(path)
	return err == nil || c.ws.Withholds(c.ws.Clean(path))
}

func (c *checkedFiles) Glob(pattern string) ([]string, error) {
	glob, err := policy.NewGlob(pattern)
	if err != nil {
		return nil, fmt.Errorf("the pattern %q: %w", pattern, err)
	}
	matches := []string{}
	err = c.ws.Walk(".", func(e workspace.Entry) {
		if _, isHidden := c.hidden[e.Path]; !isHidden && e.Omitted == workspace.Present && glob.Match(e.Path) {
			matches = append(matches, e.Path)
		}
	})
	for name, host := range c.hidden {
		if host != "" && glob.Match(name) {
			matches = append(matches, name)
		}
	}
	slices.Sort(matches)
	return matches, err
}
