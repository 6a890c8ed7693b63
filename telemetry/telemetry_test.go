package telemetry_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/telemetry"
)

func TestRequestsRetriesUnknownOutcomesAndExpiries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		reader, spans := sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
		instrumented, err := telemetry.Instrument(telemetry.Config{
			MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
			TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
		})
		require.NoError(t, err)
		injector := faults.New()
		client, err := coord.NewClient(memfake.New(), instrumented, coord.WithWrapper(injector.Wrap))
		require.NoError(t, err)
		defer client.Close()
		s, err := client.NewSession(ctx)
		require.NoError(t, err)
		_, err = client.NewSession(ctx)
		require.NoError(t, err)

		injector.FailBefore(faults.When{Ops: faults.Commit, Times: 1})
		_, err = s.Commit(ctx, coord.Create("/a", []byte("private")))
		require.NoError(t, err)
		_, err = s.Get(ctx, "/absent")
		require.ErrorIs(t, err, coord.ErrNotFound)
		require.NoError(t, injector.Expire(s.ID()))
		synctest.Wait()
		require.ErrorIs(t, s.Sync(ctx), coord.ErrSessionEnded)

		var collected metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(ctx, &collected))
		assert.Equal(t, map[string]int64{
			"holdfast.coord.request.duration{holdfast.request=connect}":                       2,
			"holdfast.coord.request.duration{holdfast.request=commit}":                        1,
			"holdfast.coord.request.duration{error.type=not_found,holdfast.request=get}":      1,
			"holdfast.coord.request.duration{error.type=session_ended,holdfast.request=sync}": 1,
			"holdfast.coord.retries{holdfast.request=commit}":                                 1,
			"holdfast.coord.unknown_outcomes{}":                                               1,
			"holdfast.coord.sessions{}":                                                       1,
			"holdfast.coord.session.expiries{}":                                               1,
		}, counts(collected))

		ended := spans.Ended()
		require.Len(t, ended, 5)
		commit, get, sync := ended[2], ended[3], ended[4]
		assert.Equal(t, "coord commit", commit.Name())
		assert.ElementsMatch(t, []attribute.KeyValue{
			attribute.String("holdfast.path", "/a"), attribute.String("holdfast.request", "commit"),
		}, commit.Attributes())
		require.Len(t, commit.Events(), 2)
		assert.Equal(t, "unknown outcome", commit.Events()[0].Name)
		assert.Equal(t, "retry", commit.Events()[1].Name)
		assert.Equal(t, codes.Unset, get.Status().Code)
		assert.Equal(t, codes.Error, sync.Status().Code)
	})
}

// counts gives each counter's value, and how many samples each histogram has.
func counts(collected metricdata.ResourceMetrics) map[string]int64 {
	counts := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		series := func(attributes attribute.Set) string {
			return fmt.Sprintf("%s{%s}", m.Name, attributes.Encoded(attribute.DefaultEncoder()))
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				counts[series(point.Attributes)] = point.Value
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				counts[series(point.Attributes)] = int64(point.Count)
			}
		}
	}
	return counts
}
