// Package blobtest checks that an implementation of [blob.Bucket] keeps the
// interface's promises.
package blobtest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/blob"
)

// Run checks each promise in a subtest of t. It calls open once for each, and
// closes what it gets. That bucket must be empty and share no key with another.
// Run writes about 1,200 small values and two of 11 MiB.
func Run(t *testing.T, open func(t *testing.T) blob.Bucket) {
	t.Helper()
	for _, check := range []struct {
		name string
		run  func(*testing.T, blob.Bucket)
	}{
		{"ValuesComeBack", valuesComeBack},
		{"LargeValueStreams", largeValueStreams},
		{"MissingKeys", missingKeys},
		{"FailedPutKeepsOldValue", failedPutKeepsOldValue},
		{"UnfinishedPutIsInvisible", unfinishedPutIsInvisible},
		{"KeysStayAsWritten", keysStayAsWritten},
		{"BadKeysAreRefused", badKeysAreRefused},
		{"ListingsMatchWholeSegments", listingsMatchWholeSegments},
		{"LongListingIsComplete", longListingIsComplete},
		{"DeleteTakesOnlyItsKeys", deleteTakesOnlyItsKeys},
		{"ReadersSeeWholeValues", readersSeeWholeValues},
		{"NeighboursDoNotInterfere", neighboursDoNotInterfere},
		{"EndedContextStopsEveryCall", endedContextStopsEveryCall},
		{"CloseStopsEveryCall", closeStopsEveryCall},
	} {
		t.Run(check.name, func(t *testing.T) {
			bucket := open(t)
			defer func() { assert.NoError(t, bucket.Close()) }()
			check.run(t, bucket)
		})
	}
}
