package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"hrun/tools/sandbox"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"hrun/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"hrun": main, "mcp-desk": serveDesk, "acp-double": playDouble})
}

// TestScripts runs testdata/*.txtar. Beside testscript's own commands they have:
//
//	exits CODE PROGRAM ARG...   run a program, which must exit with CODE
//	field PATH VALUE            the last JSON line of stdout has VALUE at a gjson PATH
//	field PATH ~ REGEXP         or something that matches there
//	keep NAME PATH              set a variable to what that line has at PATH
//	repo DIR                    make DIR a repository, with one commit of all in it
func TestScripts(t *testing.T) { runScripts(t, "testdata", sandbox.Auto) }

// TestSandboxedScripts runs those that start programs, at every level that confines them.
func TestSandboxedScripts(t *testing.T) {
	for _, level := range sandbox.Levels() {
		if level == sandbox.None {
			continue
		}
		t.Run(string(level), func(t *testing.T) {
			if err := sandbox.Probe(level); err != nil {
				testenv.Skip(t, err.Error())
			}
			runScripts(t, "testdata/sandboxed", level)
		})
	}
}

func runScripts(t *testing.T, dir string, level sandbox.Level) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := t.TempDir()
			env.Vars = append(env.Vars, "HOME="+home, "HRUN_HOME="+filepath.Join(home, "state"), "EXAMPLES="+examples, "HRUN_SANDBOX="+string(level))
			env.Vars = append(env.Vars, testenv.GitEnv...)
			return nil
		},
		Condition: has,
		Cmds:      map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "field": field, "keep": keep, "repo": repo},
	})
}

// has answers the condition has:PROGRAM.
func has(condition string) (bool, error) {
	name, ok := strings.CutPrefix(condition, "has:")
	if !ok {
		return false, errors.New("unknown condition " + condition)
	}
	_, err := exec.LookPath(name)
	if err != nil && testenv.SkipsForbidden() {
		return false, err
	}
	return err == nil, nil
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func lastLine(ts *testscript.TestScript, path string) gjson.Result {
	lines := strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")
	value := gjson.Get(lines[len(lines)-1], path)
	if !value.Exists() {
		ts.Fatalf("the output has no %s", path)
	}
	return value
}

func field(ts *testscript.TestScript, negated bool, args []string) {
	got := lastLine(ts, args[0]).String()
	ok := got == args[1]
	if args[1] == "~" {
		ok = regexp.MustCompile(args[2]).MatchString(got)
	}
	if ok == negated {
		ts.Fatalf("%s is %s", args[0], got)
	}
}

func keep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], lastLine(ts, args[1]).String())
}

func repo(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.MkdirAll(ts.MkAbs(args[0]), 0o755))
	for _, command := range []string{"init -q -b main", "add -A", "commit -q --allow-empty -m start"} {
		ts.Check(ts.Exec("git", append([]string{"-C", args[0]}, strings.Fields(command)...)...))
	}
}
