package review_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hrun"
	"hrun/eval"
	"hrun/internal/review"
	"hrun/lang"
	"hrun/tools/toolstest"
)

// harmless are the settings that let a task do nothing more, each with the reason.
var harmless = map[string]string{
	"variable": "its value counts where it is used", "locals": "the same",
	"defaults": "it has the settings of a task", "ceiling": "it grants nothing",
	"task.description": "words", "task.tags": "words", "task.commit.message": "words, and the tools that it decides count",
	"task.expect": "a test of the rules", "policy.expect": "the same", "task.workspace.files": "content, as that of a folder is",
	"task.workspace.git": "a history of the run's own", "task.waive.reason": "shown with its waiver",
	"provider.model": "it gets what its endpoint does", "provider.temperature": "sampling", "provider.max_tokens": "within the limits", "provider.context_window": "the same",
	"provider.effort": "the same", "provider.retries": "the same", "provider.idle_timeout": "the same", "provider.concurrency": "pace", "provider.requests_per_minute": "pace",
	"provider.turns": "a script's calls pass the gate",
	"prompt":         "words", "system": "words", "message": "words", "output": "the shape of the answer", "context": "what the model is reminded of",
	"gate": "words", "agent.description": "words", "retry.mode": "within the attempts", "user.turns": "words", "user.persona": "words", "user.max": "within the steps",
	"tool.description": "words", "param.description": "words",
}

// widenings holds, for every other setting, a change to it that gains something. Each
// is "before => after", inside the block that holds the setting.
var widenings = map[string]string{
	"include":       ` => include = ["lib.hcl"]`,
	"toolset.tools": `tools = ["read"] => tools = ["read", "grep"]`,

	"provider.type": `type = "anthropic" => type = "openai"`, "provider.base_url": ` => base_url = "https://llm.example.com"`,
	"provider.api_key_env": ` => api_key_env = "OTHER"`, "provider.headers": ` => headers = { beta = "search" }`,
	"provider.extra_body": ` => extra_body = { search = true }`, "provider.fallback": ` => fallback = [provider.other]`,
	"provider.price.input": "input = 2 => input = 1", "provider.price.output": "output = 2 => output = 1",
	"provider.price.cached_input": " => cached_input = 0", "provider.price.cache_write": " => cache_write = 0",

	"task.provider": `provider = provider.p => provider = provider.other`,
	"task.for_each": `for_each = ["a"] => for_each = ["a", "b"]`, "task.trials": " => trials = 2", "task.matrix.NAME": "NAME = [1] => NAME = [1, 2]",
	"task.policies": `policies = [] => policies = [policy.more]`,

	"allow.read": ` => read = ["/data/**"]`, "allow.write": `write = ["a"] => write = ["a", "b"]`, "allow.exec": ` => exec = ["make"]`,
	"allow.net": ` => net = ["example.com"]`, "allow.env": ` => env = ["TOKEN"]`, "allow.protected": ` => protected = [".env"]`,
	"stage.ask.write": `write = ["base"] => `, "stage.ask.exec": `exec = ["base x"] => `, "stage.ask.net": `net = ["base.example"] => `, "stage.ask.env": `env = ["BASE"] => `,
	"agent.ask.write": `write = ["base"] => `, "agent.ask.exec": `exec = ["base x"] => `, "agent.ask.net": `net = ["base.example"] => `, "agent.ask.env": `env = ["BASE"] => `,
	"ask.read": `read = ["a"] => `, "ask.write": ` => write = ["b"]`, "ask.exec": ` => exec = ["make"]`,
	"ask.net": ` => net = ["example.com"]`, "ask.env": ` => env = ["TOKEN"]`, "ask.tool": `tool = ["read"] => `,
	"deny.read": `read = ["a"] => `, "deny.write": `write = ["base"] => `, "deny.exec": `exec = ["base x"] => `,
	"deny.net": `net = ["base.example"] => `, "deny.env": `env = ["BASE"] => `, "deny.tool": `tool = ["read"] => `,

	"task.workspace.dir": ` => dir = "../outside"`, "task.workspace.repo": ` => repo = "https://example.com/r.git"`, "task.workspace.ref": ` => ref = "next"`,
	"task.workspace.with": ` => with = ["vendor"]`, "task.workspace.scratch": ` => scratch = ["out"]`, "task.workspace.keep": ` => keep = ["dist"]`,
	"task.workspace.history": ` => history = true`,

	"task.limits.steps": " => steps = 51",
	"task.limits.time":  ` => time = "2h"`, "task.limits.command_time": ` => command_time = "1h"`, "task.limits.processes": " => processes = 2000",
	"task.limits.memory": ` => memory = "9 GiB"`, "task.limits.disk": ` => disk = "17 GiB"`,

	"program.command": `command = ["a"] => command = ["b"]`, "program.script": `script = "a" => script = "b"`, "program.dir": ` => dir = "sub"`,
	"program.timeout": ` => timeout = "1h"`, "program.env": ` => env = { A = "b" }`,
	"verify.hidden":       `hidden = "sub" => `,
	"verify.hidden_patch": `hidden_patch = "--- a\n+++ b\n" => `, "verify.fresh": " => fresh = false",
	"task.verify.fails_first": "fails_first = true => ", "verify.feedback": "feedback = false => ",

	"agents": "agents = [agent.x] => agents = [agent.x, agent.other]", "provider": " => provider = provider.other", "tools": `tools = ["read"] => tools = ["read", "list"]`,
	"attach": ` => attach = ["../outside/notes.txt"]`, "task.depends_on": " => depends_on = [task.first]", "task.optional": " => optional = true",
	"when": `when = "steps < 3" => `, "route.to": `to = "fail" => to = "end"`, "route.max": "max = 1 => max = 2",
	"limits.delegations": " => delegations = 21", "limits.depth": " => depth = 4", "limits.steps": "steps = 9 => ", "limits.attempts": " => attempts = 4",
	"limits.tokens": "tokens = 9 => ", "limits.cost": "cost = 1 => cost = 2", "limits.time": `time = "1m" => `,
	"expr": `expr = "steps < 3" => expr = "steps < 4"`, "verify.vote": `vote = "all" => vote = "any"`, "judge.rubric": `rubric = "a" => rubric = "b"`,
	"critic.every": " => every = 2", "critic.on_fail": `on_fail = "abort" => `, "critic.max": " => max = 4",

	"task.instructions": ` => instructions = ["../outside/notes.txt"]`, "task.skills": ` => skills = ["../outside"]`, "hook.on": `on = ["before_tool", "after_tool"] => on = "after_tool"`,
	"tool.require": `require = "1 < 2" => `, "tool.max_calls": "max_calls = 1 => max_calls = 2", "param.type": " => type = list(string)", "param.default": ` => default = "x"`,
	"param.enum": `enum = ["a"] => enum = ["a", "b"]`, "param.allow_dash": " => allow_dash = true",
	"mcp.url": `url = "https://a.example" => url = "https://b.example"`, "mcp.token_env": ` => token_env = "T"`, "mcp.only": `only = ["get_a"] => only = ["get_*"]`, "mcp.writes": " => writes = true",
	"provider.timeout": `timeout = "1m" => `,

	"task.commit.name": `name = "a" => name = "b"`, "task.commit.email": `email = "a" => email = "b"`, "task.commit.branch": ` => branch = "release"`,
}

