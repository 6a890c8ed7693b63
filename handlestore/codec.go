package handlestore

import "encoding/json"

// Codec turns values into bytes and back. It must be safe for concurrent use.
type Codec[T any] interface {
	Marshal(value T) ([]byte, error)
	// Unmarshal may keep data.
	Unmarshal(data []byte) (T, error)
}

// Bytes returns the codec that stores a byte slice as it is.
func Bytes() Codec[[]byte] { return bytesCodec{} }

type bytesCodec struct{}

func (bytesCodec) Marshal(value []byte) ([]byte, error)  { return value, nil }
func (bytesCodec) Unmarshal(data []byte) ([]byte, error) { return data, nil }

// JSON returns the codec that stores a T with package encoding/json.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Marshal(value T) ([]byte, error) { return json.Marshal(value) }

func (jsonCodec[T]) Unmarshal(data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}
