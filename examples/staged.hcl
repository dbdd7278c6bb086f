# Plan, wait for a person, implement, and let a second model send the work back.
#   hrun run examples/staged.hcl      # at a terminal it asks; elsewhere it waits
#   hrun approve last

provider "author" {
  type = "scripted"
  turns = [
    { tool = "finish", args = { steps = ["Add a --quiet flag to usage.txt"] } },
    { tool = "write", args = { path = "usage.txt", content = "greet [--quiet]\n" } },
    { say = "The flag is listed." },
    { tool = "write", args = { path = "usage.txt", content = "greet [--quiet]\n  --quiet  print nothing\n" } },
    { say = "It is explained too." },
  ]
}

provider "reviewer" {
  type = "scripted"
  turns = [
    { tool = "finish", args = { approved = false, notes = "Say what the flag does." } },
    { tool = "finish", args = { approved = true, notes = "" } },
  ]
}

task "feature" {
  provider = provider.author
  workspace { files = { "usage.txt" = "greet\n" } }
  allow { write = ["usage.txt"] }

  stage "plan" {
    prompt = "Plan how to document a --quiet flag."
    tools  = [toolset.read_only]
    output { steps = list(string) }
  }

  stage "sign_off" {
    gate { show = join("\n", stage.plan.output.steps) }
  }

  stage "implement" {
    prompt = <<-EOT
      Carry out this plan:
      ${join("\n", stage.plan.output.steps)}
      ${stage.sign_off.output.note}
      ${try(stage.review.output.notes, "")}
    EOT
  }

  stage "review" {
    provider = provider.reviewer
    prompt   = "Review this change:\n${diff}"
    tools    = [toolset.read_only]
    output {
      approved = bool
      notes    = string
    }
    route {
      when = "!stage.review.output.approved"
      to   = stage.implement
      max  = 2
    }
  }

  verify "documented" { expr = "file('usage.txt') contains '--quiet'" }
}
