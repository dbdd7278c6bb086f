package interpreter

import (
	"bufio"
	"encoding/json"
	"io"
)

// The interpreter runs inside the sandbox, and talks to hrun on its descriptor
// 3, in lines of JSON: it gets an order, and then a yes or no for each query.

// Order is what to run.
type Order struct {
	Script string
	// Root is the workspace, as the interpreter sees it.
	Root string
	// Watched are the built-ins to ask about.
	Watched []string
}

// Query asks to run a command or, with no Args, to open a file.
type Query struct {
	// Args[0] is as a [policy.Request] has it.
	Args []string `json:",omitempty"`
	// Path is the program's or the file's, in full.
	Path  string `json:",omitempty"`
	Write bool   `json:",omitempty"`
	// Harmless is set for a built-in, which only a rule against it refuses.
	Harmless bool `json:",omitempty"`
}

// maxQueryBytes is more than the arguments of any program. What is in the
// sandbox is not trusted to keep below it.
const maxQueryBytes = 16 << 20

// QueryReader is hrun's end of the talk.
type QueryReader struct {
	lines *bufio.Scanner
}

// NewQueryReader reads queries from r.
func NewQueryReader(r io.Reader) QueryReader {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxQueryBytes)
	return QueryReader{lines}
}

// Next returns io.EOF after the last.
func (r QueryReader) Next() (q Query, err error) {
	if !r.lines.Scan() {
		return q, io.EOF
	}
	err = json.Unmarshal(r.lines.Bytes(), &q)
	return q, err
}
