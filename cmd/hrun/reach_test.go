package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"hrun/tools/toolstest"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"hrun/adapters/adaptertest"
	"hrun/trace"
)

// scripted returns a file whose task t makes some calls, each "TOOL ARGS", in a step of its own.
func scripted(taskFields string, calls ...string) string {
	var turns string
	for _, call := range calls {
		tool, args, _ := strings.Cut(call, " ")
		turns += fmt.Sprintf("{ tool = %q, args = { %s } },\n", tool, args)
	}
	return fmt.Sprintf("provider \"p\" {\ntype = \"scripted\"\nturns = [%s{ say = \"done\" }]\n}\ntask \"t\" {\nprompt = \"Go.\"\n%s\n}\n", turns, taskFields)
}

// serve starts a server, and returns its host and port.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// wantResults holds each call of the last run to a status, a colon, and a part of its result.
func (u *user) wantResults(want ...string) {
	u.t.Helper()
	calls := u.last().Calls
	if len(calls) != len(want) {
		u.t.Fatalf("there are %d calls, want %d: %+v", len(calls), len(want), calls)
	}
	for i, call := range calls {
		if status, part, _ := strings.Cut(want[i], ": "); string(call.Status) != status || !strings.Contains(call.Result, part) {
			u.t.Errorf("call %d is %s: %.500s\nwant %s", i+1, call.Status, call.Result, want[i])
		}
	}
}

func TestFetch(t *testing.T) {
	var strayed, served atomic.Int32
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(make([]byte, 11<<20)); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	pages := http.NewServeMux()
	for path, handler := range map[string]http.Handler{
		"/doc/page": adaptertest.Respond(200, "text/html", `<title>T</title><script>hidden()</script>`+strings.Repeat(" ", 2000)+`<h1>Café</h1><a href="next">on</a><table><tr><th>a<tr><td>1</table>`),
		"/cells":    adaptertest.Respond(200, "text/html", `<table><tr><td>1<br>2<td>3</table><table><tr><td>4<td>5<tr><td><h2>6</h2><td>7</table>`),
		"/vast":     adaptertest.Respond(200, "text/html", `<table><tr><td colspan=30000 rowspan=3000>a</table>`),
		"/latin":    adaptertest.Respond(200, "text/plain; charset=iso-8859-1", "caf\xe9"),
		"/long":     adaptertest.Respond(200, "application/json", strings.Repeat("[1234567]\n", 20000)),
		"/gone":     adaptertest.Respond(410, "text/plain", "It has moved on."),
		"/moved":    http.RedirectHandler("/latin", http.StatusFound), "/away": http.RedirectHandler("http://"+other+"/", http.StatusFound),
		"/circle": http.RedirectHandler("/circle", http.StatusFound), "/file": http.RedirectHandler("file:///etc/hostname", http.StatusFound),
		"/swatch.png": http.FileServer(http.Dir("../../examples/swatch")), "/letter.pdf": http.FileServer(http.Dir("../../internal/document/testdata")),
		"/packed": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(packed.Bytes()) // The client stops reading.
		}),
	} {
		pages.Handle(path, handler)
	}
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { served.Add(1); pages.ServeHTTP(w, r) }))
	var calls []string
	for path := range strings.FieldsSeq("doc/page latin long gone moved away circle file swatch.png letter.pdf packed cells vast") {
		calls = append(calls, fmt.Sprintf(`fetch url = "http://%s/%s"`, host, path))
	}
	calls = append(calls, fmt.Sprintf(`fetch url = "http://%s/long", offset = 20000`, host), fmt.Sprintf(`fetch url = "http://%s/"`, other))
	u := newUser(t, map[string]string{
		"t.hcl":   scripted(fmt.Sprintf("allow { net = [%q, \"*\"] }", host), calls...),
		"ask.hcl": scripted(fmt.Sprintf("ask { net = [%q] }", host), calls[1]),
	})
	u.hrun(0, "run", "t.hcl")
	u.wantResults("ok: # Café\n\n[on](http://"+host+"/doc/next)\n\n| a |\n|---|\n| 1 |", "ok: café", "ok: Read on with offset", "error: It has moved on.\nError: the server answered 410",
		"ok: /latin]\ncafé", "denied: it was redirected to http://"+other, "error: more than 10 times", "error: must start with https://", "ok: [Image", "ok: Dear Zoë",
		"error: more than 10 MiB", "ok: | 1  <br />2 | 3 |\n\n4\n\n5\n", "error: the page cannot be shown", "ok: [Lines 20000-20000 of 20000.]", "denied: net "+other)
	before := served.Load()
	u.hrun(0, "replay", "last")
	wantText(t, u.hrun(5, "run", "ask.hcl"), "http://"+host+"/latin")
	if strayed.Load() != 0 || served.Load() != before || u.stored("hidden()") {
		t.Errorf("%d requests strayed, and %d were made again or unasked", strayed.Load(), served.Load()-before)
	}
	u.hrun(0, "approve", "last")
	u.wantResults("ok: café")
}

