package wire_test

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord/memfake/internal/rawclient"
	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
	"github.com/holdfast/holdfast/coord/memfake/internal/wire"
)

var samples = []wire.Request{
	{Xid: 1, Op: wire.OpCreate, Path: "/a", Data: []byte{}, ACL: tree.OpenACL(), Mode: 3},
	{Op: wire.OpCreateTTL, Path: "/a", ACL: tree.OpenACL(), Mode: 5, TTLMillis: 1 << 33},
	{Op: wire.OpSetACL, Path: "/a", ACL: tree.OpenACL(), Version: -1},
	{Op: wire.OpGetData, Path: "/é", Watch: true},
	{Op: wire.OpSync, Path: "/a"},
	{Op: wire.OpAddWatch, Path: "/a", Mode: 1},
	{Xid: -4, Op: wire.OpAuth, Scheme: "digest", Data: []byte("ann:secret")},
	{Op: wire.OpSetWatches2, Watches: &tree.Watches{Since: 7, Data: []string{"/a", "/b"}, Recursive: []string{"/"}}},
	{Op: wire.OpMulti, Steps: []wire.Request{{Op: wire.OpCheck, Path: "/a"}, {Op: wire.OpSetData, Path: "/a", Data: []byte("x")}}},
	{Op: wire.OpMultiRead, Steps: []wire.Request{{Op: wire.OpGetChildren, Path: "/a"}}},
	{Xid: -2, Op: wire.OpPing},
}

func decode(stream []byte) (wire.Request, error) {
	frame, err := wire.ReadFrame(bytes.NewReader(stream), nil)
	if err != nil {
		return wire.Request{}, err
	}
	return wire.DecodeRequest(frame)
}

func TestRequestsDecodeWholeOrNotAtAll(t *testing.T) {
	for _, want := range samples {
		frame := rawclient.Encode(want)[wire.LengthBytes:]
		for cut := range frame {
			_, err := wire.DecodeRequest(frame[:cut])
			assert.ErrorIs(t, err, wire.ErrMalformed, "opcode %d cut at %d", want.Op, cut)
		}
		got, err := wire.DecodeRequest(frame)
		require.NoError(t, err)
		clear(frame) // the server reuses it
		assert.Equal(t, want, got)
	}
}

func TestBadFramesAllocateNoMoreThanTheLimit(t *testing.T) {
	request := func(op wire.Opcode) *wire.Encoder { return wire.NewEncoder().Int32(1).Int32(int32(op)) }
	const huge = 1<<31 - 1
	manyTexts := request(wire.OpSetWatches).Int64(0).Int32(huge)
	manySteps := request(wire.OpMulti)
	for range 60_000 {
		manyTexts.Text("/a").Text("/b")
		manySteps.Step(wire.OpCheck, -1).Text("").Int32(0)
	}
	const errorBytes = 16 << 10
	for name, stream := range map[string][]byte{
		"oversized":       {0x00, 0x10, 0x00, 0x00},
		"negative length": {0xff, 0xff, 0xff, 0xff},
		"cut short":       {0x00, 0x0f, 0xff, 0xff, 1, 2, 3},
		"huge path":       request(wire.OpSync).Int32(huge).Frame(),
		"negative path":   request(wire.OpSync).Int32(-2).Frame(),
		"huge ACL":        request(wire.OpSetACL).Text("/a").Int32(huge).Frame(),
		"nested multi":    request(wire.OpMulti).Step(wire.OpMulti, -1).EndSteps().EndSteps().Frame(),
		"endless list":    manyTexts.Frame(),
		"endless multi":   manySteps.Frame(),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decode(stream)
		runtime.ReadMemStats(&after)
		assert.ErrorIs(t, err, wire.ErrMalformed, name)
		assert.LessOrEqual(t, after.TotalAlloc-before.TotalAlloc, uint64(tree.MaxRequestBytes+errorBytes), name)
	}
}

// FuzzDecodeRequest checks that whatever is accepted means the same when sent again.
func FuzzDecodeRequest(f *testing.F) {
	for _, sample := range samples {
		f.Add(rawclient.Encode(sample)[wire.LengthBytes:])
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		request, err := wire.DecodeRequest(frame)
		if err != nil {
			require.ErrorIs(t, err, wire.ErrMalformed)
			return
		}
		again, err := decode(rawclient.Encode(request))
		require.NoError(t, err)
		require.Equal(t, request, again)
	})
}

func FuzzDecodeHandshake(f *testing.F) {
	f.Add(rawclient.EncodeHandshake(wire.Handshake{TimeoutMillis: 4000, Password: make([]byte, wire.PasswordBytes)}))
	f.Add(rawclient.EncodeHandshake(wire.Handshake{Session: 7, KnowsReadOnly: true}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		frame, err := wire.ReadFrame(bytes.NewReader(stream), nil)
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(frame), tree.MaxRequestBytes)
		handshake, err := wire.DecodeHandshake(frame)
		if err != nil {
			require.ErrorIs(t, err, wire.ErrMalformed)
			return
		}
		again, err := wire.DecodeHandshake(rawclient.EncodeHandshake(handshake)[wire.LengthBytes:])
		require.NoError(t, err)
		require.Equal(t, handshake, again)
	})
}