// required are the lines that a block needs, unless the change sets them.
var required = map[string][]string{
	"task": {`prompt = "x"`, `provider = provider.p`, `tools = [toolset.x, toolset.edit, tool.x, mcp.x]`, `policies = [policy.x]`, `agents = [agent.x]`}, "provider": {`type = "anthropic"`, `model = "claude-sonnet-4-5"`},
	"toolset": {`tools = []`}, "price": {"input = 1", "output = 1"}, "commit": {`name = "n"`, `email = "e"`}, "setup": {`command = ["a"]`}, "verify": {`command = ["a"]`},
	"critic": {`command = ["a"]`}, "judge": {`rubric = "r"`}, "user": {`persona = "p"`}, "route": {`to = "end"`}, "agent": {`description = "d"`},
	"tool": {`command = ["a"]`, `description = "d"`}, "mcp": {`command = ["a"]`}, "hook": {`command = ["a"]`, `on = "after_tool"`},
	"stage": {`prompt = "x"`, `verify "own" { expr = "true" }`},
}

// block writes nested blocks with a line in the innermost. program is set where that is about a program.
func block(path []string, setting, line string, program bool) string {
	if len(path) == 0 {
		return line + "\n"
	}
	label := map[string]string{"task": "t", "provider": "p", "policy": "x", "toolset": "x", "agent": "x", "setup": "s", "verify": "v", "stage": "s", "critic": "c", "tool": "x", "mcp": "x", "hook": "h", "param": "a"}[path[0]]
	text, needs := path[0]+" "+label+" {\n"+block(path[1:], setting, line, program), required[path[0]]
	switch inner := strings.Join(path[1:min(2, len(path))], ""); {
	case inner == "stage":
		if needs = needs[1:]; program {
			needs = append([]string{`stage "last" { prompt = "x" }`}, needs...)
		}
	case path[0] == "provider" && program:
		needs = []string{`type = "acp"`, `command = ["a"]`}
	case path[0] == "mcp" && !program && inner == "" && strings.Contains(setting, "_env"), path[0] == "mcp" && setting == "url":
		needs = []string{`url = "https://a.example"`}
	case path[0] == "stage" && program && (inner == "" || inner == "allow"):
		needs = required["setup"]
	case path[0] == "verify" && inner == "" && strings.HasPrefix(line, "vote "):
		needs = []string{`verify "a" { expr = "steps > 1" }`, `verify "b" { expr = "steps > 2" }`}
	case path[0] != "stage" && path[0] != "task" && (inner == "judge" || inner == "verify"):
		needs = nil
	}
	for _, needed := range needs {
		name, _, _ := strings.Cut(needed, " ")
		if len(path) > 1 || !strings.HasPrefix(line, name+" ") && (name != "command" || !strings.HasPrefix(line, "script ")) {
			text += needed + "\n"
		}
	}
	return text + "}\n"
}