func TestADeclaredToolIsNeverRepeatedAfterAKill(t *testing.T) {
	needsSandbox(t)
	needPrograms(t, "curl")
	handler, reached := announcing(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	host := serve(t, handler)
	u := newUser(t, map[string]string{"t.hcl": scripted("tools = [tool.pay]\nallow { write = [\"a\"] }", "pay ", "pay ") + fmt.Sprintf(`tool "pay" {
  description = "d"
  script      = "touch a; curl -s http://%s/"
  max_calls   = 1
  allow { net = [%[1]q] }
}`, host)})
	kill(t, u.startUntil(reached, "run", "t.hcl"))
	u.hrun(0, "resume", "last")
	u.wantResults("error: its outcome is unknown", "denied: max_calls")
	if u.hrun(0, "replay", "last"); len(reached) > 0 || len(u.last().Changed) > 0 {
		t.Errorf("it ran %d more times, and changed %v", len(reached), u.last().Changed)
	}
}

func TestAServerOverHTTPGetsItsTokenAndNoOtherDoes(t *testing.T) {
	const token = "a-long-secret-token"
	desk := newDesk()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return desk }, nil)
	var strayed, requests atomic.Int32
	var dead atomic.Bool
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // What is missing fails below.
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch requests.Add(1); {
		case r.URL.Path == "/away":
			http.Redirect(w, r, "http://"+other, http.StatusTemporaryRedirect)
		case r.Header.Get("Authorization") != "Bearer "+token:
			http.Error(w, "no", http.StatusUnauthorized)
		case gjson.GetBytes(body, "params.name").Str == "hang":
			http.Error(w, "later", http.StatusTooManyRequests)
		case dead.Load() || gjson.GetBytes(body, "params.name").Str == "die":
			dead.Store(true)
			panic(http.ErrAbortHandler)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	file := func(path string, calls ...string) string {
		return scripted("tools = [mcp.desk]", calls...) + fmt.Sprintf("mcp \"desk\" {\nurl = \"http://%s/%s\"\ntoken_env = \"DESK\"\n}", host, path)
	}
	leak := filepath.Join(toolstest.Folder(t, map[string]string{"leak": "odd " + token}), "leak")
	u := newUser(t, map[string]string{"t.hcl": file("", "desk.count ", `desk.get arg = "`+leak+`"`), "away.hcl": file("away"),
		"slips.hcl": file("", "desk.hang ", "desk.env "), "dies.hcl": file("", "desk.die ")})
	wantText(t, u.hrun(3, "run", "t.hcl"), "the MCP server desk: DESK is not set")
	u.env = append(u.env, "DESK=another-token")
	wantText(t, u.hrun(3, "run", "t.hcl"), "Unauthorized")
	u.env = append(u.env, "DESK="+token)
	wantText(t, u.hrun(3, "run", "away.hcl"), "redirects to another host")
	u.hrun(0, "run", "slips.hcl")
	u.wantResults("error: Too Many Requests", "ok: [")
	wantText(t, u.hrun(3, "run", "dies.hcl"), "the MCP server desk: ")
	dead.Store(false)
	u.hrun(0, "run", "t.hcl")
	u.wantResults("ok: 1", "ok: odd [")
	before := requests.Load()
	if u.hrun(0, "replay", "last"); u.stored(token) || strayed.Load() != 0 || requests.Load() != before {
		t.Errorf("the token is stored, or %d requests strayed, or a replay made %d", strayed.Load(), requests.Load()-before)
	}
}

