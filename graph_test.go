package hrun_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hrun"
	"hrun/eval"
	"hrun/eval/plan"
	"hrun/tools/toolstest"
	"hrun/trace"
)

// author writes a random task of every shape, with scripts for its models.
type author struct {
	*rand.Rand
	strings.Builder
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a *author) maybe(oneIn int, format string, args ...any) {
	if a.IntN(oneIn) == 0 {
		fmt.Fprintf(a, format+"\n", args...)
	}
}

func (a *author) script(name string, turn func(i int) string) {
	turns := make([]string, 80)
	for i := range turns {
		turns[i] = turn(i)
	}
	a.maybe(1, "provider %q {\ntype = \"scripted\"\nturns = [\n%s\n]\n}", name, strings.Join(turns, ",\n"))
}

func (a *author) workerTurn(i int) string {
	write := fmt.Sprintf(`{ tool = "write", args = { path = %q, content = "%d" } }`, a.pick("a", "b", "done", "done", "outside", "asked"), i)
	delegate := `{ tool = "delegate", args = { agent = "helper", prompt = "help" } }`
	finish := fmt.Sprintf(`{ tool = "finish", args = { again = %t } }`, a.IntN(2) == 0)
	return a.pick(write, write, delegate, "{ calls = ["+delegate+", "+write+", "+delegate+"] }", finish, finish, `{ say = "ok" }`, `{ say = "ok" }`, `{ say = "bad" }`)
}

func (a *author) loopSettings() {
	a.maybe(2, `agents = [agent.helper]`)
	a.maybe(2, "retry {\nmode = %q\n%s\n}", a.pick("continue", "fresh", "reflect"), a.pick("", "provider = provider.strong"))
	a.maybe(4, "critic \"c\" {\n%s\n%s\n}", a.pick(`expr = "turn.text != 'bad'"`, judgeBlock), a.pick("", "every = 2", "max = 1", `on_fail = "abort"`))
	a.maybe(4, "user {\n%s\n}", a.pick(`turns = ["more"]`, "provider = provider.user\npersona = \"p\""))
}

const judgeBlock = "judge {\nprovider = provider.judge\nrubric = \"r\"\n}"

func (a *author) stage(i, count int) {
	a.maybe(1, "stage \"s%d\" {", i)
	conditions := []string{fmt.Sprintf("!stage.s%d.ok", i), fmt.Sprintf("stage.s%d.visits < 2", i), "exists('a')", "len(changed) > 1"}
	a.maybe(6, "when = %q", a.pick(conditions[2:]...))
	if a.IntN(5) == 0 {
		a.maybe(1, "gate { show = diff }")
	} else {
		a.maybe(1, `prompt = "s%d ${try(stage.s0.visits, 0)} ${diff}"`, i)
		if a.IntN(3) == 0 {
			a.maybe(1, "output { again = bool }")
			conditions = append(conditions, fmt.Sprintf("stage.s%d.output.again", i))
		}
		a.maybe(3, `deny { write = ["b"] }`)
		a.maybe(5, `tools = [toolset.read_only]`)
		a.maybe(5, "limits { steps = %d }", 2+a.IntN(8))
		a.maybe(3, "verify \"own\" {\n%s\n%s\n}", a.pick(`expr = "exists('a')"`, judgeBlock), a.pick("", "", "feedback = false"))
		a.loopSettings()
	}
	for range a.IntN(3) {
		to := fmt.Sprint("stage.s", a.IntN(count))
		a.maybe(1, "route {\nwhen = %q\nto = %s\nmax = %d\n}", a.pick(conditions...), a.pick(to, to, to, to, `"end"`, `"end"`, `"fail"`), 1+a.IntN(3))
	}
	a.maybe(1, "}")
}

func randomTask(seed uint64) string {
	a := &author{Rand: rand.New(rand.NewPCG(seed, 8))}
	a.script("worker", a.workerTurn)
	a.script("strong", a.workerTurn)
	a.script("judge", func(int) string {
		return fmt.Sprintf(`{ tool = "verdict", args = { passed = %t, reasons = "so" } }`, a.IntN(4) > 0)
	})
	a.script("user", func(int) string { return a.pick(`{ say = "and?" }`, `{ tool = "end_conversation" }`) })
	a.maybe(1, "agent \"helper\" {\ndescription = \"d\"\ndeny { write = [\"a\"] }\nlimits { steps = %d }\n%s\n}", 1+a.IntN(4), a.pick("", "agents = [agent.helper]"))
	a.maybe(1, "task \"t\" {\nprovider = provider.worker\nworkspace { files = {} }\nallow { write = [\"a\", \"b\", \"done\"] }\nask { write = [\"asked\"] }")
	a.maybe(1, "limits {\nsteps = %d\nattempts = %d\ndepth = 2\ndelegations = 5\n}", 10+a.IntN(70), 1+a.IntN(3))
	a.maybe(1, `verify "done" { expr = "exists('done')" }`)
	a.maybe(3, "verify \"vote\" {\nvote = %q\n%s\n%[2]s\nverify \"v\" { expr = \"exists('a')\" }\n}", a.pick("any", "majority"), judgeBlock)
	count := a.IntN(5)
	for i := range count {
		a.stage(i, count)
	}
	if count == 0 {
		a.maybe(1, `prompt = "p"`)
		a.loopSettings()
	}
	a.maybe(1, "}")
	return a.String()
}

