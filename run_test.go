package hrun_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"hrun"
	"hrun/adapters/adaptertest"
	"hrun/eval"
	"hrun/eval/plan"
	"hrun/tools/toolstest"
	"hrun/trace"
)

// compile returns the plan of a task on a Chat Completions server, in a folder of the files.
func compile(t *testing.T, server http.HandlerFunc, provider, task string, files map[string]string) (*hrun.Harness, *plan.Plan) {
	t.Helper()
	s := httptest.NewServer(server)
	t.Cleanup(s.Close)
	source := fmt.Sprintf("provider \"p\" {\ntype = \"compatible\"\nmodel = \"m\"\nbase_url = %q\n%s\n}\ntask \"t\" {\nprompt = \"The task.\"\n%s\n}\n", s.URL, provider, task)
	result := hrun.Compile([]string{filepath.Join(toolstest.Folder(t, map[string]string{"t.hcl": source}), "t.hcl")}, eval.Options{Dir: toolstest.Folder(t, files)})
	if len(result.Plans) != 1 {
		t.Fatal(result.Problems.String())
	}
	h, err := hrun.Open(hrun.Config{Home: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.Close() })
	return h, result.Plans[0]
}

// run runs a plan, and returns its state as the store gives it back.
func run(t *testing.T, h *hrun.Harness, p *plan.Plan) *trace.State {
	t.Helper()
	live, err := h.Run(t.Context(), p, hrun.RunOptions{})
	if err != nil {
		t.Error(err)
		return new(trace.State)
	}
	stored, err := h.Load(live.Run)
	if err != nil || len(stored.Talk(stored.Lead).Messages) != len(live.Talk(live.Lead).Messages) {
		t.Errorf("the stored run differs from the live one (%v)", err)
		return live
	}
	return stored
}

func callDelta(id int, tool, args string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c%d","function":{"name":%q,"arguments":%q}}]}}]}`, id, tool, args)
}

func textDelta(text string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{"content":%q}}]}`, text)
}

func finish(input, output int) string {
	return fmt.Sprintf(`{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, input, output)
}

func stream(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, adaptertest.SSE(events...))
}

func body(r *http.Request) string {
	text, _ := io.ReadAll(r.Body)
	return string(text)
}

// One request in three fails, often after the whole of a call has been sent.
func TestRunsFinishOnAFlakyServer(t *testing.T) {
	t.Parallel()
	const runs, edits = 200, 3
	var mu sync.Mutex
	dice, faults := rand.New(rand.NewPCG(1, 1)), map[int]int{}
	server := func(w http.ResponseWriter, r *http.Request) {
		done := strings.Count(body(r), `"tool_call_id"`)
		delta := textDelta("done")
		if done < edits {
			delta = callDelta(done, "edit", `{"path":"count","old":"end","new":"x end"}`)
		}
		mu.Lock()
		fault := dice.IntN(15)
		faults[fault]++
		mu.Unlock()
		switch fault {
		case 0:
			w.Header().Set("Retry-After", "0.01")
			http.Error(w, `{"error":{"message":"Rate limit reached"}}`, http.StatusTooManyRequests)
		case 1:
			http.Error(w, "<html>Bad gateway</html>", http.StatusBadGateway)
		case 2:
			stream(w, delta)
		case 3:
			stream(w, delta, `{"error":{"message":"Overloaded","code":503}}`)
		case 4:
			stream(w, delta)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			stream(w, delta, finish(10, 5))
		}
	}
	h, p := compile(t, server, "idle_timeout = \"2s\"\nretries = 20", "allow { write = [\"count\"] }\nverify \"v\" { expr = \"file('count') == 'x x x end'\" }", map[string]string{"count": "end"})
	var group sync.WaitGroup
	for range runs {
		group.Go(func() {
			if s := run(t, h, p); s.Ended.Outcome != trace.Passed || len(s.Calls) != edits || len(s.Turns) != edits+1 {
				t.Errorf("%+v", s.Summary())
			}
		})
	}
	group.Wait()
	for fault := range 5 {
		if faults[fault] < 20 {
			t.Errorf("fault %d was tried only %d times", fault, faults[fault])
		}
	}
}

// windowed is a model that reads a new file in each step, and holds requests to
// its window as a real server does.
type windowed struct {
	t              *testing.T
	window, steps  int
	ignoresSummary bool

	calls, requests, stable, summaries, overflows int
	previous                                      string
}

