package ha

import (
	"slices"
	"sync"
)

// index is a leader's knowledge of its job's checkpoints. Nobody else can change
// them, so one listing serves for the whole term.
type index struct {
	mu       sync.Mutex
	ids      []uint64 // ascending
	corrupt  map[uint64]bool
	readers  map[uint64]int
	trimming map[uint64]chan struct{} // closed when the trim that has the id ends
}

func newIndex() *index {
	return &index{corrupt: map[uint64]bool{}, readers: map[uint64]int{}, trimming: map[uint64]chan struct{}{}}
}

// newest is 0 if there is no checkpoint.
func (x *index) newest() uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.last()
}

func (x *index) count() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.ids)
}

func (x *index) last() uint64 {
	if len(x.ids) == 0 {
		return 0
	}
	return x.ids[len(x.ids)-1]
}

// add takes ids in any order.
func (x *index) add(ids ...uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.ids = append(x.ids, ids...)
	slices.Sort(x.ids)
	x.ids = slices.Compact(x.ids)
}

// remove takes ids in ascending order.
func (x *index) remove(ids ...uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.ids = slices.DeleteFunc(x.ids, func(id uint64) bool {
		_, found := slices.BinarySearch(ids, id)
		return found
	})
	for _, id := range ids {
		delete(x.corrupt, id)
	}
}

func (x *index) markCorrupt(id uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.corrupt[id] = true
}

// pin spares a checkpoint from trimming until unpin. An id of 0 means the newest.
func (x *index) pin(id uint64) (pinned uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if id == 0 {
		id = x.last()
	}
	x.readers[id]++
	return id
}

// pinUpTo spares the checkpoints up to newest for the rest of the term.
func (x *index) pinUpTo(newest uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, id := range x.ids {
		if id <= newest {
			x.readers[id]++
		}
	}
}

func (x *index) unpin(id uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.readers[id]--; x.readers[id] == 0 {
		delete(x.readers, id)
	}
}

// surplus returns the checkpoints that nobody is reading and that have keep newer
// ones, not counting those known to be corrupt.
func (x *index) surplus(keep int) []uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(x.outdated(keep)), func(id uint64) bool { return x.readers[id] > 0 })
}

// beginTrim returns those of ids that no other trim has, which are the caller's until
// end, and a channel for each of the rest that is closed when its trim ends.
func (x *index) beginTrim(ids []uint64) (own []uint64, others []chan struct{}, end func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	ended := make(chan struct{})
	for _, id := range ids {
		if other := x.trimming[id]; other != nil {
			others = append(others, other)
		} else {
			own, x.trimming[id] = append(own, id), ended
		}
	}
	return own, others, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		for _, id := range own {
			delete(x.trimming, id)
		}
		close(ended)
	}
}

func (x *index) isSurplus(id uint64, keep int) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	_, found := slices.BinarySearch(x.outdated(keep), id)
	return found && x.readers[id] == 0
}

func (x *index) outdated(keep int) []uint64 {
	end := len(x.ids)
	for ; end > 0 && keep > 0; end-- {
		if !x.corrupt[x.ids[end-1]] {
			keep--
		}
	}
	return x.ids[:end]
}
