// Package files holds the tools that read, search and change a workspace.
//
// Start with [Tools]. They reach the file system only through [tools.Files].
// A result that is less than the whole says so in a line in square brackets,
// and an error says what to do next.
package files

import (
	"hrun/policy"
	"hrun/tools"
)

// Tools returns the file tools, those that only read first.
func Tools() []tools.Tool {
	looks := func(name, description string) tools.Tool {
		return tools.Tool{Name: name, Description: description, ReadOnly: true}
	}
	changes := func(name, description string) tools.Tool {
		return tools.Tool{Name: name, Description: description, Needs: policy.Write}
	}
	return []tools.Tool{
		tools.New(looks("read", "Read a text file, PDF or Office file, or view an image."), read),
		tools.New(looks("list", "List a folder (default: the workspace)."), list),
		tools.New(looks("glob", "Find files by path, e.g. **/*.{c,h}"), glob),
		tools.New(looks("grep", "Search file contents for a Go regexp. Gives path:line:text."), grep),
		tools.New(changes("write", "Create or overwrite a file, and its folders."), write),
		tools.New(changes("edit", "Replace exact text in a file. old must occur once, unless all."), edit),
		tools.New(changes("patch", "Apply a unified diff to one or more files, all or nothing."), applyPatch),
		tools.New(changes("move", "Move or rename a file or folder."), move),
		tools.New(changes("delete", "Delete a file or folder."), remove),
	}
}
