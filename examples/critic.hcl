# A critic stops a reply before its calls run, and a judge grades the result.
#   hrun run examples/critic.hcl

provider "worker" {
  type = "scripted"
  turns = [
    { tool = "delete", args = { path = "notes.txt" } },
    { tool = "edit", args = { path = "notes.txt", old = "teh", new = "the" } },
    { say = "I fixed the typo." },
  ]
}

provider "judge" {
  type  = "scripted"
  turns = [{ tool = "verdict", args = { passed = true, reasons = "One word changed, and it is now right." } }]
}

task "typo" {
  provider = provider.worker
  prompt   = "Get rid of the typo in notes.txt."
  workspace { files = { "notes.txt" = "Feed teh cat.\n" } }
  allow { write = ["notes.txt"] }

  critic "explains" {
    expr    = "none(turn.calls, .tool == 'delete') || turn.text != ''"
    message = "Say why before you delete a file, or find a smaller change."
  }

  verify "small" {
    judge {
      provider = provider.judge
      rubric   = "The typo is fixed, and nothing else has changed."
    }
  }
}
