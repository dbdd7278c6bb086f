# Three scanners run side by side, and one reporter gets their results.
#   hrun run examples/scanners.hcl

provider "scanner" {
  type  = "scripted"
  turns = [{ tool = "read", args = { path = "app.py" } }, { tool = "finish", args = { findings = ["eval on line 1"] } }]
}

provider "reporter" {
  type  = "scripted"
  turns = [{ say = "All three scanners point at the eval on line 1." }]
}

defaults {
  workspace { files = { "app.py" = "print(eval(input()))\n" } }
}

task "scan" {
  for_each = ["security", "style", "speed"]
  provider = provider.scanner
  prompt   = "Look for ${each.key} problems in app.py."
  output { findings = list(string) }
}

task "report" {
  depends_on = [task.scan]
  provider   = provider.reporter
  prompt     = <<-EOT
    Sum up these findings:
    ${yamlencode({ for kind, scan in task.scan : kind => scan.output.findings })}
  EOT
}
