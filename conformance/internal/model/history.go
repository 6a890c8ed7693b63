package model

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/anishathalye/porcupine"
)

// The verdicts of [History.Check].
var (
	ErrNotLinearizable = errors.New("no order of the calls explains their results")
	ErrGaveUp          = errors.New("the search for an order of the calls took too long")
)

// maxSearch bounds a check by work, since under synctest no timeout would come.
const maxSearch = 5_000_000

// Effect is a finished call as the model sees it: whether its result is possible
// in a state, and the state that it leaves.
type Effect[S any] func(S) (_ S, possible bool)

// History is the calls that concurrent clients made on something with states S.
// It is safe for concurrent use.
type History[S any] struct {
	mu    sync.Mutex
	calls []porcupine.Operation
}

// Moment is a point in the order of events.
type Moment int64

var clock atomic.Int64

// Now returns a moment later than all before it, even when time stands still.
func Now() Moment { return Moment(clock.Add(1)) }

// Add records a call that began at start and has just returned.
func (h *History[S]) Add(start Moment, effect Effect[S]) { h.add(start, Now(), call[S]{effect, false}) }

// AddPartial records a call that has just failed part-way: it has taken effect
// by now, or never will.
func (h *History[S]) AddPartial(start Moment, effect Effect[S]) {
	h.add(start, Now(), call[S]{effect, true})
}

// AddUnknown records a call that may take effect at any time after start, or
// never. Its effect must be possible in every state.
func (h *History[S]) AddUnknown(start Moment, effect Effect[S]) {
	h.add(start, math.MaxInt64, call[S]{effect, false})
}

type call[S any] struct {
	effect   Effect[S]
	optional bool
}

func (h *History[S]) add(start, end Moment, c call[S]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{Input: c, Call: int64(start), Return: int64(end)})
}

// Check looks for an order of the calls, each between its start and its return,
// in which every effect is possible.
func (h *History[S]) Check(initial S, equal func(a, b S) bool) error {
	return h.check(initial, equal, maxSearch)
}

func (h *History[S]) check(initial S, equal func(a, b S) bool, limit int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var tried atomic.Int64
	model := porcupine.NondeterministicModel{
		Init:  func() []any { return []any{initial} },
		Equal: func(a, b any) bool { return equal(a.(S), b.(S)) },
		Step: func(state, input, _ any) (states []any) {
			if tried.Add(1) > limit {
				return nil
			}
			c := input.(call[S])
			if next, possible := c.effect(state.(S)); possible {
				states = append(states, next)
			}
			if c.optional {
				states = append(states, state)
			}
			return states
		},
	}
	switch {
	case porcupine.CheckOperations(model.ToModel(), h.calls):
		return nil
	case tried.Load() > limit:
		return fmt.Errorf("%w (%d calls)", ErrGaveUp, len(h.calls))
	}
	return ErrNotLinearizable
}