func fileWith(path []string, setting, line string, program bool) string {
	text := block(path, setting, line, program) + `
provider "other" {
  type  = "groq"
  model = "m"
}
agent "other" { description = "d" }
task "first" {
  prompt   = "x"
  provider = provider.p
}
policy "more" {
  allow { write = ["more"] }
}
defaults {
  allow {
    write = ["base"]
    exec  = ["base *"]
    net   = ["*.example"]
    env   = ["BASE*"]
  }
}
`
	for _, top := range []string{"task", "provider", "policy", "toolset", "agent", "tool", "mcp"} {
		if len(path) == 0 || path[0] != top {
			text += block([]string{top}, "", "", false)
		}
	}
	if slices.Equal(path, []string{"toolset"}) {
		return strings.Replace(text, ", toolset.edit", "", 1)
	}
	if program && path[0] == "provider" {
		return regexp.MustCompile(`(?m)^(tools|agents) = .*x\]\n`).ReplaceAllString(text, "")
	}
	return text
}

func tasksOf(t *testing.T, text string) []*review.Task {
	t.Helper()
	if err := os.WriteFile("t.hcl", []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	result := hrun.Compile([]string{"t.hcl"}, eval.Options{Review: true, Home: "/home/u"})
	if result.Problems.HasErrors() {
		t.Fatalf("%s\n%s", text, result.Problems)
	}
	return (&review.Reviewer{Catalog: hrun.Catalog()}).Tasks(append(result.Plans, result.Policies...))
}

// entry returns that for the longest end of a setting's path that has one.
func entry(table map[string]string, path []string) string {
	for i := range path {
		if text := table[strings.Join(path[i:], ".")]; text != "" {
			return text
		}
	}
	return ""
}

// A setting that is added to the language fails this test until review knows it.
func TestEverySettingIsReviewed(t *testing.T) {
	t.Chdir(filepath.Join(toolstest.Folder(t, map[string]string{
		"outside/notes.txt": "notes", "outside/SKILL.md": "---\ndescription: d\n---", "repo/sub/a": "", "repo/lib.hcl": "defaults {\n allow { write = [\"lib\"] }\n}\n",
	}), "repo"))
	texts := func(tasks []*review.Task) (all []string) {
		for _, task := range tasks {
			for _, p := range task.Reach() {
				all = append(all, p.Text)
			}
		}
		return all
	}
	var walk func(path []string, schema *lang.Schema)
	walk = func(path []string, schema *lang.Schema) {
		if entry(harmless, path) != "" {
			return
		}
		fields := schema.Fields
		if schema.Open != nil {
			fields = []*lang.Field{schema.Open}
		}
		for _, field := range fields {
			name := strings.Join(append(slices.Clone(path), field.Name), ".")
			if entry(harmless, strings.Split(name, ".")) != "" {
				continue
			}
			change, program := entry(widenings, strings.Split(name, ".")), schema.Name == "allow"
			program = program || name == "provider.timeout"
			if change == "" && schema.Field("script") != nil {
				change, program = widenings["program."+field.Name], true
			}
			before, after, found := strings.Cut(change, " => ")
			if !found {
				t.Errorf("review does not know %s: add it to a task's reach and to widenings, or to harmless", name)
				continue
			}
			old, now := tasksOf(t, fileWith(path, field.Name, before, program)), tasksOf(t, fileWith(path, field.Name, after, program))
			if report := review.Diff(review.Side{Tasks: old}, review.Side{Tasks: now}); report.Verdict != review.Wider {
				t.Errorf("%s: %q is %s: %+v", name, change, report.Verdict, report.Changes)
			}
			if report := review.Diff(review.Side{Tasks: now}, review.Side{Tasks: now}); len(report.Changes) > 0 {
				t.Errorf("%s: %q differs from itself: %+v", name, after, report.Changes)
			}
			if slices.Equal(texts(old), texts(now)) {
				t.Errorf("%s: %q does not show", name, change)
			}
		}
		for _, child := range schema.Blocks {
			walk(append(slices.Clone(path), child.Name), child)
		}
	}
	walk(nil, lang.Top)
}

func TestEveryFindingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/review.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range review.Rules {
		if row := "| `" + r.ID + "` | " + string(r.Severity) + " | " + r.About + " | " + r.Fix + " |"; !strings.Contains(string(page), row) {
			t.Errorf("docs/review.md lacks the row:\n%s", row)
		}
	}
}
