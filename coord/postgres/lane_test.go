package postgres

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBatchesShrinkAfterFailuresAndGrowBack(t *testing.T) {
	l := lane[int]{limit: 16}
	for range 100 {
		l.waiting = append(l.waiting, &waiter[int]{weight: 1})
	}
	var sizes []int
	for _, err := range []error{io.EOF, io.EOF, io.EOF, nil, nil, nil, nil, nil} {
		l.adapt(err)
		sizes = append(sizes, len(l.take()))
	}
	assert.Equal(t, []int{4, 1, 1, 2, 4, 8, 16, 16}, sizes)
}
