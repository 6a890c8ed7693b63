package conformance

import (
	"slices"

	"github.com/holdfast/holdfast/handlestore"
)

// The limits go to a case's processes in turn, and lie among the sizes that the properties
// store. So an entry moves into its handle and out again, by its value's size and by its writer.
var (
	holderInlineBytes  = []int{handlestore.MaxInlineBytes, 1, 30}
	clusterInlineBytes = []int{4, 3}
)

// sometimesInline gives inline values to the cases of p whose seed is even. A quick run
// has one case of a scenario, whose seed is 1.
func (p property) sometimesInline() property {
	return p.withRun(func(w *world, run func(*world)) {
		w.inline = w.outcome.seed%2 == 0
		run(w)
	})
}

// alsoInline is sometimesInline for a short scenario. Unless this is a quick run on a
// server, each case runs both ways.
func (p property) alsoInline() property {
	return p.withRun(func(w *world, run func(*world)) {
		if w.sized(2, 1) == 2 {
			w.subcase("the other kind of value", func(other *world) {
				other.inline = !w.inline
				run(other)
			})
		}
		run(w)
	}).sometimesInline()
}

func (p property) withRun(around func(w *world, run func(*world))) property {
	draw := p.draw
	p.draw = func(seed uint64) trial {
		t := draw(seed)
		return trial{length: t.length, run: func(w *world, keep []int) {
			around(w, func(w *world) { t.run(w, keep) })
		}}
	}
	return p
}

// inlineBytes returns the process's own among limits, or 0 in a case without inline values.
func (p *process) inlineBytes(limits []int) int {
	w := p.world
	if !w.inline {
		return 0
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return limits[slices.Index(w.processes, p)%len(limits)]
}
