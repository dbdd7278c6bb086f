// Package telemetry turns a run's events into OpenTelemetry spans, by the conventions for generative AI.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	otel "go.opentelemetry.io/otel/trace"
)

// lastWait is how long a command that is done waits for its spans to be taken.
const lastWait = 5 * time.Second

// Exporter sends the spans of many runs. It never holds one up.
type Exporter struct {
	provider *sdk.TracerProvider
	tracer   otel.Tracer
	// parent is the span that TRACEPARENT names, if any.
	parent context.Context
	// content is set if messages, arguments and results are to be sent.
	content bool
	sender  *sender
	// made counts the spans that have ended.
	made atomic.Int64
}

// sender counts the spans that have arrived, and keeps the first failure, which the SDK would log in the midst of a run's progress.
type sender struct {
	sdk.SpanExporter
	sent    atomic.Int64
	failure atomic.Pointer[error]
}

func (s *sender) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := s.SpanExporter.ExportSpans(ctx, spans); err != nil {
		s.failure.CompareAndSwap(nil, &err)
	} else {
		s.sent.Add(int64(len(spans)))
	}
	return nil
}

func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func isOn(name string) bool { return strings.EqualFold(os.Getenv(name), "true") }

// Open returns nil unless the standard variables ask for traces.
func Open() (*Exporter, error) {
	kind := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	if isOn("OTEL_SDK_DISABLED") || !strings.Contains(kind, "otlp") && (kind != "" || setting("ENDPOINT") == "") {
		return nil, nil
	}
	ctx, to := context.Background(), new(sender)
	var err error
	switch protocol := cmp.Or(setting("PROTOCOL"), "http/protobuf"); protocol {
	case "grpc":
		to.SpanExporter, err = otlptracegrpc.New(ctx)
	case "http/protobuf", "http/json":
		to.SpanExporter, err = otlptracehttp.New(ctx)
	default:
		err = fmt.Errorf("the protocol %q is none of grpc, http/protobuf and http/json", protocol)
	}
	if err != nil {
		return nil, err
	}
	about, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "hrun")), resource.WithFromEnv(), resource.WithTelemetrySDK())
	if err != nil {
		return nil, err
	}
	// A batch of quick runs makes spans faster than the usual queue is emptied.
	var batching []sdk.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		batching = append(batching, sdk.WithMaxQueueSize(1<<15))
	}
	content := strings.ToLower(os.Getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	e := &Exporter{
		provider: sdk.NewTracerProvider(sdk.WithResource(about), sdk.WithBatcher(to, batching...)), sender: to,
		parent:  propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE")}),
		content: content == "true" || strings.HasPrefix(content, "span_"),
	}
	e.tracer = e.provider.Tracer("hrun")
	return e, nil
}

// Close sends what is left, and tells of any span that did not arrive.
func (e *Exporter) Close() error {
	ctx, stop := context.WithTimeout(context.Background(), lastWait)
	defer stop()
	why := e.provider.Shutdown(ctx)
	if failure := e.sender.failure.Load(); failure != nil {
		why = *failure
	}
	if lost := e.made.Load() - e.sender.sent.Load(); lost > 0 {
		return fmt.Errorf("%d of %d spans did not reach the collector: %w", lost, e.made.Load(), cmp.Or(why, errors.New("it took them too slowly")))
	}
	return nil
}
