package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// newDesk returns an MCP server that lists two tools a page.
func newDesk() *mcp.Server {
	server, count := mcp.NewServer(&mcp.Implementation{Name: "desk"}, &mcp.ServerOptions{PageSize: 2}), 0
	for name, do := range map[string]func(arg string) (string, error){
		"count":       func(string) (string, error) { count++; return fmt.Sprint(count), nil },
		"get":         func(path string) (string, error) { text, err := os.ReadFile(path); return string(text), err },
		"put":         func(path string) (string, error) { return "put", os.WriteFile(path, []byte("put\n"), 0o644) },
		"env":         func(name string) (string, error) { return "[" + os.Getenv(name) + "]", nil },
		"flood":       func(string) (string, error) { return strings.Repeat("é", 1<<20), nil },
		"hang":        func(string) (string, error) { time.Sleep(time.Hour); return "", nil },
		"die":         func(string) (string, error) { fmt.Fprintln(os.Stderr, "out of ink"); os.Exit(7); return "", nil },
		"odd/name.v2": func(arg string) (string, error) { return "odd " + arg, nil },
	} {
		schema := json.RawMessage(`{"type":"object","properties":{"arg":{"type":"string","pattern":"^"}}}`)
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			text, err := do(gjson.GetBytes(call.Params.Arguments, "arg").Str)
			if err != nil {
				text = err.Error()
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: err != nil}, nil
		})
	}
	return server
}

func serveDesk() {
	if newDesk().Run(context.Background(), new(mcp.StdioTransport)) != nil {
		os.Exit(1)
	}
}

// playDouble is an ACP agent. Its arguments are what it does, with "then" before those for each later message:
//
//	write:PATH, read:PATH             act without asking
//	edit:PATH, run:COMMAND, get:URL   ask leave, and report the call
//	say:TEXT, echo, stop:REASON       answer, with its prompt, or for a reason
//	chatter, leave, start:COMMAND     say much in pieces, end right after answering, or report a call and no more
//	hang, die                         unless it is told that it has been stopped before
func playDouble() {
	input := bufio.NewScanner(os.Stdin)
	input.Buffer(nil, 1<<20)
	for input.Scan() {
		request, result := gjson.Parse(input.Text()), `{"protocolVersion":1,"sessionId":"s"}`
		if request.Get("method").Str == "session/prompt" {
			result = fmt.Sprintf(`{"stopReason":%q,"usage":{"inputTokens":70,"outputTokens":7,"totalTokens":77}}`, act(input, request.Get("params.prompt.0.text").Str))
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.Get("id").Raw, result)
		if strings.Contains(result, "stopReason") && slices.Contains(os.Args, "leave") {
			return
		}
	}
}

func act(input *bufio.Scanner, prompt string) (stop string) {
	update := func(fields string) {
		fmt.Printf(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{%s}}}`+"\n", fields)
	}
	text := func(text string) string {
		doc, _ := json.Marshal(text)
		return `{"type":"text","text":` + string(doc) + "}"
	}
	skip, stop := strings.Count(prompt, "[You were then told:]"), "end_turn"
	for i, word := range os.Args[1:] {
		verb, arg, _ := strings.Cut(word, ":")
		if verb == "then" {
			skip--
		}
		call := fmt.Sprintf(`"toolCallId":"c%d","title":%q,`, i, word) + map[string]string{
			"write": `"kind":"edit"`, "read": `"kind":"read"`, "edit": fmt.Sprintf(`"kind":"edit","locations":[{"path":%q}]`, arg),
			"run": fmt.Sprintf(`"kind":"execute","rawInput":{"command":["bash","-lc",%q]}`, arg), "get": fmt.Sprintf(`"kind":"fetch","rawInput":{"url":%q}`, arg),
		}[verb]
		var output []byte
		var err error
		switch {
		case skip != 0 || verb == "then" || (verb == "hang" || verb == "die") && strings.Contains(prompt, "You were stopped"):
			continue
		case verb == "say" || verb == "echo":
			update(`"sessionUpdate":"agent_message_chunk","content":` + text(map[string]string{"say": arg, "echo": prompt}[verb]))
			continue
		case verb == "chatter":
			fmt.Print(strings.Repeat(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":`+text("a")+"}}}\n", 5000))
			continue
		case verb == "leave":
			continue
		case verb == "start":
			update(`"sessionUpdate":"tool_call","toolCallId":"s","title":"t","kind":"execute"`)
			continue
		case verb == "stop":
			stop = arg
			continue
		case verb == "hang":
			time.Sleep(time.Hour)
		case verb == "die":
			fmt.Fprintln(os.Stderr, "out of credit")
			os.Exit(9)
		case verb == "read":
			output, err = os.ReadFile(arg)
		case verb == "write":
			err = os.WriteFile(arg, []byte("theirs\n"), 0o644)
		default:
			fmt.Printf(`{"jsonrpc":"2.0","id":"p","method":"session/request_permission","params":{"sessionId":"s","toolCall":{%s},"options":[%s]}}`+"\n", call,
				`{"optionId":"ever","name":"e","kind":"allow_always"},{"optionId":"yes","name":"y","kind":"allow_once"},{"optionId":"no","name":"n","kind":"reject_once"}`)
			if input.Scan(); gjson.Get(input.Text(), "result.outcome.optionId").Str != "yes" {
				err = os.ErrPermission
			}
		}
		update(fmt.Sprintf(`"sessionUpdate":"tool_call",%s,"status":%q,"content":[{"type":"content","content":%s}]`, call, map[bool]string{true: "completed", false: "failed"}[err == nil], text(string(output))))
	}
	return stop
}
