package eval_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"hrun/internal/testenv"

	"pgregory.net/rapid"

	"hrun/eval"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

func compileText(t *rapid.T, text string, lenient bool) *eval.Result {
	if err := os.WriteFile("main.hcl", []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return eval.Compile([]string{"main.hcl"}, eval.Options{Catalog: catalog, Lenient: lenient})
}

// explained requires that every task has a plan or there is an error, and that
// each problem has a place and can be shown.
func explained(t *rapid.T, text string, result *eval.Result) {
	if !result.Problems.HasErrors() && len(result.Plans) != result.Tasks {
		t.Fatalf("a task has no plan and no error:\n%s", text)
	}
	for _, p := range result.Problems {
		if p.Line < 1 || p.Line > strings.Count(text, "\n")+1 || p.Detail == "" || strings.Contains(p.Detail, "%!") {
			t.Fatalf("%+v in:\n%s", p, text)
		}
	}
	_ = result.Problems.String()
}

func TestDamagedTextIsExplained(t *testing.T) {
	enter(t, nil)
	scraps := []string{"", "{", "}", "[", "]", `"`, "=", "\n", "${", "%{", "<<X\n", "“", "null", ".", "(", "x", `\`, "dynamic ", "#", "/*"}
	rapid.Check(t, func(t *rapid.T) {
		text := fullTask
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			from := int(rapid.Uint32().Draw(t, "place") * 2654435761 % uint32(len(text)))
			to := min(len(text), from+rapid.IntRange(0, 12).Draw(t, "cut"))
			text = strings.ToValidUTF8(text[:from]+rapid.SampledFrom(scraps).Draw(t, "scrap")+text[to:], "")
		}
		explained(t, text, compileText(t, text, false))
	})
}

func TestAnyValueAnywhereIsExplained(t *testing.T) {
	enter(t, nil)
	const file = `variable "open" { type = any }
variable "v" {
  type = @string@
  default = @"a"@
  sensitive = @true@
  description = @"d"@
  validation {
    condition = @true@
    error_message = @"m"@
  }
}
locals { l = @1@ }
provider "p" {
  type = @"ollama"@
  base_url = @null@
  api_key_env = @null@
  headers = @{}@
  temperature = @1@
  extra_body = @{}@
}
provider "s" {
  type = "scripted"
  turns = [@{ say = "x" }@, { tool = @"a"@, args = @{}@ }, { say = @"x"@, calls = @[]@ }]
}
policy "y" {}
toolset "z" { tools = @[]@ }
defaults {
  workspace { dir = @"."@ }
}
defaults {
  workspace { dir = @"."@ }
}
task "t" {
  prompt = @"x"@
  provider = @provider.p@
  tools = @[toolset.z]@
  policies = @[policy.y]@
  deny { read = @[]@ }
  workspace { files = @{}@ }
  limits { time = @"1s"@ }
  output { a = optional(@any@, @1@) }
  dynamic "verify" {
    for_each = @[1]@
    iterator = @i@
    labels = @["a"]@
    content { expr = @"local.l != nil && i.value != nil"@ }
  }
}
agent "g" {
  description = @"d"@
  agents = @[agent.g]@
  provider = @provider.s@
  critic "c" {
    every = @2@
    on_fail = @"abort"@
    judge { rubric = @"r"@ }
  }
}
task "staged" {
  depends_on = @[task.t]@
  when = @"task.t.outcome == 'done'"@
  provider = provider.p
  stage "a" {
    prompt = "${@task.t.answer@} ${@diff@}"
    agents = @[agent.g]@
    user { turns = @["u"]@ }
    retry { mode = @"fresh"@ }
    verify "v" {
      vote = @"any"@
      judge { rubric = @"r"@ }
      verify "w" { expr = @"true"@ }
    }
  }
  stage "b" {
    command = ["x"]
    env = { A = @stage.a.answer@, B = stage.a.answer }
    route {
      to = @stage.a@
      max = @1@
      when = @"!stage.b.ok"@
    }
  }
}
`
	atoms := []string{"null", "true", "0", "1/0", `""`, `"read"`, "[]", "{}", "provider.p", "policy.y", "toolset.git", "toolset.z", "stage.a", "task.t", "agent.g", "diff", "string", "local.l",
		"var.v", "var.open", "var", "tostring(null)", `toset(["a"])`, `tomap({ a = "b" })`, "tolist([])", "upper(var.open)", "(true ? null : provider.p)"}
	rapid.Check(t, func(t *rapid.T) {
		parts := strings.Split(file, "@")
		for range rapid.IntRange(1, 2).Draw(t, "edits") {
			form := rapid.SampledFrom([]string{"%s", "[%s]", "{ a = %s }", "toset([%s])", "[for x in [1, 2] : %s]"}).Draw(t, "form")
			hole := rapid.Uint32().Draw(t, "hole") * 2654435761 % uint32(len(parts)/2)
			parts[2*hole+1] = fmt.Sprintf(form, rapid.SampledFrom(atoms).Draw(t, "atom"))
		}
		text := strings.Join(parts, "")
		_ = compileText(t, text, true).Problems.String()
		text = strings.Replace(text, "{ type = any }", `{ default = "x" }`, 1)
		explained(t, text, compileText(t, text, false))
	})
}

func TestLocalsInAnyOrder(t *testing.T) {
	enter(t, nil)
	lines := []string{`a = "a"`, `b = "${local.a}b"`, `c = "${local.b}c${local.a}"`, `d = upper(local.c)`, `e = [local.d, local.b]`}
	rapid.Check(t, func(t *rapid.T) {
		text := provider + "task \"t\" { prompt = join(\" \", local.e) }\nlocals {\n" + strings.Join(rapid.Permutation(lines).Draw(t, "order"), "\n") + "\n}"
		if result := compileText(t, text, false); len(result.Plans) != 1 || result.Plans[0].Nodes[0].Agent.Prompt != "ABCA ab" {
			t.Fatalf("%s\n%s", text, result.Problems)
		}
	})
}
