package review

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hrun/internal/command"

	"hrun/internal/paths"

	"hrun/policy"
)

// The tables here say which commands run code that is not their own. They know the
// common ones, so what they miss is only not pointed out.

// launchers holds the ways, apart by "|", in which programs run whatever they are told to.
var launchers = map[string]string{
	"sh": "|-c x", "bash": "|-c x", "dash": "|-c x", "zsh": "|-c x", "python": "|-c x|-m x", "node": "|-e x", "deno": "eval x", "bun": "-e x",
	"perl": "|-e x", "ruby": "|-e x", "php": "|-r x", "lua": "|-e x", "awk": "x", "gawk": "x", "sed": "x", "env": "|x", "xargs": "|x",
	"sudo": "x", "nice": "x", "nohup": "x", "timeout": "1 x", "find": ". -exec x", "git": "-c x", "make": "-f x", "go": "run x",
	"npx": "x", "npm": "exec x|install x", "pip": "install x", "cargo": "run x|install x", "uv": "run x", "uvx": "x", "docker": "run x", "ssh": "x",
}

// builders run the code of the workspace, by their first two words.
var builders = []string{"go run", "go generate", "cargo run", "cargo build", "npm install", "npm ci", "pip install"}

const (
	pythonTests = "**/{test_*,*_test}.py"
	nodeTests   = "{package.json,**/*.{test,spec}.{js,ts,jsx,tsx,mjs},test/**}"
	javaTests   = "{pom.xml,build.gradle,build.gradle.kts,**/src/test/**}"
)

// runners holds the files that decide the verdicts of test commands, by their first words.
var runners = map[string]string{
	"go test": "**/*_test.go", "cargo test": "tests/**/*.rs", "make": "{Makefile,makefile,GNUmakefile}", "just": "justfile",
	"pytest": pythonTests, "python -m pytest": pythonTests, "python -m unittest": pythonTests, "uv run pytest": pythonTests, "tox": pythonTests,
	"npm test": nodeTests, "npm run": "package.json", "yarn test": nodeTests, "pnpm test": nodeTests, "node --test": nodeTests,
	"npx jest": nodeTests, "npx vitest": nodeTests, "mvn": javaTests, "gradle": javaTests, "rspec": "spec/**/*.rb", "bundle exec rspec": "spec/**/*.rb",
}

// testsOf returns the pattern of the files that a test command runs, or "".
func testsOf(args []string) string {
	words := command.Family(args[0])
	for _, arg := range args[1:min(3, len(args))] {
		if runners[words] == "" {
			words += " " + arg
		}
	}
	return runners[words]
}

// meansAnyCode reports whether an exec pattern that grants lets the agent run code of its own choice.
func (t *Task) meansAnyCode(p policy.Pattern) bool {
	req, _ := policy.ParseRequest(policy.Exec, p.Text, t.place) // It is a valid pattern.
	permitted := func(req policy.Request) bool { return t.set().Decide(req).Effect != policy.Deny }
	switch program, script := req.Args[0], command.Script(req.Args); {
	case (testsOf(req.Args) != "" || len(req.Args) > 1 && slices.Contains(builders, command.Family(program)+" "+req.Args[1])) && t.writes(),
		script != "" && permitted(policy.Request{Action: policy.Write, Target: path.Clean(script)}):
		return true
	case !strings.Contains(program, "*") && launchers[command.Family(program)] == "":
		return false
	}
	alone := compile([]policy.List{{Effect: policy.Allow, Action: policy.Exec, Patterns: []policy.Pattern{p}}}, policy.Place{})
	launches := func(program string) bool {
		return slices.ContainsFunc(strings.Split(launchers[command.Family(program)], "|"), func(way string) bool {
			req := policy.Request{Action: policy.Exec, Args: append([]string{program}, strings.Fields(way)...)}
			return alone.Decide(req).Effect == policy.Allow && permitted(req)
		})
	}
	if program := req.Args[0]; !strings.Contains(program, "*") {
		return launches(program)
	}
	for name := range launchers {
		if launches(name) || launches(path.Join(path.Dir(req.Args[0]), name)) {
			return true
		}
	}
	return false
}

// writableCode returns a file that decides a check's verdict and that the agent may
// write with nobody's approval, or "".
func (e *examination) writableCode(p program) string {
	c := p.check
	free := func(name string) bool {
		return name != "" && e.set().Decide(policy.Request{Action: policy.Write, Target: name}).Effect == policy.Allow
	}
	for _, args := range command.All(p.Program) {
		// Where an expression judges what a script prints, the script is the work.
		if script := command.Script(args); script != "" && (c.Expr == nil || !strings.Contains(c.Expr.Source, ".std")) {
			name := path.Join(p.Dir, script)
			if isHidden := c.Hidden != "" && paths.Exists(filepath.Join(c.Hidden, name)) || strings.Contains(c.HiddenPatch, name); !isHidden && free(name) {
				return name
			}
		}
		if tests := testsOf(args); tests != "" && c.Hidden == "" && c.HiddenPatch == "" {
			for _, pattern := range testedBy(args, tests) {
				if name := e.writable(path.Join(p.Dir, ".") + "/" + pattern).Target; free(name) {
					return name
				}
			}
		}
	}
	return ""
}

// testedBy narrows the pattern of a command's tests to the folders and files that it names.
func testedBy(args []string, tests string) (patterns []string) {
	for _, arg := range args[1:] {
		name := path.Clean(strings.TrimSuffix(arg, "..."))
		switch {
		case !strings.HasPrefix(tests, "**/") || !filepath.IsLocal(name) || strings.HasPrefix(arg, "-"):
		case path.Ext(name) == path.Ext(tests):
			patterns = append(patterns, name)
		case strings.Contains(arg, "/") || name == "tests" || name == "test":
			patterns = append(patterns, name+"/"+tests)
		}
	}
	if len(patterns) == 0 {
		return []string{tests}
	}
	return patterns
}

// runsAgentsCode reports whether a program is likely to, where the agent writes any. A stage or a check is there
// to work on the files. Of one that serves the agent, only its commands can tell.
func (t *Task) runsAgentsCode(p program) bool {
	if p.part == asSetup || p.part == asOutsider {
		return false
	}
	return p.part == asStage || p.part == asCheck || slices.ContainsFunc(command.All(p.Program), func(args []string) bool {
		name, script := command.Family(args[0]), command.Script(args)
		// These take code from the working folder, or from beside their script.
		nearest := name == "npx" || name == "uv" || name == "python" && (slices.Contains(args, "-m") || slices.Contains(args, "-c")) ||
			script != "" && !command.IsShell(script) && !command.IsShell(name)
		return nearest || testsOf(args) != "" || len(args) > 1 && slices.Contains(builders, name+" "+args[1]) ||
			script != "" && t.set().Decide(policy.Request{Action: policy.Write, Target: path.Join(p.Dir, script)}).Effect != policy.Deny
	})
}