func (m *windowed) serve(w http.ResponseWriter, r *http.Request) {
	text := body(r)
	tokens := len(text) / 4
	if tokens+int(gjson.Get(text, "max_tokens").Int()) > m.window {
		m.overflows++
		http.Error(w, `{"error":{"code":"context_length_exceeded"}}`, http.StatusBadRequest)
		return
	}
	list := gjson.Get(text, "messages")
	messages, open := list.Array(), ""
	for _, message := range messages {
		if answers := message.Get("tool_call_id").Str; answers != open {
			m.t.Errorf("the call %q is followed by the result of %q", open, answers)
		}
		open = message.Get("tool_calls.0.id").Str
	}
	if !strings.HasPrefix(messages[1].Get("content").Str, "The task.") || open != "" {
		m.t.Errorf("request %d has lost its prompt or a result", m.requests)
	}
	if m.requests++; m.requests > 1 && strings.HasPrefix(list.Raw, strings.TrimSuffix(m.previous, "]")) {
		m.stable++
	}
	m.previous = list.Raw
	switch asked := strings.Contains(messages[len(messages)-1].Get("content").Str, "Write the notes"); {
	case asked && !m.ignoresSummary:
		m.summaries++
		stream(w, textDelta(fmt.Sprint("I have read ", m.calls, " files.")), finish(tokens, 10))
	case m.calls < m.steps:
		m.calls++
		stream(w, callDelta(m.calls, "read", fmt.Sprintf(`{"path":"f%d"}`, m.calls%50)), finish(tokens, 10))
	default:
		stream(w, textDelta("done"), finish(tokens, 10))
	}
}

func filesOf(size int) map[string]string {
	files := map[string]string{}
	for i := range 50 {
		files[fmt.Sprint("f", i)] = strings.Repeat(fmt.Sprintf("%063d\n", i), size/64)
	}
	return files
}

func TestALongRunKeepsItsPrefix(t *testing.T) {
	t.Parallel()
	for _, size := range []int{128, 1024, 4096} {
		m := &windowed{t: t, window: 32000, steps: 1000}
		h, p := compile(t, m.serve, "context_window = 32000", "limits { steps = 1001 }", filesOf(size))
		s := run(t, h, p)
		share := float64(m.stable) / float64(m.requests-1)
		t.Logf("files of %d bytes: %d requests, %d summaries, %.1f%% keep the prefix", size, m.requests, m.summaries, 100*share)
		if s.Ended.Outcome != trace.Done || len(s.Calls) != 1000 || share < 0.95 || m.overflows > 0 {
			t.Errorf("%+v after %d calls and %d overflows", s.Ended, len(s.Calls), m.overflows)
		}
		if notes := s.Talk(s.Lead).Messages[1].Text; !strings.Contains(notes, "I have read") || s.Calls[0].Text != filesOf(size)["f1"] {
			t.Errorf("the history goes on with %q, or the trace has lost a result", notes)
		}
	}
}

func TestShrinking(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		windowed
		provider, task string
		size           int
		want           string
	}{
		"masking is enough":   {windowed{window: 32000, steps: 60}, "context_window = 32000", "", 4096, "done  summaries=false overflows=0"},
		"an unknown window":   {windowed{window: 16000, steps: 200}, "", "", 2048, "done  summaries=true overflows=1"},
		"a window set wrong":  {windowed{window: 16000, steps: 60}, "context_window = 100000", "", 2048, "done  summaries=false overflows=1"},
		"no notes are given":  {windowed{window: 8000, steps: 300, ignoresSummary: true}, "context_window = 8000", "", 512, "done  summaries=false overflows=0"},
		"one result too long": {windowed{window: 8000, steps: 3}, "context_window = 8000", "", 60000, "done  summaries=false overflows=0"},
		"no summaries wanted": {windowed{window: 8000, steps: 500}, "context_window = 8000", "context { summarize = false }", 512, "limit context_window summaries=false overflows=0"},
		"a bound to clamp":    {windowed{window: 16000, steps: 60}, "context_window = 16000\nmax_tokens = 8000", "", 2048, "done  summaries=false overflows=0"},
		"keep gives way":      {windowed{window: 8000, steps: 300}, "context_window = 8000", "context { keep = 250 }", 512, "done  summaries=true overflows=0"},
		"nothing to shrink":   {windowed{window: 100, steps: 1}, "", "", 64, "error context_overflow summaries=false overflows=1"},
	} {
		m := &c.windowed
		m.t = t
		h, p := compile(t, m.serve, c.provider, "limits { steps = 1000 }\n"+c.task, filesOf(c.size))
		end := run(t, h, p).Ended
		if end.ErrorClass != "" {
			end.Reason = string(end.ErrorClass)
		}
		if got := fmt.Sprintf("%s %s summaries=%v overflows=%d", end.Outcome, end.Reason, m.summaries > 0, m.overflows); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestKeepHoldsTheLatestResults(t *testing.T) {
	t.Parallel()
	m := &windowed{t: t, window: 16000, steps: 60}
	least := 100
	h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
		if m.serve(w, r); strings.Contains(m.previous, "Removed to save") {
			least = min(least, strings.Count(m.previous, `"content":"0000`))
		}
	}, "context_window = 16000", "limits { steps = 100 }\ncontext { keep = 7 }", filesOf(2048))
	if s := run(t, h, p); s.Ended.Outcome != trace.Done || least != 7 {
		t.Errorf("%+v, with as few as %d whole results", s.Ended, least)
	}
}
