// Package telemetry reports a coord client's work to OpenTelemetry. It is a
// package of its own so that other programs do not link OpenTelemetry.
//
// Each request is a client span named "coord KIND", where the kind is connect,
// get, list, sync, watch or commit. Retries and unknown outcomes are events on
// it. The metrics are:
//
//	holdfast.coord.request.duration   seconds, by holdfast.request and error.type
//	holdfast.coord.retries            by holdfast.request
//	holdfast.coord.unknown_outcomes   attempts to commit that got no answer
//	holdfast.coord.sessions           sessions that are open
//	holdfast.coord.session.expiries   sessions that ended without being closed
//
// Spans carry paths, and never data. Metrics carry neither.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast/holdfast/coord"
)

const (
	scope = "github.com/holdfast/holdfast/telemetry"

	requestKey = attribute.Key("holdfast.request")
	pathKey    = attribute.Key("holdfast.path")
	errorKey   = attribute.Key("error.type")
)

// Config says where telemetry goes. A nil provider means the global one.
type Config struct {
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
}

// Instrument returns the option that turns telemetry on for a client. One option
// can serve many clients.
func Instrument(config Config) (coord.Option, error) {
	if config.MeterProvider == nil {
		config.MeterProvider = otel.GetMeterProvider()
	}
	if config.TracerProvider == nil {
		config.TracerProvider = otel.GetTracerProvider()
	}
	r, err := newRecorder(config.MeterProvider.Meter(scope), config.TracerProvider.Tracer(scope))
	if err != nil {
		return nil, fmt.Errorf("make the instruments: %w", err)
	}
	return coord.WithHooks(coord.Hooks{
		Request:        r.request,
		Retry:          r.retry,
		UnknownOutcome: r.unknownOutcome,
		SessionStarted: r.sessionStarted,
		SessionEnded:   r.sessionEnded,
	}), nil
}

type recorder struct {
	tracer                     trace.Tracer
	duration                   metric.Float64Histogram
	retries, unknown, expiries metric.Int64Counter
	sessions                   metric.Int64UpDownCounter
}

func newRecorder(meter metric.Meter, tracer trace.Tracer) (*recorder, error) {
	r := &recorder{tracer: tracer}
	var errs [5]error
	r.duration, errs[0] = meter.Float64Histogram("holdfast.coord.request.duration",
		metric.WithUnit("s"), metric.WithDescription("Time of a request, over all of its attempts."),
		metric.WithExplicitBucketBoundaries(.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10))
	r.retries, errs[1] = meter.Int64Counter("holdfast.coord.retries",
		metric.WithUnit("{attempt}"), metric.WithDescription("Attempts after a request's first."))
	r.unknown, errs[2] = meter.Int64Counter("holdfast.coord.unknown_outcomes",
		metric.WithUnit("{attempt}"), metric.WithDescription("Attempts to commit that got no answer."))
	r.expiries, errs[3] = meter.Int64Counter("holdfast.coord.session.expiries",
		metric.WithUnit("{session}"), metric.WithDescription("Sessions that ended without being closed."))
	r.sessions, errs[4] = meter.Int64UpDownCounter("holdfast.coord.sessions",
		metric.WithUnit("{session}"), metric.WithDescription("Sessions that are open."))
	return r, errors.Join(errs[:]...)
}

func (r *recorder) request(ctx context.Context, kind, path string) (context.Context, func(error)) {
	start := time.Now()
	ctx, span := r.tracer.Start(ctx, "coord "+kind, trace.WithSpanKind(trace.SpanKindClient))
	if path != "" {
		span.SetAttributes(pathKey.String(path))
	}
	return ctx, func(err error) {
		attributes := []attribute.KeyValue{requestKey.String(kind)}
		if err != nil {
			class := classify(err)
			attributes = append(attributes, errorKey.String(class.name))
			if !class.ordinary {
				span.SetStatus(codes.Error, err.Error())
			}
		}
		span.SetAttributes(attributes...)
		span.End()
		r.duration.Record(ctx, time.Since(start).Seconds(), metric.WithAttributes(attributes...))
	}
}

func (r *recorder) retry(ctx context.Context, kind string, cause error) {
	r.retries.Add(ctx, 1, metric.WithAttributes(requestKey.String(kind)))
	addEvent(ctx, "retry", cause)
}

func (r *recorder) unknownOutcome(ctx context.Context, cause error) {
	r.unknown.Add(ctx, 1)
	addEvent(ctx, "unknown outcome", cause)
}

func addEvent(ctx context.Context, name string, cause error) {
	trace.SpanFromContext(ctx).AddEvent(name, trace.WithAttributes(attribute.String("cause", cause.Error())))
}

func (r *recorder) sessionStarted(string) { r.sessions.Add(context.Background(), 1) }

func (r *recorder) sessionEnded(_ string, expired bool) {
	r.sessions.Add(context.Background(), -1)
	if expired {
		r.expiries.Add(context.Background(), 1)
	}
}
