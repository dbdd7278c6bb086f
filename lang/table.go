package lang

// Top is the whole language: what may stand at the top of a file.
var Top = &Schema{
	Doc: "One attribute may stand beside the blocks.",
	Fields: []*Field{
		{Name: "include", Type: Strings, Doc: "Libraries whose declarations this file uses. The paths are literal."},
	},
	Blocks: []*Schema{TaskBlock, DefaultsBlock, ProviderBlock, PolicyBlock, ToolsetBlock, ToolBlock, MCPBlock, AgentBlock, VariableBlock, LocalsBlock, CeilingBlock},
}

// TaskBlock describes the work.
var TaskBlock = &Schema{
	Name: "task", Naming: Identifier, Root: "task", Dynamic: true, Fields: taskFields, Blocks: taskBlocks,
	Doc: "A task is one piece of work for an agent: what to do, what it may touch, and how to tell that it is done. " +
		"With no rules it can only read its workspace.",
	Example: `task "summary" {
  prompt = "Write a summary of this project to SUMMARY.md."

  allow { write = ["SUMMARY.md"] }
  limits { steps = 20 }

  verify "written" { expr = "len(file('SUMMARY.md')) > 200" }
}`,
}

// DefaultsBlock describes settings that tasks inherit.
var DefaultsBlock = &Schema{
	Name: "defaults", Repeats: true, Dynamic: true, Fields: taskFields, Blocks: taskBlocks,
	Doc: "`defaults` takes all that a `task` does, and applies to every task of its file and of the files that include it.\n\n" +
		"- A task's own settings win field by field, also inside `limits`, `commit`, `workspace` and `matrix`. `output` and `user` each count as one field, and so do the `prompt` and all stages together.\n" +
		"- Rules, `policies` and `expect` blocks add up.\n" +
		"- Setups, checks, critics, hooks and waivers add up, and each replaces an inherited one of the same name.\n" +
		"- A file's defaults win over those of the files that it includes. Any other two that give a field different values are an error, " +
		"unless they are in separate files and the task sets that field itself.",
	Example: `defaults {
  system = "Keep changes small."

  deny { write = ["vendor"] }
  limits { time = "20m" }
}`,
}

var taskFields = []*Field{
	{Name: "prompt", Type: String, Late: true, Doc: "What the agent is asked to do. A task has this or `stage` blocks."},
	systemField,
	attachField,
	{Name: "instructions", Type: Strings, Doc: "Paths of text files, such as `AGENTS.md`, to add to each agent's system prompt. None is loaded unless it is named here."},
	{Name: "skills", Type: Strings, Doc: "Folders that have a `SKILL.md`, or that hold such folders. See [Skills](tools.md#instructions-and-skills)."},
	{Name: "description", Type: String, Doc: "A note for people. The model does not see it."},
	{Name: "tags", Type: Strings, Doc: "Labels that are kept with the plan."},
	{Name: "provider", Type: Provider, Doc: "The model, as `provider.NAME`. Unset, it is the only one declared. `--model TYPE/MODEL` replaces it."},
	{Name: "tools", Type: Tools, Doc: "Any of `toolset.NAME`, `tool.NAME`, `mcp.NAME` and names of built-in tools. Unset, it is every built-in tool but `todo`, `question` and `remember`. " +
		"A tool that the rules would always refuse is left out."},
	{Name: "policies", Type: Policies, Doc: "Policies, as `policy.NAME`, whose rules are added to the task's own."},
	agentsField,
	{Name: "depends_on", Type: Tasks, Doc: "Tasks of this file, as `task.NAME`, that must end first. See [Dependencies](batches.md#dependencies)."},
	{Name: "when", Type: Check, Doc: "A condition. If it is false, the task is `skipped`. Unset, it is that its dependencies have succeeded."},
	{Name: "optional", Type: Bool, Default: "false", Doc: "Its outcome does not count in the exit code."},
	{Name: "for_each", Type: Any, Doc: "A map, or a list or set of names. The task has an [instance](batches.md#instances) for each, which sees `each.key` and `each.value`, also inside `expr`."},
	{Name: "trials", Type: Count, Default: "1", Doc: "How often each instance runs."},
}

