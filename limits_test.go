package hrun_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"hrun/trace"
)

func boundOf(request string) int { return int(gjson.Get(request, "max_tokens").Int()) }

func cutAt(input, output int) string {
	return strings.Replace(finish(input, output), "stop", "length", 1)
}

func TestABoundSuitsTheServer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		provider, refusal string
		want              string
	}{
		"a model that writes little": {"", "max_tokens is too large", "done [8192 4096 2048]"},
		"a window not declared":      {"", "This model's maximum context length is 3000 tokens", "done [8192 4096 2048]"},
		"the user's own bound":       {"max_tokens = 5000", "max_tokens is too large", "error [5000]"},
		"a bound in extra_body":      {"extra_body = { max_tokens = 100 }", "", "done [100]"},
	} {
		var bounds []int
		h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
			if bounds = append(bounds, boundOf(body(r))); bounds[len(bounds)-1] > 2500 {
				http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, c.refusal), http.StatusBadRequest)
				return
			}
			stream(w, textDelta("done"), finish(400, 1))
		}, c.provider, "limits { tokens = 1000000 }", nil)
		if outcome := run(t, h, p).Ended.Outcome; fmt.Sprint(outcome, " ", bounds) != c.want {
			t.Errorf("%s: got %s after %v, want %s", name, outcome, bounds, c.want)
		}
	}
}

func TestTokenLimitHoldsWhereCountsMislead(t *testing.T) {
	t.Parallel()
	const limit = 20000
	const sealed = `{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]}}]}`
	for name, c := range map[string]struct{ reasoning, inputCounted int }{"sealed reasoning": {6000, 1}, "no count of input": {0, 0}} {
		used, step := 0, 0
		h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
			text := body(r)
			in, out := len(text)/4+step*c.reasoning, min(boundOf(text), 10+c.reasoning)
			used, step = used+in+out, step+1
			stream(w, sealed, callDelta(step, "read", fmt.Sprintf(`{"path":"f%d"}`, step)), finish(in*c.inputCounted, out))
		}, "", fmt.Sprintf("limits { tokens = %d }", limit), filesOf(2048))
		if s := run(t, h, p); s.Ended.Reason != "tokens" || used > limit {
			t.Errorf("%s: %d tokens were used: %+v", name, used, s.Ended)
		}
	}
}

func TestAssumedCostIsSetApart(t *testing.T) {
	t.Parallel()
	requests := 0
	h, p := compile(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests++; requests == 1 {
			stream(w, textDelta("do"))
		} else {
			stream(w, textDelta("done"), finish(100, 10))
		}
	}, "max_tokens = 1000\nprice {\ninput = 0\noutput = 100\n}", "limits { cost = 1 }", nil)
	if spent := run(t, h, p).Summary().Usage; *spent.Cost != 0.101 || spent.Assumed != 0.1 {
		t.Errorf("the cost is %v, of which %v is assumed", *spent.Cost, spent.Assumed)
	}
}

func TestALongReplyNearTheWindowIsAskedForAgain(t *testing.T) {
	t.Parallel()
	const window, long, steps = 32000, 6000, 120
	step, cuts := 0, 0
	h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
		in, out := len(body(r))/4, 10
		if in > window*5/6 {
			out = long
		}
		switch {
		case in+out > window:
			cuts++
			stream(w, textDelta("hal"), cutAt(in, window-in))
		case step < steps:
			step++
			stream(w, callDelta(step, "read", fmt.Sprintf(`{"path":"f%d"}`, step%50)), finish(in, out))
		default:
			stream(w, textDelta("done"), finish(in, out))
		}
	}, "context_window = 32000", "limits { steps = 200 }", filesOf(4096))
	if s := run(t, h, p); s.Ended.Outcome != trace.Done || step != steps || cuts != 1 {
		t.Errorf("%+v after %d calls and %d cuts", s.Ended, len(s.Calls), cuts)
	}
}

func TestAnImageTooBulkyCostsOnlyItself(t *testing.T) {
	t.Parallel()
	noise := image.NewGray(image.Rect(0, 0, 600, 600))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var picture bytes.Buffer
	if err := png.Encode(&picture, noise); err != nil {
		t.Fatal(err)
	}
	files, step, last := filesOf(4096), 0, ""
	files["f5"] = picture.String()
	h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
		switch last = body(r); {
		case len(last) > 200_000:
			http.Error(w, "<html>Request Entity Too Large</html>", http.StatusRequestEntityTooLarge)
		case step < 20:
			step++
			stream(w, callDelta(step, "read", fmt.Sprintf(`{"path":"f%d"}`, step)), finish(len(last)/4, 10))
		default:
			stream(w, textDelta("done"), finish(len(last)/4, 10))
		}
	}, "", "", files)
	if s := run(t, h, p); s.Ended.Outcome != trace.Done || strings.Count(last, `"content":"0000`) != 19 || !strings.Contains(last, "takes no request this large") {
		t.Errorf("%+v, with %d whole results", s.Ended, strings.Count(last, `"content":"0000`))
	}
}

