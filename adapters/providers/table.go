package providers

import (
	"context"
	"strings"
	"sync"

	"hrun/adapters"
	"hrun/adapters/anthropic"
	"hrun/adapters/chat"
	"hrun/adapters/gemini"
	"hrun/adapters/internal/wire"
	"hrun/adapters/ollama"
	"hrun/adapters/responses"
	"hrun/adapters/scripted"
)

// row is one provider type.
type row struct {
	adapters.Type
	connect func(cfg adapters.Config, key string) (adapters.Model, error)
}

// A model has these where its server has something to tell.
type (
	discoverer interface {
		Discover(context.Context) error
	}
	surveyor interface {
		Survey(context.Context) (wire.Survey, error)
	}
)

// The efforts that an API has names for. Which of them a model takes is for its
// server to say.
const (
	everyEffort = "none minimal low medium high xhigh max"
	threeLevels = "none low medium high"
)

// table is built on first use, and never changed.
var table = sync.OnceValue(rows)

func rows() []row {
	var (
		completion = chat.Dialect{MaxCompletionTokens: true}
		switched   = chat.Dialect{Effort: chat.EffortWithSwitch}
		templated  = chat.Dialect{Effort: chat.EffortInTemplate}
	)
	return []row{
		{adapters.Type{Name: "scripted", Fields: []string{"turns", "price", "fallback"}, Required: []string{"turns"}},
			func(cfg adapters.Config, _ string) (adapters.Model, error) { return scripted.New(cfg.Turns), nil }},
		{adapters.Type{Name: "acp", Outside: true, Fields: []string{"command", "script", "dir", "timeout", "env"}},
			func(adapters.Config, string) (adapters.Model, error) {
				return nil, adapters.Errorf(adapters.BadRequest, "an acp provider is a program, and no model")
			}},
		{server("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", everyEffort, responses.ReservedBody()),
			func(cfg adapters.Config, key string) (adapters.Model, error) { return responses.New(cfg, key) }},
		{server("anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "none low medium high xhigh max", anthropic.ReservedBody()),
			func(cfg adapters.Config, key string) (adapters.Model, error) {
				return anthropic.New(cfg, key, Describe(cfg))
			}},
		{server("gemini", "https://generativelanguage.googleapis.com", "GEMINI_API_KEY", "none minimal low medium high", gemini.ReservedBody()),
			func(cfg adapters.Config, key string) (adapters.Model, error) { return gemini.New(cfg, key) }},
		{adapters.Type{Name: "ollama", BaseURL: ollama.UsualURL, Fields: serverFields(), Efforts: strings.Fields(threeLevels), ReservedBody: ollama.ReservedBody()},
			func(cfg adapters.Config, key string) (adapters.Model, error) { return ollama.New(cfg, key) }},

		preset("compatible", "", "", everyEffort, chat.Service{}),
		preset("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", everyEffort, chat.Service{Router: true, Dialect: chat.Dialect{Effort: chat.EffortInReasoning}}),
		preset("azure", "", "AZURE_OPENAI_API_KEY", everyEffort, chat.Service{KeyHeader: "Api-Key", Deployments: true, Dialect: completion}),
		preset("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", threeLevels, chat.Service{Dialect: completion}),
		preset("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", threeLevels+" max", chat.Service{Dialect: switched}),
		preset("mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", threeLevels, chat.Service{Dialect: chat.Dialect{NoStreamOptions: true, Alternate: true, ShortIDs: true}}),
		preset("xai", "https://api.x.ai/v1", "XAI_API_KEY", threeLevels+" xhigh", chat.Service{}),
		preset("together", "https://api.together.xyz/v1", "TOGETHER_API_KEY", threeLevels, chat.Service{}),
		preset("fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", threeLevels, chat.Service{}),
		preset("cerebras", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", threeLevels, chat.Service{Dialect: completion}),
		preset("moonshot", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", threeLevels+" max", chat.Service{Dialect: switched}),
		preset("vllm", "http://127.0.0.1:8000/v1", "", threeLevels, chat.Service{ListsWindow: true, Dialect: templated}),
		preset("sglang", "http://127.0.0.1:30000/v1", "", threeLevels, chat.Service{ListsWindow: true, Dialect: templated}),
		preset("llamacpp", "http://127.0.0.1:8080/v1", "", threeLevels, chat.Service{Props: true, Dialect: templated}),
		preset("lmstudio", "http://127.0.0.1:1234/v1", "", threeLevels, chat.Service{}),
	}
}

func serverFields() []string {
	return []string{
		"model", "base_url", "api_key_env", "headers", "temperature", "max_tokens", "context_window", "extra_body",
		"effort", "idle_timeout", "price", "retries", "concurrency", "requests_per_minute", "fallback",
	}
}

// server is a type that needs a model named. With no usual endpoint it needs
// base_url too, and its key, if it has one, can only come through api_key_env.
func server(name, baseURL, keyEnv, efforts string, reserved []string) adapters.Type {
	t := adapters.Type{
		Name: name, BaseURL: baseURL, KeyEnv: keyEnv,
		Fields: serverFields(), Required: []string{"model"}, Efforts: strings.Fields(efforts), ReservedBody: reserved,
	}
	if baseURL == "" {
		t.Required = append(t.Required, "base_url")
		if keyEnv != "" {
			t.Required = append(t.Required, "api_key_env")
		}
	}
	return t
}

// preset is a type that speaks Chat Completions.
func preset(name, baseURL, keyEnv, efforts string, service chat.Service) row {
	return row{server(name, baseURL, keyEnv, efforts, chat.ReservedBody()),
		func(cfg adapters.Config, key string) (adapters.Model, error) { return chat.New(cfg, key, service) }}
}
