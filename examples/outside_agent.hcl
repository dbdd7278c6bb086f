# Codex does the work, inside hrun's sandbox. hrun's rules, checks, retries and commit apply.
#   npm install --global @zed-industries/codex-acp
#   OPENAI_API_KEY=... hrun run examples/outside_agent.hcl
#
# For a server of your own that speaks the Responses protocol, set base_url and model.

variable "base_url" { default = "https://api.openai.com/v1" }
variable "model" { default = "gpt-5-codex" }

provider "codex" {
  type = "acp"
  command = concat(["codex-acp"], flatten([for setting in [
    "model=${var.model}",
    "model_provider=own",
    "model_providers.own={name='own', base_url='${var.base_url}', env_key='OPENAI_API_KEY'}",
    # Its own sandbox cannot start inside hrun's.
    "sandbox_mode=danger-full-access",
    "approval_policy=never",
  ] : ["-c", setting]]))

  allow {
    env = ["OPENAI_API_KEY"]
    net = [split("/", var.base_url)[2]]
  }
}

task "greet" {
  prompt = "Make the greeting in greeting.txt say hello. Leave NOTES.md alone."
  workspace {
    files = { "greeting.txt" = "helo\n", "NOTES.md" = "Mine.\n" }
    git   = true
  }
  allow { write = ["greeting.txt"] }

  commit {
    name    = "hrun agent"
    email   = "agent@example.invalid"
    message = "Correct the greeting"
  }

  verify "spelt" { expr = "trim(file('greeting.txt')) == 'hello'" }
}
