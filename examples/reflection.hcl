# After a failed attempt, a model writes notes, and a new conversation starts from clean files.
#   hrun run examples/reflection.hcl

provider "script" {
  type = "scripted"
  turns = [
    { tool = "write", args = { path = "date.txt", content = "02/01/2027\n" } },
    { say = "I wrote the date." },
    { say = "The check wants the ISO form, with the year first." }, # the notes
    { tool = "write", args = { path = "date.txt", content = "2027-01-02\n" } },
    { say = "I wrote it in ISO form." },
  ]
}

task "date" {
  prompt = "Write the second of January 2027 to date.txt."
  workspace { files = {} }
  allow { write = ["date.txt"] }

  retry { mode = "reflect" }

  verify "iso" { expr = "file('date.txt') startsWith '2027-01-02'" }
}
