package async

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEachVisitsEveryIndexOnce(t *testing.T) {
	for _, n := range []int{0, 1, 3 * width} {
		visits := make([]int, n)
		Each(n, func(i int) error { visits[i]++; return nil })
		assert.Equal(t, slices.Repeat([]int{1}, n), visits)
	}
}

func TestEachGivesCallsThatWaitItsFullWidth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		Each(2*width+1, func(int) error { return Sleep(t.Context(), time.Second) })
		assert.Equal(t, 3*time.Second, time.Since(began))
	})
}

func TestBatchesSplitsOnlyWhenAnItemIsAtFault(t *testing.T) {
	errItem, errAll := errors.New("one item"), errors.New("the whole batch")
	var calls atomic.Int64
	errs := Batches([]string{"ok", "ok", "ok", "bad", "ok", "down", "bad"}, 2, func(batch []string) error {
		calls.Add(1)
		switch {
		case slices.Contains(batch, "bad"):
			return errItem
		case slices.Contains(batch, "down"):
			return errAll
		}
		return nil
	}, func(err error) bool { return errors.Is(err, errItem) })
	assert.Equal(t, []error{nil, nil, nil, errItem, errAll, errAll, errItem}, errs)
	assert.Equal(t, int64(4+2), calls.Load())
}
