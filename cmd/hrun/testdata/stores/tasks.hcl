# Runs that between them end in most ways, and have most kinds of event.

provider "edits" {
  type = "scripted"
  turns = [
    { calls = [{ tool = "write", args = { path = "new.txt", content = "naïve\n" } }, { tool = "write", args = { path = "no.md", content = "" } }] },
    { tool = "edit", args = { path = "a.txt", old = "one", new = "two" } },
    { say = "Done." },
  ]
}

provider "commands" {
  type = "scripted"
  turns = [
    { tool = "bash", args = { command = "printf '\\0\\1' > binary.txt; rm a.txt" } },
    { say = "Done." },
    { tool = "git_add", args = { paths = ["."] } },
    { tool = "git_commit", args = { message = "Replace a" } },
    { say = "Committed." },
  ]
}

defaults {
  prompt   = "Edit the files."
  provider = provider.edits
  workspace { files = { "a.txt" = "one\n" } }
}

task "passes" {
  attach = ["swatch.png"]
  allow { write = ["*.txt"] }
  verify "edited" { expr = "file('a.txt') == 'two\\n'" }
}

task "fails" {
  limits { attempts = 1 }
  verify "edited" { expr = "exists('new.txt')" }
}

task "stops" {
  allow { write = ["*.txt"] }
  limits { steps = 1 }
}

task "waits" {
  allow { write = ["new.txt"] }
  ask { write = ["a.txt"] }
}

task "commits" {
  provider = provider.commands
  workspace {
    files = { "a.txt" = "one\n" }
    git   = true
  }
  allow {
    write = ["*.txt"]
    exec  = ["*"]
  }
  commit {
    name  = "Agent"
    email = "agent@example.invalid"
  }
  setup "note" { script = "echo set up > setup.txt" }
  verify "committed" { expr = "len(git.commits) == 1" }
}

provider "reaching" {
  type  = "scripted"
  turns = [{ tool = "remember", args = { note = "A note." } }, { tool = "shout", args = { text = "hello" } }, { say = "Done." }]
}

tool "shout" {
  description = "Say it."
  param "text" {}
  command = ["echo", "${arg.text}!"]
}

task "reaches" {
  provider = provider.reaching
  tools    = ["remember", tool.shout]
  hook "guard" {
    on      = "before_tool"
    command = ["true"]
  }
}
