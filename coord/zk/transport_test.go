package zk

import (
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func words(values ...int32) []byte { return appendInt32(nil, values...) }

// The client restores watches just after it starts to send and receive. If it is
// late, it races with its own reader over the revision, and sets live watches again.
func TestClientCannotRestoreWatches(t *testing.T) {
	socket, server := net.Pipe()
	transport := newTransport(socket, socket, nil, ticket{timeout: time.Hour}, new(atomic.Bool))
	transport.greeted, transport.onFirstReply = true, func() {}
	defer transport.Close()
	received := make(chan []byte)
	go func() {
		_, _ = server.Write(words(16, 1, 0, 42, 0))
		all, _ := io.ReadAll(server)
		received <- all
	}()

	reply := make([]byte, replyHeaderSize)
	_, err := io.ReadFull(transport, reply)
	require.NoError(t, err)
	assert.Equal(t, words(16, 1, 0, 0, 0), reply)
	assert.EqualValues(t, 42, transport.seen)

	_, err = transport.Write(words(8, 2, opSetWatches))
	require.NoError(t, err)
	require.NoError(t, transport.Close())
	assert.Empty(t, <-received)
}

func TestHeldReadsGoOutMergedAndInOrder(t *testing.T) {
	readBody := append(words(2), '/', 'a', 0)
	read := func(id int32) []byte { return slices.Concat(words(15, id, opGetData), readBody) }
	watchedRead := slices.Concat(words(15, 3, opGetData, 2), []byte{'/', 'a', 1})
	step := slices.Concat(appendStepHeader(nil, opGetData, 0), readBody)
	merged := slices.Concat(words(49, 1, opMultiRead), step, step, appendStepHeader(nil, -1, 1))

	unsupported := new(atomic.Bool)
	exchange := func(want, answer []byte) ([]byte, error) {
		socket, server := net.Pipe()
		transport := newTransport(socket, socket, nil, ticket{timeout: time.Hour}, unsupported)
		transport.greeted, transport.onFirstReply = true, func() {}
		transport.calls.Store(3)
		defer transport.Close()
		go func() {
			got := make([]byte, len(want))
			_, _ = io.ReadFull(server, got)
			assert.Equal(t, want, got)
			_, _ = server.Write(answer)
		}()
		for _, request := range [][]byte{read(1), read(2), watchedRead} {
			_, err := transport.Write(request)
			require.NoError(t, err)
		}
		transport.flush()
		replies := make([]byte, 100)
		n, err := transport.readReply(replies)
		return replies[:n], err
	}

	const throttled = -127
	replies, err := exchange(slices.Concat(merged, watchedRead), words(16, 1, 0, 0, throttled))
	require.NoError(t, err)
	assert.Equal(t, words(16, 1, 0, 0, throttled, 16, 2, 0, 0, throttled), replies)

	cutShort := slices.Concat(words(29, 1, 0, 0, 0), appendStepHeader(nil, opGetData, 0), words(1<<30))
	_, err = exchange(slices.Concat(merged, watchedRead), cutShort)
	require.ErrorIs(t, err, errNotZooKeeper)

	_, err = exchange(slices.Concat(merged, watchedRead), words(16, 1, 0, 0, codeUnimplemented))
	require.ErrorIs(t, err, errNoMultiRead)
	_, err = exchange(slices.Concat(read(1), read(2), watchedRead), words(16, 1, 0, 0, 0))
	require.NoError(t, err, "the next connection sends reads one by one")
}
