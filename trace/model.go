package trace

import (
	"slices"

	"hrun/adapters"
)

// The events here tell of requests to a model, beside [Replied], and of what is
// done to the history to keep it within the model's window.

// Charge is what one request cost.
type Charge struct {
	// Provider is its name in the plan.
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	Millis   int    `json:"ms"`
	// Cost is in dollars, and nil where it is not known.
	Cost *float64 `json:"cost,omitempty"`
	// Reserved is the worst case, in tokens, of what the server did not count. It
	// is charged if the run has a limit, and Cost then is a worst case too.
	Reserved int `json:"reserved,omitempty"`
}

// Lost is a request whose reply was begun and never finished, or never recorded.
type Lost struct {
	Usage adapters.Usage `json:"usage,omitzero"`
	Charge
}

// Setback is a provider's failure that the run goes on from: after a wait, or
// with the provider named Fallback, which then stands in for the one named Of.
type Setback struct {
	Class      adapters.Class `json:"error_class"`
	Message    string         `json:"message"`
	WaitMillis int            `json:"wait_ms,omitempty"`
	Of         string         `json:"of,omitempty"`
	Fallback   string         `json:"fallback,omitempty"`
	Model      string         `json:"model,omitempty"`
}

// Learned is all that a server's refusals have shown so far of what it takes. Each
// number is 0 until then.
type Learned struct {
	Provider string `json:"provider,omitempty"`
	// TooLong is the size, in bytes of text, of a request that overflowed the window.
	TooLong        int `json:"too_long,omitempty"`
	MostImageBytes int `json:"most_image_bytes,omitempty"`
	// Bound is in tokens of a reply. It is Lowered once a higher one was refused.
	Bound   int  `json:"bound,omitempty"`
	Lowered bool `json:"lowered,omitempty"`
}

// Masked replaces the tool results among the history's first messages with a text.
type Masked struct {
	Before int    `json:"before"`
	Text   string `json:"text"`
	// OnlyImages leaves alone the results that have none.
	OnlyImages bool `json:"only_images,omitempty"`
}

// Of returns messages in which the text stands for each of those results that
// has an image, or is much longer. The others are the same pointers.
func (k *Masked) Of(messages []*adapters.Message) []*adapters.Message {
	masked := slices.Clone(messages)
	for i, m := range messages[:k.Before] {
		if m.Role == adapters.Tool && (len(m.Images) > 0 || !k.OnlyImages && len(m.Text) > 4*len(k.Text)) {
			short := *m
			short.Text, short.Images = k.Text, nil
			masked[i] = &short
		}
	}
	return masked
}

// Summarized replaces the history's first messages, all but the prompt, with a text.
type Summarized struct {
	Before int            `json:"before"`
	Text   string         `json:"text"`
	Usage  adapters.Usage `json:"usage,omitzero"`
	// Unwritten is set if the model wrote no notes, and the text is hrun's.
	Unwritten bool `json:"unwritten,omitempty"`
	// Charge is nil if no model was asked.
	*Charge
}

func (*Lost) Kind() Kind       { return "lost" }
func (*Setback) Kind() Kind    { return "setback" }
func (*Learned) Kind() Kind    { return "learned" }
func (*Masked) Kind() Kind     { return "masked" }
func (*Summarized) Kind() Kind { return "summarized" }
