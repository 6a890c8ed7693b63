package blob

import (
	"bytes"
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

// chunks is a value in memory. Unlike one growing slice, it is never copied again.
type chunks [][]byte

const minChunkBytes = 4096

func (c *chunks) Write(p []byte) (int, error) {
	if last := len(*c) - 1; last >= 0 && len((*c)[last]) < minChunkBytes {
		(*c)[last] = append((*c)[last], p...)
	} else {
		*c = append(*c, bytes.Clone(p))
	}
	return len(p), nil
}

func (c chunks) size() (size int64) {
	for _, chunk := range c {
		size += int64(len(chunk))
	}
	return size
}

func (c chunks) reader() io.Reader {
	readers := make([]io.Reader, len(c))
	for i, chunk := range c {
		readers[i] = bytes.NewReader(chunk)
	}
	return io.MultiReader(readers...)
}
