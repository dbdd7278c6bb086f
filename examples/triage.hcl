# Issue triage. The agent labels an issue through a tool, which takes known labels and at most two.
#   hrun run examples/triage.hcl
#
# For a real issue, make the command ["gh", "issue", "edit", var.issue, "--repo=OWNER/NAME", "--add-label=${arg.name}"],
# and give the tool allow { env = ["GH_TOKEN"], net = ["api.github.com"] }. The agent itself gets neither.

variable "issue" { default = "42" }

provider "script" {
  type = "scripted"
  turns = [
    { tool = "read", args = { path = "issue.md" } },
    { calls = [for name in ["bug", "docs", "question"] : { tool = "label", args = { name = name } }] },
    { say = "It is a bug that the manual repeats, so I labelled it bug and docs." },
  ]
}

tool "label" {
  description = "Add one label to the issue."
  param "name" { enum = ["bug", "docs", "question"] }

  command   = ["echo", "Issue ${var.issue} now has the label ${arg.name}."]
  max_calls = 2
}

task "triage" {
  prompt = "Read issue.md, and label the issue."
  workspace { files = { "issue.md" = "The manual says that --dry-run changes nothing, but it deletes the cache.\n" } }
  tools = [toolset.read_only, tool.label]

  verify "labelled" { expr = "any(calls, .tool == 'label' && .status == 'ok')" }
}