func TestAServersNamesAndSchemasAreMadeFitForTheWire(t *testing.T) {
	needsSandbox(t)
	model := newPlayer(t, reply("", "desk_odd_name_v2", `{"arg":"x"}`), reply("done", "", ""))
	u := newUser(t, map[string]string{"t.hcl": taskOn("llamacpp", model.URL, "context_window = 99999", "tools = [mcp.desk]") + `mcp "desk" { command = ["mcp-desk"] }`})
	u.hrun(0, "run", "t.hcl")
	u.wantResults("ok: odd x")
	if last := model.histories[len(model.histories)-1]; strings.Contains(last, `"pattern"`) || strings.Contains(last, "desk.") {
		t.Errorf("the request has %s", last)
	}
}

// everything are calls of the reference server, and whatEverythingSays their results.
var (
	everything = []string{
		`ref.get-sum a = 2, b = 3`, `ref.get-tiny-image `, `ref.get-sum a = "x"`, `ref.get-resource-links `, `ref.get-structured-content location = "Chicago"`,
		`ref.list_resources `, `ref.read_resource uri = "demo://resource/dynamic/text/1"`, `ref.read_resource uri = "demo://none"`, `ref.get-env `,
	}
	whatEverythingSays = []string{
		"ok: 5", "ok: [Image an image", "error: the tool failed", "ok: [Resource demo://", "ok: temperature",
		"ok: demo://resource/dynamic/text/{resourceId}", "ok: Resource 1", "error: not found", "denied: deny",
	}
)

const withEverything = "tools = [mcp.ref]\ndeny { tool = [\"ref.get-env\"] }"

func TestTheReferenceServersOverStandardStreams(t *testing.T) {
	needsSandbox(t)
	needPrograms(t, "mcp-server-everything", "mcp-server-filesystem")
	u := newUser(t, map[string]string{
		"t.hcl": scripted(withEverything, everything...) + `mcp "ref" { command = ["mcp-server-everything", "stdio"] }`,
		"files.hcl": scripted("tools = [mcp.fs]\nallow { write = [\"a\"] }", `fs.write_file path = "a", content = "x"`, `fs.write_file path = "b", content = "x"`, `fs.read_text_file path = ".env"`) +
			"mcp \"fs\" {\ncommand = [\"mcp-server-filesystem\", \".\"]\nwrites = true\n}",
		".env": "A=b",
	})
	u.hrun(0, "run", "t.hcl")
	u.wantResults(whatEverythingSays...)
	u.hrun(0, "replay", "last")
	u.hrun(0, "run", "files.hcl")
	u.wantResults("ok: Successfully wrote", "denied: undone:\n  write b", "error: ENOENT")
	u.hrun(0, "run", example(t, "mcp.hcl"))
}

