package hrun_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"hrun"
	"hrun/eval/plan"
	"hrun/trace"
)

// inPieces runs a plan in pieces of up to some steps, each from the store alone.
func inPieces(t *testing.T, h *hrun.Harness, p *plan.Plan, most int) *trace.State {
	t.Helper()
	dice, whole := rand.New(rand.NewPCG(6, uint64(most))), p.Limits.Steps
	p.Limits.Steps = 1
	s := run(t, h, p)
	for s.Ended.Reason == "steps" && len(s.Turns) < whole {
		var err error
		if s, err = h.Resume(t.Context(), s.Run, hrun.ResumeOptions{Limits: plan.Limits{Steps: len(s.Turns) + 1 + dice.IntN(most)}}); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// Whatever the loop has learnt or done to the history, a model cannot tell that its run was resumed.
func TestAResumedRunSendsWhatAnUndisturbedOneDoes(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	withPicture := filesOf(64)
	withPicture["f3"] = picture.String()
	for name, c := range map[string]struct {
		window   int
		provider string
		files    map[string]string
	}{
		"masks and summaries": {8000, "context_window = 8000", filesOf(1024)},
		"an unknown window":   {16000, "", filesOf(2048)},
		"a window set wrong":  {16000, "context_window = 100000", filesOf(2048)},
		"an image":            {1e6, "", withPicture},
	} {
		var sent [2][]string
		for i := range sent {
			m := &windowed{t: t, window: c.window, steps: 150}
			h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
				sent[i] = append(sent[i], body(r))
				r.Body = io.NopCloser(strings.NewReader(sent[i][len(sent[i])-1]))
				m.serve(w, r)
			}, c.provider, "limits { steps = 200 }", c.files)
			drive := []func() *trace.State{func() *trace.State { return run(t, h, p) }, func() *trace.State { return inPieces(t, h, p, 9) }}[i]
			if s := drive(); s.Ended.Outcome != trace.Done {
				t.Errorf("%s: %+v", name, s.Ended)
			}
		}
		if !slices.Equal(sent[0], sent[1]) {
			same := 0
			for same < min(len(sent[0]), len(sent[1])) && sent[0][same] == sent[1][same] {
				same++
			}
			t.Errorf("%s: only the first %d are the same of %d and %d requests", name, same, len(sent[0]), len(sent[1]))
		}
	}
}

func TestAStallIsSeenAcrossResumes(t *testing.T) {
	t.Parallel()
	h, p := compile(t, func(w http.ResponseWriter, r *http.Request) {
		stream(w, callDelta(strings.Count(body(r), `"tool_call_id"`), "read", `{"path":"f1"}`), finish(10, 5))
	}, "", "", filesOf(64))
	describe := func(s *trace.State) string {
		return fmt.Sprint(s.Ended.Reason, len(s.Turns), len(s.Talk(s.Lead).Messages))
	}
	want := describe(run(t, h, p))
	if got := describe(inPieces(t, h, p, 1)); got != want || !strings.HasPrefix(want, "stall") {
		t.Errorf("got %s, and undisturbed %s", got, want)
	}
}