var taskBlocks = []*Schema{
	allowBlock, askBlock, denyBlock, matrixBlock, workspaceBlock, limitsBlock, contextBlock, outputBlock, setupBlock, verifyBlock, commitBlock,
	retryBlock, criticBlock, userBlock, hookBlock, StageBlock, expectBlock, waiveBlock,
}

var matrixBlock = &Schema{
	Name: "matrix",
	Doc:  "The task has an [instance](batches.md#instances) for each combination of these values, which sees its own as `matrix.NAME`, also inside `expr`.",
	Open: &Field{Name: "NAME", Type: Any, Doc: "A list of strings, numbers, booleans or references, or a map that gives a name to values of any kind."},
	Example: `task "translate" {
  for_each = ["install.md", "usage.md"]
  matrix { language = ["French", "German"] }

  prompt = "Translate ${each.key} into ${matrix.language}."
}`,
}

var workspaceBlock = &Schema{
	Name: "workspace",
	Doc: "What the run starts from. It works on a private copy. With neither `dir` nor `files` that is a copy of the current folder, " +
		"or of `-C DIR`; with `files` alone it starts empty.",
	Fields: []*Field{
		{Name: "dir", Type: String, Doc: "A folder that exists."},
		{Name: "repo", Type: String, Doc: "In place of `dir`: a repository's URL or path, to start from a commit of it."},
		{Name: "ref", Type: String, Doc: "The branch, tag or commit to start from. Unset, it is `HEAD` for a `repo` or a task that commits, and otherwise the folder as it stands."},
		{Name: "files", Type: StringMap, Doc: "Text to write on top, by path. A path is clean, inside the workspace and not under `.git`."},
		{Name: "git", Type: Bool, Default: "false", Doc: "Make the workspace a repository, unless it is the top of one."},
		{Name: "with", Type: Strings, Doc: "Patterns of paths that git ignores, to bring along as scratch, such as `node_modules`."},
		{Name: "scratch", Type: Strings, Doc: "Patterns of paths that programs may write freely and that are never delivered, beside what git ignores and well-known caches."},
		{Name: "keep", Type: Strings, Doc: "Patterns of ignored paths that are part of the result. The write rules apply to them."},
		{Name: "history", Type: Bool, Default: "false", Doc: "Let programs read the repository's history, less the files that may not be read."},
	},
}

var limitsBlock = &Schema{
	Name: "limits",
	Doc:  "Bounds on the whole run.",
	Fields: []*Field{
		{Name: "steps", Type: Count, Default: "50", Doc: "Replies from models: those of sub-agents, judges and simulated users too."},
		{Name: "attempts", Type: Count, Default: "3", Doc: "Tries at passing the checks, the first included."},
		{Name: "tokens", Type: Count, Doc: "Input and output tokens together. Unset, there is no limit."},
		{Name: "cost", Type: Number, Doc: "Dollars. It is an error for a model whose price is not known. Unset, there is no limit."},
		{Name: "time", Type: Duration, Default: "1h", Doc: "Running time, such as `\"90s\"` or `\"1h30m\"`."},
		{Name: "delegations", Type: Count, Default: "20", Doc: "Calls of sub-agents."},
		{Name: "depth", Type: Count, Default: "3", Doc: "Sub-agents within sub-agents."},
		{Name: "command_time", Type: Duration, Default: "10m", Doc: "The time of each `bash` call, and of each program that has no `timeout`."},
		{Name: "processes", Type: Count, Default: "1024", Doc: "The processes of each call or program at one time."},
		{Name: "memory", Type: Size, Default: "8 GiB", Doc: "The memory of each call or program, with all that it starts."},
		{Name: "disk", Type: Size, Default: "16 GiB", Doc: "What each call or program may write."},
	},
}