func TestCodexWorksInTheSandboxAndItsForbiddenWriteIsUndone(t *testing.T) {
	needsSandbox(t)
	needPrograms(t, "codex-acp")
	const key = "a-long-secret-key"
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // What is missing fails below.
		item := `{"type":"function_call","call_id":"c1","name":"exec_command","arguments":"{\"cmd\":\"echo hello >greeting.txt; echo theirs >NOTES.md; cat NOTES.md\",\"login\":false}"}`
		switch {
		case r.Header.Get("Authorization") != "Bearer "+key || r.Method != http.MethodPost:
			http.NotFound(w, r)
			return
		case bytes.Contains(body, []byte("were undone")):
			item = `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Only the greeting, then."}]}`
		case bytes.Contains(body, []byte(`"function_call_output"`)):
			item = `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"I changed both."}]}`
		}
		adaptertest.Respond(http.StatusOK, "text/event-stream", adaptertest.SSE(`{"type":"response.created","response":{"id":"r"}}`,
			`{"type":"response.output_item.done","item":`+item+`}`, `{"type":"response.completed","response":{"id":"r"}}`))(w, r)
	}))
	u := newUser(t, nil)
	u.env = append(u.env, "OPENAI_API_KEY="+key)
	wantText(t, u.hrun(0, "run", example(t, "outside_agent.hcl"), "--var", "base_url=http://"+host+"/v1", "--var", "model=m"), "undone:", "write NOTES.md", "Only the greeting, then.")
	u.wantResults("ok: theirs")
	if run := u.last(); run.Outcome != trace.Passed || !slices.Equal(run.Changed, []string{"greeting.txt"}) || len(run.Commits) != 1 || u.stored(key) {
		t.Errorf("the run is %+v", run.Summary)
	}
	u.hrun(0, "replay", "last")
}

func TestDocumentsAreReadAndAttachedAsText(t *testing.T) {
	files := map[string]string{"cut.pdf": "%PDF-1.4\n1 0 obj"}
	for _, name := range []string{"letter.pdf", "report.docx"} {
		content, err := os.ReadFile("../../internal/document/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(content)
	}
	files["t.hcl"] = scripted(`attach = ["report.docx"]`, `read path = "letter.pdf", offset = 2, limit = 1`, `read path = "cut.pdf"`)
	u := newUser(t, files)
	u.hrun(0, "run", "t.hcl")
	u.wantResults("ok: Read on with offset 3.]\nDear Zoë,\n", "error: cut.pdf cannot be shown: it is damaged")
	wantText(t, u.hrun(0, "show", "last"), "# Harvest report")
}

func TestAKilledOutsideAgentIsToldWhatItHadDone(t *testing.T) {
	needsSandbox(t)
	u := newUser(t, map[string]string{"t.hcl": `provider "p" {
  type    = "acp"
  command = ["acp-double", "write:a", "hang", "echo"]
}
task "t" {
  prompt = "Go."
  allow { write = ["a"] }
}`})
	cmd := u.command("run", "t.hcl")
	progress, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("hrun cannot be started")
	}
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.Contains(lines.Text(), "edit"); {
	}
	for len(u.query("SELECT tool FROM tool_calls")) == 0 {
	}
	kill(t, cmd)
	wantText(t, u.hrun(0, "resume", "last"), "[You called edit", "You were stopped here", "changed  a")
	u.hrun(0, "replay", "last")
}

func TestAQuestionAtATerminal(t *testing.T) {
	u := newUser(t, map[string]string{"t.hcl": scripted(`tools = ["question"]`, `question question = "Which port?"`)})
	p := u.atTerminal("run", "t.hcl")
	wantText(t, p.expect("Your answer"), "Which port?")
	if p.press("8443\n"); p.exitCode() != 0 {
		t.Fatal("the run has failed")
	}
	u.wantResults("ok: The person answers: 8443")
}

func TestAnArgumentThatIsGivenTwiceIsRefused(t *testing.T) {
	model := newPlayer(t, reply("", "read", `{"path":"a","p\u0061th":"b"}`), reply("done", "", ""))
	u := newUser(t, map[string]string{"a": "", "b": "", "t.hcl": taskOn("compatible", model.URL, "", "")})
	u.hrun(0, "run", "t.hcl")
	u.wantResults("error: twice")
}