func TestNotesOutliveASummaryThatFails(t *testing.T) {
	t.Parallel()
	m := &windowed{t: t, window: 8000, steps: 400}
	h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
		m.ignoresSummary = m.summaries > 0
		m.serve(w, r)
	}, "context_window = 8000", "limits { steps = 1000 }", filesOf(512))
	s := run(t, h, p)
	if notes := s.Talk(s.Lead).Messages[1].Text; strings.Count(notes, "I have read") != 1 || strings.Count(notes, "The last calls") != 1 {
		t.Errorf("the notes are %q", notes)
	}
}

func TestACallPrintedAfterWordsIsNoAnswer(t *testing.T) {
	t.Parallel()
	const printed = `<tool_call>{"name":"read","arguments":{"path":"f1"}}</tool_call>`
	for text, want := range map[string]string{
		"Let me look.\n" + printed:                  "failed 2",
		"Let me look.\n<tool_call>{\"</tool_call>":  "failed 2",
		"A call looks like " + printed + " as text": "done 1",
	} {
		h, p := compile(t, func(w http.ResponseWriter, _ *http.Request) { stream(w, textDelta(text), finish(10, 5)) }, "", "", filesOf(64))
		if s := run(t, h, p); fmt.Sprint(s.Ended.Outcome, " ", len(s.Turns)) != want || len(s.Calls) > 0 {
			t.Errorf("%q: %+v after %d steps, want %s", text, s.Ended, len(s.Turns), want)
		}
	}
}

func TestAFumbleHasItsOwnTries(t *testing.T) {
	t.Parallel()
	requests := 0
	h, p := compile(t, func(w http.ResponseWriter, _ *http.Request) {
		switch requests++; {
		case requests <= 2:
			http.Error(w, "Bad gateway", http.StatusBadGateway)
		case requests <= 4:
			http.Error(w, `{"error":{"code":"tool_use_failed"}}`, http.StatusBadRequest)
		default:
			stream(w, textDelta("done"), finish(10, 5))
		}
	}, "", "", nil)
	if s := run(t, h, p); s.Ended.Outcome != trace.Done {
		t.Errorf("%+v", s.Ended)
	}
}

// Whatever the prices and however requests fail, the bill stays within the limit.
func TestCostLimitHolds(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(2, 2))
	for range 25 {
		input, output, limit := 1+dice.Float64()*10, 5+dice.Float64()*50, 0.01+dice.Float64()/2
		billed, step := 0.0, 0
		h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
			text := body(r)
			in, out := len(text)/5, min(int(gjson.Get(text, "max_tokens").Int()), 200+dice.IntN(2000))
			billed += (float64(in)*input + float64(out)*output) / 1e6
			step++
			switch call := callDelta(step, "read", fmt.Sprintf(`{"path":"f%d"}`, step%50)); dice.IntN(20) {
			case 0:
				stream(w, call)
			case 1:
				stream(w, call, "[DONE]")
			default:
				stream(w, call, finish(in, out))
			}
		}, fmt.Sprintf("price {\ninput = %v\noutput = %v\n}", input, output), fmt.Sprintf("limits {\nsteps = 1000\ncost = %v\n}", limit), filesOf(1024))
		if s := run(t, h, p); s.Ended.Reason != "cost" || billed > s.Cost+1e-9 || s.Cost > limit+1e-9 || s.Cost < limit*0.7 {
			t.Errorf("the limit is %v, the bill %v and the count %v: %+v", limit, billed, s.Cost, s.Ended)
		}
	}
}

func TestALimitDoesNotCutRepliesThatItHasRoomFor(t *testing.T) {
	t.Parallel()
	const needed = 20000
	h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
		if bound := int(gjson.Get(body(r), "max_tokens").Int()); bound < needed {
			stream(w, textDelta("hal"), strings.Replace(finish(100, bound), "stop", "length", 1))
		} else {
			stream(w, textDelta("whole"), finish(100, needed))
		}
	}, "", "limits { tokens = 1000000 }", nil)
	if s := run(t, h, p); s.Answer != "whole" || len(s.Turns) != 1 || s.Usage.Output != 8192+16384+needed {
		t.Errorf("%+v", s.Summary())
	}
}