var contextBlock = &Schema{
	Name: "context",
	Doc:  "How the conversation shrinks near the model's window. See [Long runs](long-runs.md).",
	Fields: []*Field{
		{Name: "keep", Type: Count, Doc: "The latest steps whose results stay whole, as far as they fit. Unset, it is those that fill a sixteenth of the window, and at least one."},
		{Name: "summarize", Type: Bool, Default: "true", Doc: "Replace old steps with the model's notes, once masking their results is not enough."},
	},
}

var outputBlock = &Schema{
	Name: "output",
	Doc:  "A typed result. The agent gives it as the arguments of the `finish` tool, and checks read it as `output.NAME`.",
	Open: &Field{Name: "NAME", Type: Constraint, Doc: "A type as in `variable`. `optional(TYPE)` and `optional(TYPE, DEFAULT)` let the agent leave the field out."},
	Example: `task "triage" {
  prompt = "How severe is the bug in report.txt?"

  output {
    reasons  = list(string)
    severity = number
    area     = optional(string, "unknown")
  }
}`,
}

var commitBlock = &Schema{
	Name: "commit",
	Doc:  "Delivers the result as commits on a new branch. Without this block a task makes none.",
	Fields: []*Field{
		{Name: "name", Type: String, Required: true, Doc: "The author's and committer's name."},
		{Name: "email", Type: String, Required: true, Doc: "The address that goes with the name."},
		{Name: "message", Type: String, Late: true, Doc: "hrun makes one commit with this message once the checks hold. Unset, the agent commits with `git_add` and `git_commit`."},
		{Name: "branch", Type: String, Doc: "A branch that does not exist yet. Unset, it is a new name under `hrun/`."},
	},
}

var (
	readField  = &Field{Name: "read", Type: Strings, Doc: "Patterns of paths to read."}
	writeField = &Field{Name: "write", Type: Strings, Doc: "Patterns of paths to create, change or delete."}
	execField  = &Field{Name: "exec", Type: Strings, Doc: "Patterns of commands for the `bash` tool, such as `\"go test *\"`."}
	netField   = &Field{Name: "net", Type: Strings, Doc: "Hosts that programs connect to: `host`, `*.host` or `*`, each with an optional `:port`."}
	envField   = &Field{Name: "env", Type: Strings, Doc: "Names of variables, with `*` for any characters, that programs get from hrun's environment."}
	toolField  = &Field{Name: "tool", Type: Strings, Doc: "Names of tools, with `*` for any characters. An MCP tool is `SERVER.TOOL`. Each must match a tool."}
)

var allowBlock = &Schema{
	Name: "allow", Repeats: true,
	Doc: "What the agent may do. Reading the workspace and calling an offered tool need no rule.",
	Fields: []*Field{readField, writeField, execField, netField, envField,
		{Name: "protected", Type: Strings, Doc: "Patterns of paths to free from the built-in protection, after which the other rules decide."},
	},
}

var askBlock = &Schema{
	Name: "ask", Repeats: true,
	Doc:    "What a person must approve first. It beats `allow`.",
	Fields: []*Field{readField, writeField, execField, netField, envField, toolField},
}

var denyBlock = &Schema{
	Name: "deny", Repeats: true,
	Doc:    "What is refused. It beats `ask` and `allow`, whatever the order or the file.",
	Fields: []*Field{readField, writeField, execField, netField, envField, toolField},
}

