package zk

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The client restores watches just after it starts to send and receive. If it is
// late, it races with its own reader over the revision, and sets live watches again.
func TestClientCannotRestoreWatches(t *testing.T) {
	words := func(values ...int32) []byte {
		encoded, _ := binary.Append(nil, binary.BigEndian, values)
		return encoded
	}
	socket, server := net.Pipe()
	transport := newTransport(socket, socket, nil, ticket{timeout: time.Hour})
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
