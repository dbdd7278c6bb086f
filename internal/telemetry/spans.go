package telemetry

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	otel "go.opentelemetry.io/otel/trace"

	"hrun/adapters"
	"hrun/eval/plan"
	"hrun/trace"
)

// providerNames has the conventions' own for the types that hrun names otherwise.
var providerNames = map[string]string{"gemini": "gcp.gemini", "azure": "azure.ai.openai", "mistral": "mistral_ai", "xai": "x_ai"}

// spans makes those of one run, for as long as one process drives it.
type spans struct {
	*Exporter
	plan  *plan.Plan
	state *trace.State
	// open holds the spans that are under way by their scope, which is "" for the run's.
	open map[string]context.Context
	// latest is the time of each scope's last event, and so when what it does next begins.
	latest map[string]time.Time
}

// Observer returns what is to see each event of a run, once the state has it.
func (e *Exporter) Observer(p *plan.Plan, state *trace.State) func(trace.Event) {
	return (&spans{e, p, state, map[string]context.Context{}, map[string]time.Time{}}).observe
}

func (s *spans) observe(e trace.Event) {
	if e.Seq == 0 {
		return
	} else if len(s.open) == 0 {
		s.begin("", s.plan.Instance.Name, e.Time, attribute.String("hrun.task", s.plan.Task), attribute.String("hrun.batch", s.state.Started.Batch))
	}
	since := cmp.Or(s.latest[e.Scope], e.Time)
	switch b := e.Body.(type) {
	case *trace.NodeEntered:
		if b.Node == plan.StageID(b.Stage) && s.plan.Node(b.Node).Agent != nil {
			s.begin(e.Scope, b.Stage, e.Time)
		}
	case *trace.NodeLeft:
		s.end(e.Scope, e.Time, !b.OK)
	case *trace.Delegated:
		s.begin(e.Scope, b.Agent, e.Time)
	case *trace.Returned:
		s.end(e.Scope, e.Time, !b.OK)
	case *trace.Replied:
		s.chat(e, b)
	case *trace.CallEnded:
		s.tool(e, b, since)
	case *trace.Ran:
		if s.plan.Node(e.Scope).Program != nil {
			s.whole(e, b.Name, millisBefore(e, b.Millis), otel.SpanKindInternal, failure(b.Failed(), "failed"), attribute.Int("process.exit.code", b.Code))
		}
		return // A check's span has its program in it.
	case *trace.Checked:
		s.whole(e, "verify "+b.Name, since, otel.SpanKindInternal, failure(b.Status != trace.CheckPassed, string(b.Status)), attribute.String("hrun.status", string(b.Status)))
	case *trace.Ended:
		s.conclude(e, b)
	}
	s.latest[e.Scope] = e.Time
}

func millisBefore(e trace.Event, millis int) time.Time {
	return e.Time.Add(-time.Duration(millis) * time.Millisecond)
}

func failure(failed bool, kind string) string { return map[bool]string{true: kind}[failed] }

// around returns the span within which a scope's events happen.
func (s *spans) around(scope string) context.Context {
	for ; s.open[scope] == nil && strings.Contains(scope, "/"); scope = path.Dir(scope) {
	}
	return cmp.Or(s.open[scope], s.open[""], s.parent)
}

func (s *spans) begin(scope, agent string, at time.Time, attrs ...attribute.KeyValue) {
	attrs = append(attrs, attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.name", agent), attribute.String("gen_ai.provider.name", "hrun"))
	s.open[scope] = s.start(scope, "invoke_agent "+agent, at, otel.SpanKindInternal, attrs)
}

func (s *spans) start(scope, name string, at time.Time, kind otel.SpanKind, attrs []attribute.KeyValue) context.Context {
	attrs = append(attrs, attribute.String("gen_ai.conversation.id", s.state.Run), attribute.String("hrun.scope", scope))
	ctx, _ := s.tracer.Start(s.around(scope), name, otel.WithTimestamp(at), otel.WithSpanKind(kind), otel.WithAttributes(attrs...))
	return ctx
}

func (s *spans) end(scope string, at time.Time, failed bool) {
	if ctx := s.open[scope]; ctx != nil {
		s.finish(ctx, at, failure(failed, "failed"))
		delete(s.open, scope)
	}
}

// finish ends a span, with a type of error if it failed. A reason would be content.
func (s *spans) finish(ctx context.Context, at time.Time, errorType string) {
	span := otel.SpanFromContext(ctx)
	if errorType != "" {
		span.SetAttributes(attribute.String("error.type", errorType))
		span.SetStatus(codes.Error, errorType)
	}
	if span.SpanContext().IsSampled() {
		s.made.Add(1)
	}
	span.End(otel.WithTimestamp(at))
}

// whole makes a span that ends with an event.
func (s *spans) whole(e trace.Event, name string, began time.Time, kind otel.SpanKind, errorType string, attrs ...attribute.KeyValue) {
	s.finish(s.start(e.Scope, name, began, kind, attrs), e.Time, errorType)
}

func usageOf(u adapters.Usage) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.Int("gen_ai.usage.input_tokens", u.Input), attribute.Int("gen_ai.usage.output_tokens", u.Output),
		attribute.Int("gen_ai.usage.cache_read.input_tokens", u.CachedInput), attribute.Int("gen_ai.usage.cache_creation.input_tokens", u.CacheWrite),
	}
}

