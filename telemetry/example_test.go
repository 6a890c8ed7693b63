package telemetry_test

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/holdfast/holdfast/coord"
	_ "github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/telemetry"
)

func Example() {
	ctx := context.Background()
	spans := tracetest.NewSpanRecorder()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	instrumented, err := telemetry.Instrument(telemetry.Config{TracerProvider: tracers})
	if err != nil {
		panic(err)
	}
	client, err := coord.Open(ctx, "mem:///myapp", instrumented)
	if err != nil {
		panic(err)
	}
	defer client.Close()

	session, _ := client.NewSession(ctx)
	_, _ = session.Commit(ctx, coord.Create("/a", nil))
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output:
	// coord connect
	// coord commit
}
