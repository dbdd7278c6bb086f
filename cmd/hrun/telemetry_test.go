package main

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// receiver takes spans by OTLP over HTTP.
type receiver struct {
	mu    sync.Mutex
	spans []*otlp.Span
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var batch collector.ExportTraceServiceRequest
	if body, err := io.ReadAll(req.Body); err != nil || req.URL.Path != "/v1/traces" || proto.Unmarshal(body, &batch) != nil {
		http.Error(w, "no", http.StatusBadRequest)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range batch.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			r.spans = append(r.spans, scope.GetSpans()...)
		}
	}
}

// take returns a line for each span since the last time: its parent's name, its own, and its attributes.
func (r *receiver) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, span := range r.spans {
		parent := hex.EncodeToString(span.GetParentSpanId())
		if i := slices.IndexFunc(r.spans, func(s *otlp.Span) bool { return hex.EncodeToString(s.GetSpanId()) == parent }); i >= 0 {
			parent = r.spans[i].GetName()
		}
		fmt.Fprint(&text, parent, " > ", span.GetName())
		for _, a := range span.GetAttributes() {
			fmt.Fprint(&text, " ", a.GetKey(), "=", strings.TrimSuffix(fmt.Sprint(a.GetValue().GetStringValue(), a.GetValue().GetIntValue()), "0"))
		}
		text.WriteString("\n")
	}
	r.spans = nil
	return text.String()
}

func TestSpans(t *testing.T) {
	const key = "a-long-secret-key"
	model := conversing(t, func(prompt string, replies int) http.HandlerFunc {
		if prompt == "inner words" {
			return reply("found", "", "")
		}
		return []http.HandlerFunc{reply("", "read", `{"path":"a"}`), reply("", "delegate", `{"agent":"helper","prompt":"inner words"}`), reply("", "write", `{}`), reply("last words", "", "")}[replies]
	})
	spans := new(receiver)
	u := newUser(t, map[string]string{"a": "file words " + key, "t.hcl": taskOn("compatible", model, `api_key_env = "KEY"`,
		"agents = [agent.helper]\nverify \"v\" { expr = \"true\" }") + `agent "helper" { description = "d" }`})
	u.env = append(u.env, "KEY="+key, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+serve(t, spans), "TRACEPARENT=00-0123456789abcdef0123456789abcdef-00000000000000aa-01")
	u.hrun(0, "run", "t.hcl")
	got := spans.take()
	wantText(t, got, "00000000000000aa > invoke_agent t ", "hrun.outcome=passed", "invoke_agent t > chat m gen_ai.usage.input_tokens=90", "gen_ai.provider.name=compatible",
		"invoke_agent t > execute_tool read ", "gen_ai.tool.call.id=call_read", "invoke_agent helper > chat m", "invoke_agent t > invoke_agent helper", "error.type=denied",
		"invoke_agent t > verify v", "gen_ai.conversation.id="+u.last().Run)
	if strings.Contains(got, "words") || strings.Count(got, "\n") != 11 {
		t.Errorf("the spans are:\n%s", got)
	}

	u.env = append(u.env, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	u.hrun(0, "run", "t.hcl")
	got = spans.take()
	wantText(t, got, `gen_ai.input.messages=[{"role":"user","parts":[{"type":"text","content":"Go."}]}]`, "gen_ai.tool.call.result=file words", `"content":"last words"`, "gen_ai.system_instructions=")
	u.hrun(0, "replay", "last")
	u.env = append(u.env, "OTEL_SDK_DISABLED=true")
	if u.hrun(0, "run", "t.hcl"); strings.Contains(got, key) || spans.take() != "" {
		t.Error("a key has been sent, or spans that nobody asked for")
	}

	u.env = append(u.env, "OTEL_SDK_DISABLED=false", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://"+serve(t, spans)+"/wrong")
	wantText(t, u.hrun(0, "run", "t.hcl"), "Telemetry: 11 of 11 spans did not reach the collector")
}