// story is all that a kill must not change.
func story(s *trace.State) string {
	text := fmt.Sprintln(s.Ended, s.Path, s.Answer, string(s.Output), s.Summary().Checks)
	for _, c := range s.Patch.Changes() {
		text += fmt.Sprintln(c.Path, c.After)
	}
	for _, turn := range s.Turns {
		text += fmt.Sprintln(turn.Scope, turn.Provider, turn.Size)
		for _, call := range turn.Calls {
			text += fmt.Sprintln(call.Name, call.Status, call.Text)
		}
	}
	return text
}

// faultsOf holds a run to its plan.
func faultsOf(p *plan.Plan, s *trace.State) (faults []string) {
	must := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	must(s.Ended.Outcome != trace.Error || strings.Contains(s.Ended.Reason, "no notes on the failed attempt"), "it ended in an error: %s", s.Ended.Reason)
	must(len(s.Turns) <= p.MostSteps() && s.Delegations <= 5, "it took %d steps and %d delegations", len(s.Turns), s.Delegations)
	for i, most := range p.Visits() {
		node := p.Nodes[i]
		visits := slices.DeleteFunc(slices.Clone(s.Path), func(v trace.Visit) bool { return v.Node != node.ID })
		must(len(visits) <= most, "it visited %s %d times, and the plan says %d", node.ID, len(visits), most)
		must(node.Limits.Steps == 0 || s.ShareOf(node.ID).Steps <= node.Limits.Steps, "%s outspent its steps", node.ID)
	}
	for _, turn := range s.Turns {
		id, _, _ := strings.Cut(turn.Scope, "/")
		depth := strings.Count(turn.Scope, "/helper.")
		must(depth <= 2 && (depth == 0 || turn.Advice || s.ShareOf(turn.Scope).Steps <= p.Agents["helper"].Limits.Steps), "%s is past a limit", turn.Scope)
		for _, call := range turn.Calls {
			if call.Name == "write" && call.Status == trace.StatusOK {
				path := call.Paths[0]
				must(path != "outside" && (path != "a" || depth == 0) && (path != "b" || p.Node(id).Agent.Narrow == nil), "%s wrote %s", turn.Scope, path)
			}
		}
	}
	if s.Ended.Outcome.Succeeded() {
		must(s.Path[len(s.Path)-1] == trace.Visit{Node: "verify", Status: plan.OnOK} && slices.Contains(s.Patch.Paths(), "done"), "it succeeded without its checks")
	}
	return faults
}

func TestRandomGraphsEndWithinTheirBoundsAndSurviveAKill(t *testing.T) {
	t.Parallel()
	open := func(home string) *hrun.Harness {
		h, err := hrun.Open(hrun.Config{Home: home})
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
	opts := hrun.RunOptions{Approver: func(_ context.Context, q trace.Question) (trace.Answered, error) {
		return trace.Answered{Granted: len(q.Preview)%4 != 1, Note: "n"}, nil
	}}
	const graphs = 200
	home, outcomes := t.TempDir(), map[trace.Outcome]int{}
	h := open(home)
	defer h.Close()
	for seed := range uint64(graphs) {
		source := randomTask(seed)
		result := hrun.Compile([]string{filepath.Join(toolstest.Folder(t, map[string]string{"t.hcl": source}), "t.hcl")}, eval.Options{})
		if len(result.Plans) != 1 {
			t.Fatalf("seed %d:\n%s", seed, result.Problems)
		}
		p := result.Plans[0]
		whole, err := h.Run(t.Context(), p, opts)
		if err != nil {
			t.Fatal(err)
		}
		outcomes[whole.Ended.Outcome]++
		faults := faultsOf(p, whole)
		if replay, err := h.Replay(t.Context(), whole.Run, hrun.ReplayOptions{}); err != nil || replay.Difference != nil {
			faults = append(faults, fmt.Sprintf("its replay differs: %+v %v", replay.Difference, err))
		}

		// The store as it stands at an event is just what a kill there leaves.
		live, remains, killAt := t.TempDir(), t.TempDir(), 2+rand.New(rand.NewPCG(seed, 9)).IntN(whole.Seq-1)
		doomed, dying := open(live), opts
		dying.Observe = func(e trace.Event) {
			for _, name := range []string{"traces.db", "traces.db-wal"} {
				if e.Seq == killAt {
					data, _ := os.ReadFile(filepath.Join(live, name))
					_ = os.WriteFile(filepath.Join(remains, name), data, 0o600) // Resuming fails without it.
				}
			}
		}
		_, err = doomed.Run(t.Context(), p, dying)
		doomed.Close()
		heir := open(remains)
		// Nobody is there to answer, so each question stops it once more.
		resumed, resumeErr := heir.Resume(t.Context(), "last", hrun.ResumeOptions{})
		for resumeErr == nil && resumed.Ended.Outcome == trace.Waits {
			answer, _ := opts.Approver(t.Context(), resumed.Waiting.Question)
			if !resumed.Waiting.Question.IsGate() {
				answer.Note = ""
			}
			resumed, resumeErr = heir.Resume(t.Context(), "last", hrun.ResumeOptions{Answer: &answer})
		}
		heir.Close()
		if err != nil || resumeErr != nil {
			t.Fatal(seed, err, resumeErr)
		} else if story(resumed) != story(whole) {
			faults = append(faults, fmt.Sprintf("after a kill at event %d it went\n%s\nand not\n%s", killAt, story(resumed), story(whole)))
		}
		if len(faults) > 0 {
			t.Fatalf("seed %d: %s\n%s", seed, strings.Join(faults, "\n"), source[strings.Index(source, `agent "helper"`):])
		}
	}
	if t.Log(outcomes); min(outcomes[trace.Passed], outcomes[trace.Failed], outcomes[trace.Limit]) < graphs/10 {
		t.Errorf("the graphs are too much alike: %v", outcomes)
	}
}
