# A lead hands reading to sub-agents that can change nothing. With a real model they work at once.
#   hrun run examples/subagents.hcl

provider "lead" {
  type = "scripted"
  turns = [
    { calls = [
      { tool = "delegate", args = { agent = "reader", prompt = "Which port is in web.conf?" } },
      { tool = "delegate", args = { agent = "reader", prompt = "Which port is in db.conf?" } },
    ] },
    { tool = "write", args = { path = "PORTS.md", content = "web 8080\ndb 5432\n" } },
    { say = "PORTS.md lists both." },
  ]
}

provider "small" {
  type = "scripted"
  turns = [
    { tool = "read", args = { path = "web.conf" } },
    { say = "8080" },
    { tool = "read", args = { path = "db.conf" } },
    { say = "5432" },
  ]
}

agent "reader" {
  description = "Answers one question about the files."
  provider    = provider.small
  tools       = [toolset.read_only]
  limits { steps = 5 }
}

task "ports" {
  provider = provider.lead
  prompt   = "List each service's port in PORTS.md."
  agents   = [agent.reader]
  workspace { files = { "web.conf" = "port 8080\n", "db.conf" = "port 5432\n" } }
  allow { write = ["PORTS.md"] }

  verify "both" { expr = "all(['8080', '5432'], file('PORTS.md') contains #)" }
}
