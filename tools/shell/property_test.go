package shell_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hrun/eval/plan"
	"hrun/policy"
	"hrun/tools/toolstest"
	"hrun/tools/workspace"
	"hrun/trace/patch"
)

type chance struct{ *rand.Rand }

func (c chance) pick(from ...string) string { return from[c.IntN(len(from))] }

func (c chance) rules() []policy.List {
	pattern := func() string {
		return c.pick("**", "*", "a/**", "**/*.go", "a/b/*", "b", "a", "*.md", "**/x.*", "{a,c}/*", "X.GO", ".github/**", "**/.env")
	}
	rules := []policy.List{allowExec("sh *"), toolstest.Rule(policy.Allow, policy.Write, pattern(), pattern(), c.pick("", "!")+pattern())}
	for _, list := range []policy.List{
		toolstest.Rule(policy.Deny, policy.Write, pattern(), c.pick("", "!")+pattern()),
		toolstest.Rule(policy.Deny, policy.Read, c.pick("b", "*.md", "c/x.go"), "!a/b/y.md"),
		toolstest.Rule(policy.Allow, policy.Protected, pattern()),
	} {
		if c.IntN(2) == 0 {
			rules = append(rules, list)
		}
	}
	return rules
}

// contents returns the files on disk beneath a folder.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	if err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		v, content, err := patch.Read(path)
		if err == nil {
			found[path[len(dir)+1:]] = fmt.Sprint(v.Link, v.Executable(), string(content))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

// Under random rules, the same random changes are made by the file tools and by
// a program that the shell knows nothing of. Both deliver the same.
func TestACommandDeliversWhatTheWriteToolCould(t *testing.T) {
	t.Parallel()
	c := chance{rand.New(rand.NewPCG(1, 1))}
	path := func() string {
		return c.pick("", "a/", "a/b/", "c/", "c/new/", ".github/workflows/") + c.pick("x.go", "y.md", "X.GO", ".env", "z")
	}
	delivered, refused := 0, 0
	for round := range 80 {
		tree := map[string]string{}
		for range 10 {
			tree[path()] = "old\n"
		}
		dir, rules := toolstest.Folder(t, tree), c.rules()
		byTool, byCommand := newBench(t, dir, workspace.Options{}, rules...), newBench(t, dir, workspace.Options{}, rules...)
		var history []string
		for step := range 3 {
			var script []string
			for range 4 {
				name, content := path(), fmt.Sprint(round, step)
				if c.IntN(3) == 0 {
					byTool.call("delete", map[string]string{"path": name})
					script = append(script, "rm -f "+name)
					continue
				}
				if byTool.call("write", map[string]string{"path": name, "content": content}).Rule != "" {
					refused++
				}
				script = append(script, fmt.Sprintf("mkdir -p %s; printf \"%s\" > %s", filepath.Dir(name), content, name))
			}
			history = append(history, script...)
			byCommand.bash("sh -c '" + strings.Join(script, "; ") + "'")
			want, _ := byTool.Workspace.Diff()
			got, _ := byCommand.Workspace.Diff()
			if got != want || !maps.Equal(contents(t, byTool.Workspace.HostPath(".")), contents(t, byCommand.Workspace.HostPath("."))) {
				t.Fatalf("under %+v\nin %q\nafter %q\nthe command delivers\n%s\nand the tools\n%s", rules, tree, history, got, want)
			}
		}
		delivered += len(byTool.Workspace.Changed())
	}
	if delivered < 100 || refused < 100 {
		t.Errorf("the cases are one-sided: %d changes delivered, %d refused", delivered, refused)
	}
}

// Whatever programs do to files, folders and links, the recorded result is
// allowed, and applied to the start it gives the disk, scratch aside. A check
// sees just that, and changes nothing.
func TestTheRecordMatchesTheDisk(t *testing.T) {
	t.Parallel()
	c := chance{rand.New(rand.NewPCG(2, 2))}
	path := func() string {
		return c.pick("a", "a/b", "a/x.go", "a/b/y.md", "c", "c/x.go", "b", "z", "s.tmp", "a/s.tmp/f")
	}
	isScratch := func(name, _ string) bool { return strings.Contains(name, ".tmp") }
	for range 80 {
		dir := toolstest.Folder(t, map[string]string{"a/x.go": "1", "a/b/y.md": "2", "c/x.go": "3", "z": "4", ".gitignore": "*.tmp\n"})
		b := newBench(t, dir, workspace.Options{}, c.rules()...)
		root := b.Workspace.HostPath(".")
		start := contents(t, root)
		var history []string
		var result patch.Patch
		for range 3 {
			var script []string
			for range 4 {
				script = append(script, strings.NewReplacer("P", path(), "Q", path()).Replace(c.pick(
					"rm -rf P", "mv P Q", "mkdir -p P", "echo new >> P", "rm -rf P; echo file > P", "rm -rf P; mkdir -p P; echo in > P/x.go",
					"rm -rf P; ln -s Q P", "chmod +x P", "cp -a P Q", "ln P Q", "touch P")))
			}
			history = append(history, script...)
			history = append(history, b.bash("sh -c '"+strings.Join(script, "; ")+"'").Text)
			result.Add(b.Workspace.TakeChanges()...)

			want := maps.Clone(start)
			for _, change := range result.Changes() {
				if b.Policy.Decide(policy.Request{Action: policy.Write, Target: change.Path}).Effect != policy.Allow {
					t.Fatalf("after %q the result has %s", history, change.Path)
				}
				if delete(want, change.Path); change.After != nil {
					content, _ := b.Workspace.Content(change.After)
					want[change.Path] = fmt.Sprint(change.After.Link, change.After.Executable(), string(content))
				}
			}
			withScratch := contents(t, root)
			disk := maps.Clone(withScratch)
			if maps.DeleteFunc(disk, isScratch); !maps.Equal(disk, want) {
				t.Fatalf("after %q\nthe disk holds %q\nand the record %q", history, disk, want)
			}

			ran, err := b.runner.Check(context.Background(), &plan.Check{Program: vandal}, nil, b.runner.Gate, nil)
			if err == nil {
				err = b.runner.Resume()
			}
			if err != nil {
				t.Fatalf("after %q: %v", history, err)
			}
			if seen := strings.Fields(strings.ReplaceAll(ran.Stdout, "./", "")); !slices.Equal(seen, slices.Sorted(maps.Keys(want))) {
				t.Fatalf("after %q a check saw %q, not %q", history, seen, want)
			}
			if after := contents(t, root); !maps.Equal(after, withScratch) || len(b.Workspace.TakeChanges()) > 0 {
				t.Fatalf("after %q a check turned %q\ninto %q", history, withScratch, after)
			}
			if _, err := os.Lstat(filepath.Join(root, "new")); err == nil {
				t.Fatalf("after %q a check's folder is left", history)
			}
		}
	}
}
