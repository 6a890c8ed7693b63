// Package wire reads the requests and writes the replies of ZooKeeper's client
// protocol. Each travels in a frame: a big-endian length, then that many bytes.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
)

// ErrMalformed marks bytes that no ZooKeeper client would send.
var ErrMalformed = errors.New("malformed request")

// LengthBytes is the size of a frame's length, and of a four-letter word.
const LengthBytes = 4

// ReadFrame reads one request's frame, into scratch if it fits. It checks the
// length against the request limit before it allocates.
func ReadFrame(r io.Reader, scratch []byte) ([]byte, error) {
	var prefix [LengthBytes]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > tree.MaxRequestBytes {
		return nil, fmt.Errorf("%w: %d bytes, over the limit of %d", ErrMalformed, length, tree.MaxRequestBytes)
	}
	if int(length) > len(scratch) {
		scratch = make([]byte, length)
	}
	if n, err := io.ReadFull(r, scratch[:length]); err != nil {
		return nil, fmt.Errorf("%w: cut short at %d of %d bytes: %w", ErrMalformed, n, length, err)
	}
	return scratch[:length], nil
}
