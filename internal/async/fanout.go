package async

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// width is enough to hide a round trip of a few milliseconds, and well under
// the 1,000 outstanding requests at which ZooKeeper throttles.
const width = 256

// Each calls do(0) to do(n-1) concurrently, and returns their errors by index.
//
// Each worker starts the next, which runs only once a processor is free. So calls
// that wait get many goroutines, and calls that compute get few.
func Each(n int, do func(i int) error) []error {
	errs := make([]error, n)
	var next atomic.Int64
	var workers sync.WaitGroup
	var work func(worker int)
	work = func(worker int) {
		i := int(next.Add(1)) - 1
		if worker < width && i+1 < n {
			workers.Go(func() { work(worker + 1) })
		}
		for ; i < n; i = int(next.Add(1)) - 1 {
			errs[i] = do(i)
		}
	}
	work(1)
	workers.Wait()
	return errs
}

// Batches passes items to do in concurrent all-or-nothing batches of at most
// size, and returns an error for each item. A batch that fails with an error
// which itemAtFault accepts is tried again item by item.
func Batches[T any](items []T, size int, do func([]T) error, itemAtFault func(error) bool) []error {
	batchErrs := Each((len(items)+size-1)/size, func(b int) error {
		return do(items[b*size : min((b+1)*size, len(items))])
	})
	errs := make([]error, len(items))
	var again []int
	for i := range items {
		errs[i] = batchErrs[i/size]
		wasAlone := size == 1 || (i%size == 0 && i == len(items)-1)
		if errs[i] != nil && !wasAlone && itemAtFault(errs[i]) {
			again = append(again, i)
		}
	}
	for j, err := range Each(len(again), func(j int) error { return do(items[again[j] : again[j]+1]) }) {
		errs[again[j]] = err
	}
	return errs
}

// ForEach is [Each] for a caller who wants only the first error that is not nil.
func ForEach(n int, do func(i int) error) error { return cmp.Or(Each(n, do)...) }

// All is [ForEach] for steps that differ.
func All(steps ...func() error) error {
	return ForEach(len(steps), func(i int) error { return steps[i]() })
}
