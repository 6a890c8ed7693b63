package record

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlestore"
)

func checkFormat1[R anyRecord](t *testing.T, want R, decode func([]byte) (R, error), stored string) {
	t.Helper()
	got, err := decode([]byte(stored))
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.Equal(t, stored, string(Encode(want)))

	got, err = decode([]byte(`{"later":[1],` + stored[1:]))
	require.NoError(t, err)
	assert.Equal(t, want, got, "an unknown field should be ignored")

	_, err = decode([]byte(`{"v":2` + stored[len(`{"v":1`):]))
	require.ErrorIs(t, err, handlestore.ErrCorrupt)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "upgrade Holdfast")
	for cut := range len(stored) {
		_, err := decode([]byte(stored[:cut]))
		assert.Error(t, err, stored[:cut])
	}
}

// These are the formats as released. Never change them.
func TestFormat1(t *testing.T) {
	checkFormat1(t, NewCluster(), DecodeCluster, `{"v":1,"layout":"holdfast"}`)
	checkFormat1(t, Cluster{Layout: "holdfast", Removal: "abcdefghijklm"}, DecodeCluster, `{"v":1,"layout":"holdfast","removal":"abcdefghijklm"}`)
	checkFormat1(t, Candidate{Address: "host:1"}, DecodeCandidate, `{"v":1,"address":"host:1"}`)
	checkFormat1(t, Leader{Address: "host:1", Token: 1<<63 - 1}, DecodeLeader, `{"v":1,"address":"host:1","token":9223372036854775807}`)
	checkFormat1(t, Counter{Last: 1<<64 - 1}, DecodeCounter, `{"v":1,"last":18446744073709551615}`)
	checkFormat1(t, Result{Finished: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Data: []byte("ok"), Keep: true, Cleanup: "abcdefghijklm"},
		DecodeResult, `{"v":1,"finished":"2026-01-02T03:04:05Z","data":"b2s=","keep":true,"cleanup":"abcdefghijklm"}`)
}

func errorOf[T any](_ T, err error) error { return err }

func TestRefusesImpossibleRecords(t *testing.T) {
	for i, err := range []error{
		errorOf(DecodeCandidate([]byte(`null`))),
		errorOf(DecodeLeader([]byte(`{"v":1,"address":"a"}`))),
		errorOf(DecodeCounter([]byte(`{"v":1}`))),
		errorOf(DecodeCounter([]byte(`{"v":1,"last":-1}`))),
		errorOf(DecodeCounter([]byte("\x00\x00\x00\x07"))),
		errorOf(DecodeResult([]byte(`{"v":1}`))),
		errorOf(DecodeResult([]byte(`{"v":1,"finished":"2026-01-02T03:04:05Z","cleanup":"a/b"}`))),
		errorOf(DecodeCluster([]byte(`{"v":1,"layout":"holdfast","removal":".."}`))),
	} {
		assert.ErrorIs(t, err, handlestore.ErrCorrupt, i)
	}
	for _, foreign := range []string{"", "127.0.0.1", `{"v":1}`, `{"layout":"other"}`} {
		assert.ErrorIs(t, errorOf(DecodeCluster([]byte(foreign))), ErrNotHoldfast, foreign)
	}
}
