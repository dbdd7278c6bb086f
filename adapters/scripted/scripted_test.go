package scripted_test

import (
	"strings"
	"testing"

	"hrun/adapters"
	"hrun/adapters/scripted"
)

func TestGivesEachTurnOnce(t *testing.T) {
	turns := []adapters.Turn{{Calls: []adapters.Call{{Name: "list"}, {Name: "list"}}}, {Say: "all  done now"}}
	model := scripted.New(turns)
	first, err := model.Reply(t.Context(), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	if c := first.Message.Calls; first.Stop != adapters.StopToolCalls || c[0].ID == c[1].ID || string(c[0].Args) != "{}" || turns[0].Calls[0].ID != "" {
		t.Errorf("first reply %+v from turns %+v", first.Message, turns)
	}

	resumed := scripted.New(turns)
	given := 1
	resumed.Position = func() int { return given }
	var streamed string
	second, err := resumed.Reply(t.Context(), nil, func(d adapters.Delta) { streamed += d.Text })
	if err != nil || second.Stop != adapters.StopEnd || second.Message.Text != turns[1].Say || streamed != turns[1].Say {
		t.Errorf("second reply %+v, streamed as %q: %v", second, streamed, err)
	}
	given++
	if _, err := resumed.Reply(t.Context(), nil, nil); err == nil || !strings.Contains(err.Error(), "ran out of turns") {
		t.Errorf("past the end: %v", err)
	}
}
