package embedded

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

func (s *Server) etcdLogger() *zap.Logger {
	return zap.New(slogCore{s.logger}, zap.WithFatalHook(freezer{s}), zap.WithPanicHook(freezer{s}))
}

// slogCore passes etcd's log to a slog.Logger at debug level, since etcd reports
// warnings and errors at every ordinary start.
type slogCore struct{ logger *slog.Logger }

// Enabled leaves out etcd's own debug level, which records every request.
func (c slogCore) Enabled(level zapcore.Level) bool {
	return level > zapcore.DebugLevel && c.logger.Enabled(context.Background(), slog.LevelDebug)
}

func (c slogCore) With(fields []zapcore.Field) zapcore.Core {
	return slogCore{slog.New(c.logger.Handler().WithAttrs(attributes(fields)))}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	c.logger.LogAttrs(context.Background(), slog.LevelDebug, "etcd: "+entry.Message, attributes(fields)...)
	return nil
}

func (slogCore) Sync() error { return nil }

func attributes(fields []zapcore.Field) []slog.Attr {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(encoder)
	}
	var attrs []slog.Attr
	for _, key := range slices.Sorted(maps.Keys(encoder.Fields)) {
		attrs = append(attrs, slog.Any(key, encoder.Fields[key]))
	}
	return attrs
}
