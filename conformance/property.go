package conformance

import (
	"pgregory.net/rapid"
)

// property is one named check. Each of its cases gets a new world.
type property struct {
	name string
	// steps is how many a quick run takes under synctest; a real server gets a
	// share of that. It is 0 for a scenario, which has one case.
	steps int
	waits bool
	draw  func(seed uint64) trial
}

// trial is one case. If it follows a script, run takes the indexes of the
// script's steps to keep.
type trial struct {
	length int
	run    func(w *world, keep []int)
}

// scenario is a property with one fixed case.
func scenario(name string, run func(*world)) property { return randomized(name, 0, run) }

// randomized is a property that draws from [world.random]. It is run with new
// seeds until it has called [world.step] often enough.
func randomized(name string, steps int, run func(*world)) property {
	return property{name: name, steps: steps, draw: func(uint64) trial {
		return trial{run: func(w *world, _ []int) { run(w) }}
	}}
}

// machine is a randomized property that follows a script of length steps. A
// failing script is shrunk by dropping steps, so any step must be able to follow
// any other.
func machine[S any](name string, steps, length int, step *rapid.Generator[S], run func(*world, []S)) property {
	scripts := rapid.SliceOfN(step, length, length)
	return property{name: name, steps: steps, draw: func(seed uint64) trial {
		script := scripts.Example(int(seed))
		return trial{length: length, run: func(w *world, keep []int) {
			kept := make([]S, len(keep))
			for i, index := range keep {
				kept[i] = script[index]
			}
			run(w, kept)
		}}
	}}
}

// waiting marks a property that mostly waits for timeouts, to run beside the rest.
func (p property) waiting() property {
	p.waits = true
	return p
}
