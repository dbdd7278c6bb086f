# An MCP server in the sandbox, with a few of its tools. It can read the workspace, and nothing else of yours.
#   npm install --global @modelcontextprotocol/server-filesystem
#   hrun run examples/mcp.hcl

provider "script" {
  type = "scripted"
  turns = [
    { tool = "files.directory_tree", args = { path = "." } },
    { tool = "files.read_text_file", args = { path = "docs/port.md" } },
    { say = "The service listens on port 8443." },
  ]
}

mcp "files" {
  command = ["mcp-server-filesystem", "."]
  only    = ["directory_tree", "read_*"]
}

task "port" {
  prompt = "On which port does the service listen?"
  workspace { files = { "docs/port.md" = "We moved from 8080 to 8443.\n" } }
  tools = [mcp.files]
  deny { tool = ["files.read_media_file"] }

  verify "looked" { expr = "all(calls, .status == 'ok') && answer contains '8443'" }
}