// ProviderBlock describes a model and how to reach it.
var ProviderBlock = &Schema{
	Name: "provider", Naming: Identifier, Root: "provider",
	Doc: "A model and how to reach it. Each type needs some of these fields and honours some; one that it would not honour is an error. " +
		"The type `acp` is [an outside agent](outside-agents.md), and takes the fields of a program.",
	Fields: append([]*Field{
		{Name: "type", Type: String, Required: true, Doc: "The protocol or service, such as `\"anthropic\"`, `\"openai\"`, `\"gemini\"`, `\"ollama\"`, `\"compatible\"` or `\"scripted\"`."},
		{Name: "model", Type: String, Doc: "The model's name on that server."},
		{Name: "base_url", Type: String, Doc: "An `http` or `https` address. Unset, it is the type's usual endpoint."},
		{Name: "api_key_env", Type: String, Concealed: true, Doc: "The name of the environment variable that holds the key, never the key. " +
			"A type's usual variable goes to its usual endpoint alone."},
		{Name: "headers", Type: StringMap, Concealed: true, Doc: "Sent with every request. Values of 8 bytes or more are masked as secrets."},
		{Name: "temperature", Type: Number, Doc: "The sampling temperature, 0 or more."},
		{Name: "max_tokens", Type: Count, Doc: "The most tokens in one reply."},
		{Name: "context_window", Type: Count, Doc: "The model's context size in tokens. Unset, it is the catalogue's."},
		{Name: "effort", Type: String, Doc: "How hard the model reasons, such as `\"low\"` or `\"high\"`. Unset, the model decides."},
		{Name: "retries", Type: CountOrZero, Default: "10", Doc: "How often a request is sent again after a failure that may pass."},
		{Name: "idle_timeout", Type: Duration, Doc: "How long a reply may make no progress. Unset, it is 10 minutes."},
		{Name: "concurrency", Type: Count, Doc: "The most requests under way at once, over all runs of the process."},
		{Name: "requests_per_minute", Type: Count, Doc: "The most requests in a minute, over all runs of the process."},
		{Name: "fallback", Type: Providers, Doc: "Providers, as `provider.NAME`, to turn to in order when this one fails."},
		{Name: "extra_body", Type: Object, Doc: "Merged into every request. It cannot replace what hrun itself sets."},
		{Name: "turns", Type: List, Doc: "A scripted provider's replies, in order. Each has `say`, one call as `tool` with `args`, " +
			"or several as `calls`; `say` may stand beside either."},
	}, fixedProgramFields()...),
	Blocks: []*Schema{programAllowBlock, {
		Name: "price", Doc: "Dollars for a million tokens, in place of the catalogue's.",
		Fields: []*Field{
			{Name: "input", Type: Number, Required: true, Doc: "Tokens of the prompt."},
			{Name: "cached_input", Type: Number, Doc: "Those read from a cache. Unset, it is `input`."},
			{Name: "cache_write", Type: Number, Doc: "Those written to a cache. Unset, it is `input`."},
			{Name: "output", Type: Number, Required: true, Doc: "Tokens of the reply, reasoning included."},
		},
	}},
	Example: `provider "local" {
  type     = "compatible"
  model    = "qwen3"
  base_url = "http://127.0.0.1:8080/v1"
}

provider "script" {
  type = "scripted"
  turns = [
    { tool = "list", args = { path = "." } },
    { calls = [{ tool = "read", args = { path = "a" } }, { tool = "read", args = { path = "b" } }] },
    { say = "Both files are empty." },
  ]
}`,
}

// PolicyBlock describes reusable rules.
var PolicyBlock = &Schema{
	Name: "policy", Naming: Identifier, Root: "policy", Dynamic: true,
	Blocks: []*Schema{allowBlock, askBlock, denyBlock, expectBlock},
	Doc: "Rules that tasks share through `policies`. In a path pattern `*` is any characters of one name, `**` any number of names " +
		"and `{a,b}` either. A pattern that starts with `!` takes its matches out of its own list only.",
	Example: `policy "go_change" {
  allow { write = ["**/*.go", "!vendor/**"] }
  ask { write = ["go.mod"] }
  deny { read = ["secrets"] }

  expect {
    allow = ["write a/b.go"]
    deny  = ["write vendor/a.go", "read secrets/key"]
  }
}`,
}

