package providers_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"hrun/adapters"
	"hrun/adapters/adaptertest"
	"hrun/adapters/providers"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func open(t testing.TB, cfg adapters.Config, vars env) adapters.Model {
	t.Helper()
	model, err := providers.Open(t.Context(), cfg, vars.get)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func openError(t *testing.T, cfg adapters.Config, vars env) error {
	_, err := providers.Open(t.Context(), cfg, vars.get)
	return err
}

func hello() *adapters.Request {
	return &adapters.Request{
		Tools:    []adapters.ToolSpec{{Name: "read", Description: "Read a file.", Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`)}},
		Messages: []*adapters.Message{{Role: adapters.User, Text: "hello"}},
	}
}

func wantError(t *testing.T, err error, class adapters.Class, phrases ...string) adapters.Error {
	t.Helper()
	var got *adapters.Error
	if !errors.As(err, &got) {
		t.Fatalf("got %v, want an error of class %s", err, class)
	}
	if got.Class != class || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(got.Message, p) }) {
		t.Errorf("got %s: %s\nwant %s with %q", got.Class, got.Message, class, phrases)
	}
	return *got
}

func TestUsualKeyGoesToUsualEndpointAlone(t *testing.T) {
	vars := env{"OPENROUTER_API_KEY": "usual\n", "OPENAI_API_KEY": "other", "MINE": "mine"}
	for _, c := range []struct {
		cfg  adapters.Config
		want string
	}{
		{adapters.Config{Type: "openrouter"}, "usual"},
		{adapters.Config{Type: "openrouter", BaseURL: "https://openrouter.ai/api/v1/"}, "usual"},
		{adapters.Config{Type: "openrouter", BaseURL: "http://openrouter.ai/api/v1"}, ""},
		{adapters.Config{Type: "openrouter", BaseURL: "https://openrouter.ai.example.invalid/api/v1"}, ""},
		{adapters.Config{Type: "openrouter", APIKeyEnv: "MINE"}, "mine"},
		{adapters.Config{Type: "compatible", BaseURL: "https://openrouter.ai/api/v1"}, ""},
		{adapters.Config{Type: "compatible", BaseURL: "https://example.invalid", APIKeyEnv: "MINE"}, "mine"},
		{adapters.Config{Type: "ollama"}, ""},
	} {
		if got := providers.Key(c.cfg, vars.get); got != c.want {
			t.Errorf("%+v: key %q, want %q", c.cfg, got, c.want)
		}
	}

	server := adaptertest.Serve(t, ok(viaChat.whole("hi")))
	if _, err := open(t, adapters.Config{Type: "openrouter", Model: "m", BaseURL: server.URL}, vars).Reply(t.Context(), hello(), nil); err != nil {
		t.Fatal(err)
	}
	if got := server.Requests()[0].Header.Get("Authorization"); got != "" {
		t.Errorf("another endpoint was sent %q", got)
	}
}

func TestOpenRefuses(t *testing.T) {
	url := adaptertest.Serve(t, ok("")).URL
	compatible := func(change func(*adapters.Config)) adapters.Config {
		cfg := adapters.Config{Type: "compatible", Model: "m", BaseURL: url}
		change(&cfg)
		return cfg
	}
	vars := env{"TWO_LINES": "a\nb"}
	wantError(t, openError(t, adapters.Config{Type: "openrouter", Model: "m"}, vars), adapters.Auth, "OPENROUTER_API_KEY is not set")
	wantError(t, openError(t, adapters.Config{Type: "vllm"}, vars), adapters.BadRequest, "needs model")
	wantError(t, openError(t, adapters.Config{Type: "anthropic", Model: "m", BaseURL: url, Effort: "minimal"}, vars), adapters.BadRequest, "none, low")
	wantError(t, openError(t, adapters.Config{Type: "nope"}, vars), adapters.BadRequest, `"nope"`)
	wantError(t, openError(t, adapters.Config{Type: "compatible", Model: "m"}, vars), adapters.BadRequest, "base_url")
	wantError(t, openError(t, compatible(func(c *adapters.Config) { c.APIKeyEnv = "MINE" }), vars), adapters.Auth, "MINE is not set")
	wantError(t, openError(t, compatible(func(c *adapters.Config) { c.APIKeyEnv = "TWO_LINES" }), vars), adapters.Auth, "line break")
	wantError(t, openError(t, compatible(func(c *adapters.Config) { c.BaseURL = "localhost:8080" }), vars), adapters.BadRequest, "http://")
	wantError(t, openError(t, compatible(func(c *adapters.Config) { c.Headers = map[string]string{"A b": "c"} }), vars), adapters.BadRequest, "header")
	wantError(t, openError(t, compatible(func(c *adapters.Config) { c.ExtraBody = json.RawMessage(`{"messages":[]}`) }), vars), adapters.BadRequest, `"messages"`)
}

func TestRequiredFieldsAreFields(t *testing.T) {
	for _, typ := range providers.Types() {
		for _, name := range typ.Required {
			if !slices.Contains(typ.Fields, name) {
				t.Errorf("%s requires %s and does not honour it", typ.Name, name)
			}
		}
	}
}

func TestRecordedResponses(t *testing.T) {
	for _, protocol := range adaptertest.Protocols {
		for _, c := range adaptertest.Cases(t, protocol) {
			t.Run(protocol+"/"+c.Name, func(t *testing.T) {
				model := open(t, adapters.Config{Type: c.ProviderType(), Model: "m", BaseURL: c.Serve(t).URL}, nil)
				reply, err := model.Reply(t.Context(), hello(), nil)
				if got := adaptertest.Observe(t, reply, err); !got.Equal(c.Expect) {
					t.Errorf("got  %s (%v)\nwant %s", got, err, c.Expect)
				}
			})
		}
	}
}

func TestEveryTypeKeepsItsUsualKeyFromAnotherEndpoint(t *testing.T) {
	for _, typ := range providers.Types() {
		if typ.Name == "scripted" || typ.Outside {
			continue
		}
		server := adaptertest.Serve(t, refuse("no"))
		cfg, vars := adapters.Config{Type: typ.Name, Model: "m", BaseURL: server.URL}, env{typ.KeyEnv: "usual-key", "MINE": "named-key"}
		for i, keyEnv := range []string{"", "MINE"} {
			cfg.APIKeyEnv = keyEnv
			_, err := open(t, cfg, vars).Reply(t.Context(), hello(), nil)
			wantError(t, err, adapters.BadRequest)
			r := server.Requests()[i]
			if headers := fmt.Sprint(r.Header); strings.Contains(headers, "usual-key") || strings.Count(headers, "named-key") != i || strings.Contains(r.RequestURI+r.JSON, "-key") {
				t.Errorf("%s: %s with %s", typ.Name, r.RequestURI, headers)
			}
		}
		if h := server.Requests()[1].Header; typ.Name == "azure" && h.Get("Api-Key") == "" || typ.Name == "anthropic" && h.Get("Anthropic-Version") == "" {
			t.Errorf("%s: %v", typ.Name, h)
		}
	}
}
