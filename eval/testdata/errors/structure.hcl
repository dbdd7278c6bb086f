provder "main" { # error: Unknown block: Did you mean "provider"?
  type    = "ollama"
  modle   = "x"                # error: Unknown attribute: Did you mean "model"?
  api_key = "sk-NEVERSHOWN-01" # error: Unknown attribute: name that in api_key_env
  headers {}                   # error: Attribute written as a block: Write headers = ...
}

plugin "label" {} # error: Unknown block: There is no block named "plugin"

prompt = "x" # error: Unknown attribute: It belongs in task { }

task "a" {
  promt    = "hello" # error: Unknown attribute: Did you mean "prompt"?
  provider = provider.main
  tools    = ["read"]
  steps    = 3             # error: Unknown attribute: It belongs in limits { }
  commit   = { name = "" } # error: Block written as an attribute: Write commit { ... }

  limts {         # error: Unknown block: Did you mean "limits"?
    attempts  = 0 # error: Invalid attempts: Set attempts to 1 or more
    max_steps = 4 # error: Unknown attribute: Did you mean "steps"?
    cost      = 0 # error: Invalid cost: more than zero
  }
  limits {} # error: Repeated block: structure.hcl line 19

  allow "x" {        # error: Unexpected name: takes no name
    exce = ["go *"]  # error: Unknown attribute: "exec"
    tool = ["write"] # error: Unknown attribute: It belongs in ask { } or deny { }
  }
  verify { expr = "true" } # error: Missing name: verify "NAME"
  verify "v" {}            # error: Nothing to check: needs expr
  verify "v" {             # error: Name declared twice: structure.hcl line 31
    expr = "true"
  }
  locals {} # error: Unknown block: It belongs at the top of a file
}

task "a" { prompt = "x" }         # error: Name declared twice: structure.hcl line 12 and again at
task "two words" { prompt = "x" } # error: Invalid name: starts with a letter
task "b" {}                       # error: Missing prompt: what the agent is asked to do
