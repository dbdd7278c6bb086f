package eval

import (
	"slices"
	"strings"

	"hrun/eval/plan"

	"github.com/zclconf/go-cty/cty"

	"hrun/lang"
	"hrun/lang/suggest"
	"hrun/policy"
)

// toolNames lists the built-in and the declared ones.
func (u *unit) toolNames() []string { return append(u.builtInNames(), u.namesOf(lang.ToolBlock)...) }

// everyTool is [unit.toolNames] with those of servers.
func (u *unit) everyTool() []string {
	names := u.toolNames()
	for _, server := range u.namesOf(lang.MCPBlock) {
		names = append(names, plan.ServerTools(server))
	}
	return names
}

func (c *compiler) builtInNames() []string {
	names := make([]string, len(c.Catalog.Tools))
	for i, t := range c.Catalog.Tools {
		names[i] = t.Name
	}
	return names
}

// toolItem holds an element of a tools list to being a reference, or a string
// that names a tool.
func (u *unit) toolItem(f field) cty.Value {
	if f.value.Type().Equals(toolsetType) {
		r := refOf(f.value)
		if r.kind != nil {
			return f.value
		}
		f.value = cty.StringVal(r.tool)
	}
	if f.value.Type() != cty.String {
		return u.invalid(f, "Each element must be a tool's name, or a reference such as toolset.read_only, but this is %s.", describe(f.value))
	}
	name, names := f.text(), u.builtInNames()
	switch {
	case name == plan.GiveUpTool || name == plan.FinishTool || slices.Contains(names, name):
		return f.value
	case slices.Contains(u.namesOf(lang.ToolsetBlock), strings.TrimPrefix(name, "toolset.")):
		return u.reference(f, lang.ToolsetBlock)
	case slices.Contains(u.namesOf(lang.ToolBlock), strings.TrimPrefix(name, "tool.")):
		return u.reference(f, lang.ToolBlock)
	case slices.Contains(u.namesOf(lang.MCPBlock), strings.TrimPrefix(name, "mcp.")):
		return u.reference(f, lang.MCPBlock)
	}
	u.errorf(f.at(), "Unknown tool", "No tool is named %q.%s", name, suggest.Advice(name, names))
	return cty.DynamicVal
}

// toolset evaluates a tool set that is used at from. It reports false if that
// use closes a cycle.
func (u *unit) toolset(d *decl, from place) bool {
	return u.once(d, from, func() {
		f := u.scope().read(d.block, "tools")
		u.require(d.block, f)
		d.tools, d.uncertain = u.expand(f)
	})
}

// expand lists the tools that a tools attribute stands for.
func (u *unit) expand(f field) (names []string, uncertain bool) {
	uncertain = f.uncertain()
	for _, item := range f.items() {
		if !item.known() {
			continue
		}
		if item.value.Type() == cty.String {
			names = append(names, item.text())
			continue
		}
		switch a := refOf(item.value).address; {
		case a.kind != lang.ToolsetBlock && u.names[a].uncertain:
			uncertain = true
		case a.kind == lang.ToolBlock:
			names = append(names, a.name)
		case a.kind == lang.MCPBlock:
			names = append(names, plan.ServerTools(a.name))
		case u.names[a] == nil:
			names = append(names, u.Catalog.Toolsets[a.name]...)
		case u.toolset(u.names[a], item.at()):
			names, uncertain = append(names, u.names[a].tools...), uncertain || u.names[a].uncertain
		default:
			uncertain = true
		}
	}
	slices.Sort(names)
	return slices.Compact(names), uncertain
}

// offered picks the tools that an agent gets, in the catalog's order. Where the task's agents
// commit, one that must gets the tools for that, and another only if it lists them.
func (b *builder) offered(r *task, rules *policy.Set, mustCommit func(others []string) bool) []string {
	listed := r.get("tools")
	wanted, uncertain := b.expand(listed)
	b.t.uncertain = b.t.uncertain || uncertain
	if slices.Contains(wanted, plan.FinishTool) && r.values["output"] == nil && !b.mayHide(lang.DefaultsBlock.Name) {
		b.invalid(listed, "The finish tool exists only for a task with an output block, and task %q has none.", b.t.id.Name)
	}
	delegates := len(r.get("agents").items()) > 0
	if slices.Contains(wanted, plan.DelegateTool) && !delegates && !r.get("agents").uncertain() {
		b.invalid(listed, "The delegate tool comes with agents = [agent.NAME], and there are none here.")
	}
	if slices.Contains(wanted, plan.SkillTool) && b.t.get("skills").unset() {
		b.invalid(listed, "The skill tool comes with skills = [...], and there are none here.")
	}
	commit := b.t.values["commit"]
	agentCommits := commit != nil && !commit.damaged && b.t.get("commit.message").unset()
	permits := map[policy.Action]bool{"": true}
	names := make([]string, 0, 32)
	for _, tool := range b.Catalog.Tools {
		if _, asked := permits[tool.Needs]; !asked {
			permits[tool.Needs] = rules.Permits(tool.Needs)
		}
		decision := toolDecision(rules, tool.Name)
		usable, wants := decision.Effect != policy.Deny && permits[tool.Needs], listed.unset() && !tool.ByName || slices.Contains(wanted, tool.Name)
		switch {
		case tool.Name == plan.DelegateTool:
			wants = delegates
		case tool.Name == plan.SkillTool:
			wants = len(b.p.Skills) > 0
		case !tool.Commits:
		case !agentCommits:
			wants = false
		case !mustCommit(names):
		case !usable:
			b.errorf(commit.at, "The agent cannot commit", "With no message here, the agent commits by itself, but the rule at %s denies a tool that this takes. "+
				"Set message, so that hrun makes the commit, or change that rule.", decision.Rule)
		default:
			wants = true
		}
		if usable && wants {
			names = append(names, tool.Name)
		}
	}
	for _, name := range wanted {
		if b.addTool(name, rules) {
			names = append(names, name)
		}
	}
	return slices.Clone(names)
}

// changesFiles reports whether some tools can, under the rules.
func (b *builder) changesFiles(tools []string, rules *policy.Set) bool {
	return rules.Permits(policy.Write) && slices.ContainsFunc(tools, func(name string) bool {
		server := b.p.Servers[plan.ServerOf(name)]
		return b.p.Tools[name] != nil || server != nil && server.Writes ||
			slices.ContainsFunc(b.Catalog.Tools, func(t ToolInfo) bool { return t.Name == name && (t.Needs == policy.Write || t.Needs == policy.Exec) })
	})
}
