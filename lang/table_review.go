package lang

import "strings"

// The blocks that review reads.

// CeilingBlock describes the most that any task may have.
var CeilingBlock = &Schema{
	Name: "ceiling", Repeats: true,
	Doc: "The most that a task may have. It binds every task when its file is given as `--ceiling` or `HRUN_CEILING`, and also the tasks of " +
		"any file that holds or includes it. Its `ask` and `deny` rules are added to each. See [Review](review.md#ceilings).",
	Fields: []*Field{
		{Name: "programs", Type: Strings, Doc: "Patterns, as in `exec`, of the programs that tasks may declare. `script` allows scripts."},
		{Name: "endpoints", Type: Strings, Doc: "Patterns, as in `net`, of the hosts of providers and MCP servers. Unset, each provider must use its type's usual endpoint, and no server may have a `url`."},
		{Name: "keys", Type: Strings, Doc: "Patterns, as in `env`, of the variables from which providers and MCP servers may take a key. Unset, a provider may take only its type's usual one."},
		{Name: "roots", Type: Strings, Doc: "Folders, and beginnings of repositories' URLs, that workspaces and files may come from, beside the task file's own repository."},
		{Name: "branches", Type: Strings, Doc: "Patterns of the branches that commits may land on. `hrun/*` allows the names that hrun chooses."},
	},
	Blocks: []*Schema{allowBlock, askBlock, denyBlock, {
		Name: limitsBlock.Name, Fields: withoutDefaults(limitsBlock.Fields),
		Doc: "The most that each limit may be. It is also the limit of a task that sets none, where it is below the default.",
	}, {
		Name: "program_allow", Repeats: true, Fields: programAllowBlock.Fields,
		Doc: "The most that a declared program may be granted in its own `allow` block.",
	}},
	Example: `ceiling {
  allow {
    write = ["**", "!deploy/**"]
    exec  = ["go *"]
  }
  deny { read = ["customer-data"] }

  programs = ["go *"]
  program_allow { net = ["modules.example.com"] }
  branches = ["hrun/**"]

  limits { steps = 200 }
}`,
}

func withoutDefaults(fields []*Field) (bare []*Field) {
	for _, f := range fields {
		about, _, _ := strings.Cut(f.Doc, " Unset,")
		bare = append(bare, &Field{Name: f.Name, Type: f.Type, Doc: about})
	}
	return bare
}

var expectBlock = &Schema{
	Name: "expect", Repeats: true,
	Doc: "Decisions that `validate` holds the rules to: those of the policy alone, or all of a task's. " +
		"Each is an action and a target, as `hrun policy explain` takes them.",
	Fields: []*Field{
		{Name: "allow", Type: Strings, Doc: "Requests that must be allowed, such as `\"exec go test ./...\"`."},
		{Name: "ask", Type: Strings, Doc: "Requests that must need approval."},
		{Name: "deny", Type: Strings, Doc: "Requests that must be denied, such as `\"read secrets/key\"`."},
	},
}

var waiveBlock = &Schema{
	Name: "waive", Naming: Title,
	Doc: "Accepts the [finding](review.md#findings) whose id is its name. Review shows the finding with the reason, and does not fail on it.",
	Fields: []*Field{
		{Name: "reason", Type: String, Required: true, Doc: "Why the finding is acceptable here."},
	},
	Example: `task "notes" {
  prompt = "Draft the release notes."
  allow { write = ["NOTES.md"] }
  waive "unchecked-writes" { reason = "An editor reads every draft." }
}`,
}
