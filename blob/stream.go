package blob

import (
	"context"
	"io"
	"sync"
)

// Large enough that a long copy is not bound by system calls, and pooled so
// that a small value does not pay for it.
type copyBuffer [256 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// copyValue copies r to w, and fails if ctx ends before or at r's end.
func copyValue(ctx context.Context, w io.Writer, r io.Reader) error {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	// The wrappers hide ReadFrom and WriteTo, which would bring their own buffers.
	if _, err := io.CopyBuffer(struct{ io.Writer }{w}, contextReader{ctx, r}, buffer[:]); err != nil {
		return err
	}
	return ctx.Err()
}

type contextReader struct {
	ctx    context.Context
	source io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.source.Read(p)
}

type readCloser struct {
	contextReader
	io.Closer
}
