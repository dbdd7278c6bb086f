package lang

import "slices"

// The blocks that bring in tools and agents from outside.

// ToolBlock describes a program that an agent can call.
var ToolBlock = &Schema{
	Name: "tool", Naming: Identifier, Root: "tool", Dynamic: true,
	Doc: "A program that an agent can call with typed arguments, once its `tools` list it. It has grants of its own, " +
		"so it can hold a token that the agent never sees. See [Declared tools](declared-tools.md).",
	Fields: slices.Concat([]*Field{
		{Name: "description", Type: String, Required: true, Doc: "What the model is told of it."},
		{Name: "require", Type: Check, Doc: "A condition over `arg`. A call for which it is false is denied."},
		{Name: "max_calls", Type: Count, Doc: "How often it may run in one run. Unset, only the steps bound that."},
		{Name: "command", Type: Strings, Late: true, Doc: "A program and its arguments, which no shell sees. Those and `env` may use `arg.NAME`."},
	}, without(programFields, "command")),
	Blocks: []*Schema{{
		Name: "param", Naming: Identifier,
		Doc: "One argument.",
		Fields: []*Field{
			{Name: "type", Type: Constraint, Doc: "As in `variable`. Unset, it is `string`."},
			{Name: "description", Type: String, Doc: "What the model is told of it."},
			{Name: "default", Type: Any, Doc: "Lets the model leave it out. With `null`, the program then gets no such argument or variable."},
			{Name: "enum", Type: List, Doc: "The only values that it, or each of its elements, may have."},
			{Name: "allow_dash", Type: Bool, Default: "false", Doc: "Let it make an argument that starts with `-`, and so an option."},
		},
	}, programAllowBlock},
	Example: `tool "label" {
  description = "Add one label to the issue."
  param "name" { enum = ["bug", "docs"] }

  command   = ["gh", "issue", "edit", "42", "--add-label=${arg.name}"]
  max_calls = 5
  allow {
    env = ["GH_TOKEN"]
    net = ["api.github.com"]
  }
}`,
}

// MCPBlock describes a server of tools.
var MCPBlock = &Schema{
	Name: "mcp", Naming: Identifier, Root: "mcp", Dynamic: true,
	Doc: "A Model Context Protocol server: a program in the sandbox, or a `url`. An agent whose `tools` list it gets each tool as `NAME.TOOL`. See [MCP](mcp.md).",
	Fields: append([]*Field{
		{Name: "url", Type: String, Doc: "In place of a program: the address of a streamable HTTP server."},
		{Name: "token_env", Type: String, Concealed: true, Doc: "The name of the environment variable that holds a bearer token for the `url`."},
		{Name: "only", Type: Strings, Doc: "Names of the tools to offer, with `*` for any characters. Unset, it is all."},
		{Name: "writes", Type: Bool, Default: "false", Doc: "Let the program change the workspace, within the rules. It is then started anew for each call."},
	}, fixedProgramFields()...),
	Blocks: []*Schema{programAllowBlock},
	Example: `mcp "docs" {
  command = ["docs-server", "--stdio"]
  only    = ["search", "get_*"]
}`,
}

// fixedProgramFields are those of a program that is declared apart from any task, and so has no run-time values.
func fixedProgramFields() []*Field {
	env := *programFields[len(programFields)-1]
	env.Late = false
	return append(without(programFields, env.Name), &env)
}

var hookBlock = &Schema{
	Name: "hook", Naming: Title,
	Doc: "A program that gets events as JSON on its standard input. See [Hooks](hooks.md).",
	Fields: append([]*Field{
		{Name: "on", Type: Any, Required: true, Doc: "One event, or a list: `start`, `before_tool`, `after_tool`, `end`. One on `before_tool` refuses the call unless it exits with 0."},
	}, programFields...),
	Blocks: []*Schema{programAllowBlock},
	Example: `task "audited" {
  prompt = "Tidy the notes."

  hook "guard" {
    on      = "before_tool"
    command = ["check-call"]
  }
}`,
}
