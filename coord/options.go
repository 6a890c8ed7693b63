package coord

import (
	"context"
	"log/slog"
	"time"

	"github.com/holdfast/holdfast/coord/driver"
)

const (
	defaultSessionTimeout = 10 * time.Second
	defaultConnectTimeout = 10 * time.Second
)

// Option configures a [Client]. It overrides what a URL says.
type Option func(*settings)

type settings struct {
	root           string
	sessionTimeout time.Duration
	connectTimeout time.Duration
	logger         *slog.Logger
	hooks          Hooks
	wrappers       []func(driver.Driver) driver.Driver
}

func newSettings(options []Option) settings {
	s := settings{sessionTimeout: defaultSessionTimeout, connectTimeout: defaultConnectTimeout}
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	if s.logger == nil {
		s.logger = slog.New(slog.DiscardHandler)
	}
	return s
}

// WithRoot puts all of the client's paths below root. The root is made at the
// first commit and never deleted. Stray slashes are ignored.
func WithRoot(root string) Option {
	return func(s *settings) { s.root = root }
}

// WithSessionTimeout asks the server to end a session that has been silent for
// this long. The default is 10 seconds. See [Session.Timeout] for what was granted.
func WithSessionTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.sessionTimeout = timeout }
}

// WithConnectTimeout bounds [Client.NewSession]. The default is 10 seconds.
func WithConnectTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.connectTimeout = timeout }
}

// WithLogger logs changes of session and leadership, and of connection for a
// driver that [Open] makes. By default nothing is logged.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) { s.logger = logger }
}

// WithWrapper makes the client use wrap(driver) in place of its driver, as
// package faults needs. A later wrapper goes around an earlier one.
func WithWrapper(wrap func(driver.Driver) driver.Driver) Option {
	return func(s *settings) { s.wrappers = append(s.wrappers, wrap) }
}

// WithHooks reports the client's work to hooks, for metrics and traces.
func WithHooks(hooks Hooks) Option {
	return func(s *settings) { s.hooks = hooks }
}

// Hooks are told of a client's work. Any may be nil. They are called
// concurrently, and must neither block nor call the client.
type Hooks struct {
	// Request is called as a request starts. Its kind is "connect", "get",
	// "list", "sync", "watch" or "commit", and a commit's path is that of its
	// last op. The request runs under the context returned, and passes its
	// result to done, once, however many attempts it took.
	Request func(ctx context.Context, kind, path string) (_ context.Context, done func(error))
	// Retry is called before a request is tried again.
	Retry func(ctx context.Context, kind string, cause error)
	// UnknownOutcome is called when an attempt to commit got no answer, and its
	// outcome has to be looked up.
	UnknownOutcome func(ctx context.Context, cause error)
	// SessionStarted is called for each new session.
	SessionStarted func(id string)
	// SessionEnded is called once for each session. It expired unless it was
	// ended by Close.
	SessionEnded func(id string, expired bool)
}

func (h *Hooks) request(ctx context.Context, kind, path string) (context.Context, func(error)) {
	if h.Request == nil {
		return ctx, func(error) {}
	}
	return h.Request(ctx, kind, path)
}

func (h *Hooks) retry(ctx context.Context, kind string, cause error) {
	if h.Retry != nil {
		h.Retry(ctx, kind, cause)
	}
}
