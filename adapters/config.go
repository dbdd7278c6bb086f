package adapters

import (
	"encoding/json"
	"time"
)

// Config is a provider block, evaluated. It names its key and never holds it.
// Plans store it, so its JSON only ever gains fields.
type Config struct {
	Type  string `json:"type"`
	Model string `json:"model,omitempty"`
	// BaseURL is empty for the type's usual endpoint.
	BaseURL string `json:"base_url,omitempty"`
	// APIKeyEnv is empty for the type's usual variable, which goes to the
	// usual endpoint alone.
	APIKeyEnv     string            `json:"api_key_env,omitempty"`
	Headers       map[string]string `json:"headers,omitempty"`
	Temperature   *float64          `json:"temperature,omitempty"`
	MaxTokens     int               `json:"max_tokens,omitempty"`
	ContextWindow int               `json:"context_window,omitempty"`
	// Effort is how hard the model reasons: one of its type's Efforts, or empty
	// for the model's own default.
	Effort string `json:"effort,omitempty"`
	// IdleTimeout is how long a reply may make no progress, or 0 for the default.
	IdleTimeout time.Duration `json:"idle_timeout_ns,omitempty"`
	// Price, if set, replaces the catalogue's.
	Price *Price `json:"price,omitempty"`
	// Retries is how often a request that may succeed is sent again.
	Retries int `json:"retries,omitempty"`
	// Concurrency and RequestsPerMinute are shared by all runs of the process. Zero is no bound.
	Concurrency       int `json:"concurrency,omitempty"`
	RequestsPerMinute int `json:"requests_per_minute,omitempty"`
	// Fallback names the providers to turn to, in order, when this one fails.
	Fallback []string `json:"fallback,omitempty"`
	// ExtraBody is a JSON object that is merged into every request.
	ExtraBody json.RawMessage `json:"extra_body,omitempty"`
	// Turns are the replies of a scripted provider.
	Turns []Turn `json:"turns,omitempty"`
}

// NoEffort is the effort that turns reasoning off.
const NoEffort = "none"

// Turn is one scripted reply.
type Turn struct {
	Say string `json:"say,omitempty"`
	// Calls need no ids.
	Calls []Call `json:"calls,omitempty"`
}

// Type describes a provider type to the evaluator, which refuses settings that
// the type would not honour.
type Type struct {
	Name string
	// BaseURL and KeyEnv are the usual endpoint and key variable, if any.
	BaseURL string
	KeyEnv  string
	// Fields are the provider block's attributes that the type honours, beside
	// type itself; Required are those among them that it cannot do without.
	Fields   []string
	Required []string
	// Outside is set for an agent that is a program, and no model.
	Outside bool
	// Efforts are the values that effort may have.
	Efforts []string
	// ReservedBody are the request members that extra_body may not replace.
	ReservedBody []string
}