// ToolsetBlock describes a reusable list of tools.
var ToolsetBlock = &Schema{
	Name: "toolset", Naming: Identifier, Root: "toolset",
	Doc: "A named list of tools. `toolset.read_only`, `toolset.edit` and `toolset.git` are built in.",
	Fields: []*Field{
		{Name: "tools", Type: Tools, Required: true, Doc: "As in a task."},
	},
	Example: `toolset "annotate" { tools = [toolset.read_only, "edit"] }`,
}

// VariableBlock describes an input.
var VariableBlock = &Schema{
	Name: "variable", Naming: Identifier, Root: "var",
	Doc: "An input. Its value is the last of these that exists: `default`, `HRUN_VAR_NAME` in the environment, " +
		"each `--var-file` (HCL, or JSON if its name ends in `.json`), each `--var NAME=VALUE`.\n\n" +
		"Text from `--var` or the environment is taken as it stands for a variable of type `string`, `number` or `bool`; a variable of no type goes by its default. " +
		"For any other it is read as HCL: `--var 'dirs=[\"a\", \"b\"]'`. A name that no file declares is an error in `--var` and a warning in a file of values.",
	Fields: []*Field{
		{Name: "type", Type: Constraint, Doc: "`string`, `number`, `bool`, `any`, `list(T)`, `set(T)`, `map(T)`, `tuple([T, ...])` or `object({ a = T, b = optional(T, DEFAULT) })`."},
		{Name: "default", Type: Any, Doc: "May call functions, but refers to nothing. A variable without one must be set."},
		{Name: "description", Type: String, Doc: "Shown when the variable is left unset."},
		{Name: "sensitive", Type: Bool, Default: "false", Doc: "Mask its strings and numbers, and the strings that functions derive from them, in all that is stored, shown or sent to a model."},
	},
	Blocks: []*Schema{{
		Name: "validation", Repeats: true,
		Doc: "A condition on the value.",
		Fields: []*Field{
			{Name: "condition", Type: Bool, Required: true, Doc: "Must be true."},
			{Name: "error_message", Type: String, Required: true, Doc: "Shown when it is not."},
		},
	}},
	Example: `variable "language" {
  type    = string
  default = "go"

  validation {
    condition     = contains(["go", "py"], var.language)
    error_message = "Choose go or py."
  }
}`,
}

// LocalsBlock describes named values.
var LocalsBlock = &Schema{
	Name: "locals", Repeats: true, Root: "local",
	Doc:  "Named values. They may refer to each other in any order, but not in a circle.",
	Open: &Field{Name: "NAME", Type: Any, Doc: "Any expression."},
	Example: `locals {
  patterns = [for dir in local.dirs : "${dir}/**"]
  dirs     = ["cmd", "internal"]
}`,
}

// DynamicBlock describes a block that generates others. Its label is their
// kind, and its one child, "content", is the body of each.
var DynamicBlock = &Schema{
	Name: "dynamic", Naming: Identifier, Repeats: true,
	Doc: "Inside `task`, `defaults`, `stage`, `verify`, `agent`, `tool`, `mcp` and `policy`, `dynamic \"KIND\"` makes one block of that kind for each element, with `content` as its body.",
	Fields: []*Field{
		{Name: "for_each", Type: Any, Required: true, Doc: "A list, set or map."},
		{Name: "iterator", Type: Keyword, Doc: "The name under which `labels` and `content` see `.key` and `.value`, also inside `expr`. Unset, it is the kind."},
		{Name: "labels", Type: Strings, Doc: "A list of one name, for a kind of block that has one."},
	},
	Example: `task "docs" {
  prompt = "Write the missing pages."

  allow { write = ["docs/**"] }

  dynamic "verify" {
    for_each = ["install", "usage"]
    iterator = page
    labels   = [page.value]
    content {
      expr = "exists('docs/' + page.value + '.md')"
    }
  }
}`,
}