func (s *spans) conclude(e trace.Event, end *trace.Ended) {
	root := s.open[""]
	delete(s.open, "")
	for scope := range s.open {
		s.end(scope, e.Time, end.Outcome != trace.Waits)
	}
	otel.SpanFromContext(root).SetAttributes(append(usageOf(s.state.Usage), attribute.String("hrun.outcome", string(end.Outcome)))...)
	fine := end.Outcome.Succeeded() || end.Outcome == trace.Skipped || end.Outcome == trace.Waits
	s.finish(root, e.Time, failure(!fine, cmp.Or(string(end.ErrorClass), string(end.Outcome))))
}

func (s *spans) chat(e trace.Event, r *trace.Replied) {
	kind := s.plan.Providers[r.Provider].Type
	attrs := append(usageOf(r.Usage), attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.provider.name", cmp.Or(providerNames[kind], kind)),
		attribute.String("gen_ai.request.model", r.Model), attribute.StringSlice("gen_ai.response.finish_reasons", []string{string(r.Stop)}), attribute.Int("hrun.step", r.Step))
	if r.Cost != nil {
		attrs = append(attrs, attribute.Float64("hrun.cost", *r.Cost))
	}
	if talk := s.state.Talks[e.Scope]; s.content {
		// With all that came before, a run's spans would grow as the square of its steps.
		end := len(talk.Messages)
		if !r.Unread {
			end--
		}
		start := end
		for start > 0 && talk.Messages[start-1].Role != adapters.Assistant {
			start--
		}
		attrs = append(attrs, messagesOf("gen_ai.input.messages", "", talk.Messages[start:end]...), messagesOf("gen_ai.output.messages", r.Stop, r.Message))
		if start == 0 {
			attrs = append(attrs, asJSON("gen_ai.system_instructions", []part{{Type: "text", Content: talk.System}}))
		}
	}
	s.whole(e, "chat "+r.Model, millisBefore(e, r.Millis), otel.SpanKindClient, "", attrs...)
}

func (s *spans) tool(e trace.Event, r *trace.CallEnded, began time.Time) {
	call := s.state.Calls[len(s.state.Calls)-1]
	attrs := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", r.Tool), attribute.String("gen_ai.tool.call.id", call.ID),
		attribute.String("gen_ai.tool.type", "function"), attribute.String("hrun.status", string(r.Status)), attribute.String("hrun.rule", r.Rule),
	}
	if s.content {
		attrs = append(attrs, attribute.String("gen_ai.tool.call.arguments", string(call.Args)), attribute.String("gen_ai.tool.call.result", r.Text))
	}
	if !r.Unrun {
		s.whole(e, "execute_tool "+r.Tool, began, otel.SpanKindInternal, failure(r.Status != trace.StatusOK, string(r.Status)), attrs...)
	}
}

// message and part are as the conventions have them.
type (
	message struct {
		Role         adapters.Role `json:"role"`
		Parts        []part        `json:"parts"`
		FinishReason adapters.Stop `json:"finish_reason,omitempty"`
	}
	part struct {
		Type      string          `json:"type"`
		Content   string          `json:"content,omitempty"`
		ID        string          `json:"id,omitempty"`
		Name      string          `json:"name,omitempty"`
		Arguments json.RawMessage `json:"arguments,omitempty"`
		Response  *string         `json:"response,omitempty"`
	}
)

func messagesOf(key string, stop adapters.Stop, all ...*adapters.Message) attribute.KeyValue {
	messages := make([]message, len(all))
	for i, m := range all {
		parts := []part{}
		if m.Thinking != "" {
			parts = append(parts, part{Type: "reasoning", Content: m.Thinking})
		}
		if m.Role == adapters.Tool {
			parts = append(parts, part{Type: "tool_call_response", ID: m.CallID, Response: &m.Text})
		} else if m.Text != "" {
			parts = append(parts, part{Type: "text", Content: m.Text})
		}
		for _, call := range m.Calls {
			parts = append(parts, part{Type: "tool_call", ID: call.ID, Name: call.Name, Arguments: call.Args})
		}
		messages[i] = message{m.Role, parts, stop}
	}
	return asJSON(key, messages)
}

func asJSON[T message | part](key string, list []T) attribute.KeyValue {
	doc, _ := json.Marshal(list) // Arguments are valid JSON.
	return attribute.String(key, string(doc))
}
