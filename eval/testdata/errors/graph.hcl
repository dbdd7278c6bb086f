provider "p" { type = "ollama" }

agent "mute" {} # error: Missing description: what it is good for

task "fields" {
  stage "plan" {
    prompt = "x ${stage.build.answer}" # error: Stage has not run: Write try(
    output { steps = list(string) }
  }
  stage "build" {
    prompt = <<-EOT
      ${try(stage.plan.output.step, "")} # error: Unsupported attribute: Did you mean "steps"?
      ${try(stage.pln.answer, "")} # error: Unsupported attribute: no stage named "pln"
    EOT
    route {
      when = "stage.plan.output.stepz == nil" # error: Unknown field in a check: Did you mean "steps"?
      to   = stage.plan
      max  = 1
    }
  }
  stage "list" {
    gate { show = stage.plan.output.steps } # error: Invalid show: join and jsonencode
  }
}

task "flow" {
  stage "a" {
    prompt = "x"
    route { # error: Unbounded cycle: Set max
      when = "!stage.a.ok"
      to   = stage.a
    }
    route { to = "end" }
  }
  stage "b" { prompt = "y" } # error: Unreachable stage: No run gets here
}

task "kinds" {
  prompt = "x" # error: Prompt beside stages: Move it into a stage
  stage "empty" {} # error: Empty stage: needs prompt
  stage "both" {
    prompt  = "x"
    command = ["y"] # error: Setting not honoured: would ignore command
    allow { write = ["**"] } # error: A stage can only narrow: Allow it in the task
    route { to = "stage.empty" } # error: Invalid to: Write stage.empty, without quotes
    route { to = stage.nowhere } # error: Unsupported attribute: nowhere
  }
}

task "late" {
  prompt = file(diff) # error: File function with a run-time value: Put those beside the call
  system = diff # error: Run-time value not allowed here: must be known before
  allow { write = [task.fields.answer] } # error: Run-time value not allowed here: reviewed
  setup "s" {
    command = ["x"]
    env     = jsondecode(diff) # error: Invalid env: write them out
  }
  commit {
    name    = "n"
    email   = "e"
    message = task.fields.answer # error: Not a dependency: depends_on
  }
}

task "loops" {
  prompt = "x"
  retry { mode = "frsh" } # error: Invalid mode: Did you mean "fresh"?
  user { # error: Two users: turns, or else
    turns   = ["a"]
    persona = "b"
  }
  critic "c" {
    expr    = "turn.txt == ''" # error: Unknown field in a check: Did you mean "text"?
    on_fail = "abort"
    max     = 2 # error: Setting not honoured: no revision
  }
  verify "turn" { expr = "turn.text == ''" } # error: No turn to check: critic
  verify "mixed" { # error: Two kinds of check: block of its own
    expr = "true"
    judge { rubric = "r" }
  }
  verify "alone" {
    expr = "true"
    vote = "any" # error: Invalid vote: nothing to vote
  }
  verify "early" { # error: Setting not honoured: fails_first
    fails_first = true
    judge { rubric = "r" }
  }
}

task "idle" {
  prompt = "x"
  retry { mode = "fresh" } # warning: Nothing to retry: never happens
}

task "hen" {
  prompt     = "x"
  depends_on = [task.egg]
}

task "egg" {
  prompt     = "x"
  depends_on = [task.hen] # error: Reference cycle: task.hen needs task.egg needs task.hen
}

task "reader" {
  depends_on = [task.fields]
  prompt     = join(",", task.fields.output.stps) # error: Unsupported attribute: Did you mean "steps"?
  when       = "task.flow.outcome == 'done'" # error: Unknown field in a check: no field "flow"
}

task "agentless" {
  system = "x" # error: Setting not honoured: system is for an agent
  dynamic "stage" {
    for_each = ["a"]
    labels   = [stage.value]
    content {
      command = ["x"]
      when    = "stage.value == 'a'" # error: Iterator is hidden: iterator = item
    }
  }
}
