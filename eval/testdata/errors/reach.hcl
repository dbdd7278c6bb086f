tool "read" { # error: Name declared twice: is a built-in tool
  description = "d"
  command     = ["a"]
}
tool "chosen" {
  description = "d"
  param "name" {}
  command = [arg.name] # error: Invalid command: The model cannot choose the program
}
tool "misspelt" {
  description = "d"
  param "name" {}
  command = ["a", arg.nmae]     # error: Unsupported attribute: nmae
  require = "arg.nmae == 'a'"   # error: Unknown field in a check: Did you mean "name"
}
tool "wide" {
  description = "d"
  param "n" {
    type    = number
    enum    = ["a"] # error: Invalid enum: does not fit the type
    default = "b"   # error: Invalid default: does not fit the type
  }
  command = concat(["a"], [arg.n]) # error: Invalid command: write it out as a list
  require = "steps < 3"            # error: Not known here: sees arg, var and local
}
tool "spliced" {
  description = "d"
  param "name" {}
  script = "echo ${arg.name}" # error: Script is not literal: env
}
mcp "neither" {} # error: Nothing to run: needs command
mcp "both" {
  url     = "https://example.com"
  command = ["a"] # error: Setting not honoured: would ignore command
  only    = []    # error: Invalid only: It is empty
}
provider "outside" {
  type    = "acp"
  command = ["a"]
}
provider "modelled" {
  type    = "acp"
  command = ["a"]
  model   = "m" # error: Setting not honoured: model
}
task "hooked" {
  provider = provider.outside
  prompt   = "p"
  hook "h" {
    on      = "before" # error: Invalid on: before_tool
    command = ["a"]
  }
}
task "unheld" { # error: An outside agent cannot be held to this: deny { exec }
  provider = provider.outside
  prompt   = "p"
  tools    = ["read"] # error: An outside agent cannot be held to this: tools
  deny { exec = ["rm *"] }
  limits { tokens = 9 } # error: An outside agent cannot be held to this: limits.tokens
}
task "judged" { # error: An outside agent is no model: provider.outside
  provider = provider.outside
  prompt   = "p"
  verify "v" {
    judge { rubric = "r" }
  }
}
provider "script" {
  type  = "scripted"
  turns = [{ say = "a" }]
}
task "files" {
  provider     = provider.script
  prompt       = "p"
  instructions = ["none.md"] # error: Invalid instructions: cannot be read
  skills       = ["."]       # error: Invalid skills: has a SKILL.md
}
tool "code" {
  description = "d"
  param "x" {}
  command = ["bash", "-ec", "echo ${arg.x}"] # error: Invalid command: would run the model's argument as code
  allow { env = ["TOKEN"] }
}
mcp "except" {
  command = ["a"]
  only    = ["*", "!drop"] # error: Invalid only: deny { tool = ["except.drop"] }
}
