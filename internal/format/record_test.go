package format

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func checkFormat1[R any, P record[R]](t *testing.T, want R, decode func([]byte) (R, error), stored string) {
	t.Helper()
	assert.Equal(t, stored, string(Encode[R, P](want)))
	*P(&want).version() = 1
	got, err := decode([]byte(stored))
	require.NoError(t, err)
	assert.Equal(t, want, got)

	got, err = decode([]byte(`{"later":[1],` + stored[1:]))
	require.NoError(t, err)
	assert.Equal(t, want, got, "an unknown field should be ignored")

	_, err = decode([]byte(`{"v":3` + stored[len(`{"v":1`):]))
	require.ErrorIs(t, err, ErrCorrupt)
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
	checkFormat1(t, Candidate{Address: "host:1"}, Decode[Candidate], `{"v":1,"address":"host:1"}`)
	checkFormat1(t, Leader{Address: "host:1", Token: 1<<63 - 1}, Decode[Leader], `{"v":1,"address":"host:1","token":9223372036854775807}`)
	checkFormat1(t, Counter{Last: 1<<64 - 1}, Decode[Counter], `{"v":1,"last":18446744073709551615}`)
	checkFormat1(t, Result{Finished: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Data: []byte("ok"), Keep: true, Cleanup: "abcdefghijklm"},
		Decode[Result], `{"v":1,"finished":"2026-01-02T03:04:05Z","data":"b2s=","keep":true,"cleanup":"abcdefghijklm"}`)
	checkFormat1(t, Identity{ID: "abcdefghijklm"}, Decode[Identity], `{"v":1,"id":"abcdefghijklm"}`)
	checkFormat1(t, Handle{Key: "abcdefghijklm-nopqrstuvwxyz-1", Size: 3, CRC32C: 7, Tag: "0123456789abc"},
		Decode[Handle], `{"v":1,"key":"abcdefghijklm-nopqrstuvwxyz-1","size":3,"crc32c":7,"tag":"0123456789abc"}`)
}

// evolved is a record of which a second version can be read, and written on request.
type evolved struct {
	header
	When time.Time `json:"when,omitzero"`
}

func (*evolved) versions() Versions { return Versions{Name: "it", Oldest: 1, Newest: 2, Written: 1} }
func (*evolved) problem() string    { return "" }

func TestARecordIsReadAcrossItsOwnRangeOfVersions(t *testing.T) {
	assert.JSONEq(t, `{"v":1}`, string(Encode(evolved{})))
	second, err := Decode[evolved]([]byte(`{"v":2}`))
	require.NoError(t, err)
	assert.JSONEq(t, `{"v":2}`, string(Encode(second)), "writing it back keeps its version")
	assert.NoError(t, errorOf(Decode[evolved]([]byte(`{"v":1}`))))
	assert.ErrorIs(t, errorOf(Decode[evolved]([]byte(`{"when":"changed","v":3}`))), errors.ErrUnsupported)
	assert.NotErrorIs(t, errorOf(Decode[evolved]([]byte(`{"when":"damaged","v":2}`))), errors.ErrUnsupported)
}

func errorOf[T any](_ T, err error) error { return err }

func TestRefusesImpossibleRecords(t *testing.T) {
	for i, err := range []error{
		errorOf(Decode[Candidate]([]byte(`null`))),
		errorOf(Decode[Leader]([]byte(`{"v":1,"address":"a"}`))),
		errorOf(Decode[Counter]([]byte(`{"v":1}`))),
		errorOf(Decode[Counter]([]byte(`{"v":1,"last":-1}`))),
		errorOf(Decode[Counter]([]byte("\x00\x00\x00\x07"))),
		errorOf(Decode[Result]([]byte(`{"v":1}`))),
		errorOf(Decode[Result]([]byte(`{"v":1,"finished":"2026-01-02T03:04:05Z","cleanup":"a/b"}`))),
		errorOf(DecodeCluster([]byte(`{"v":1,"layout":"holdfast","removal":".."}`))),
	} {
		assert.ErrorIs(t, err, ErrCorrupt, i)
	}
	for _, foreign := range []string{"", "127.0.0.1", `{"v":1}`, `{"layout":"other"}`} {
		assert.ErrorIs(t, errorOf(DecodeCluster([]byte(foreign))), ErrNotHoldfast, foreign)
	}
}
