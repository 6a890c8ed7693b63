package wire

import "fmt"

// PasswordBytes is the size of a session's password.
const PasswordBytes = 16

// Handshake is the first frame on a connection.
type Handshake struct {
	LastZxid      int64
	TimeoutMillis int32
	Session       int64 // zero asks for a new one
	Password      []byte
	// KnowsReadOnly tells whether the client sent a read-only flag, and so expects one back.
	KnowsReadOnly bool
}

// DecodeHandshake reads a connection's first frame.
func DecodeHandshake(frame []byte) (Handshake, error) {
	d := NewDecoder(frame)
	d.Int32() // the protocol version, which ZooKeeper ignores too
	h := Handshake{LastZxid: d.Int64(), TimeoutMillis: d.Int32(), Session: d.Int64(), Password: d.Bytes()}
	if d.Failed() {
		return Handshake{}, fmt.Errorf("%w: not a handshake", ErrMalformed)
	}
	h.KnowsReadOnly = d.Len() > 0
	return h, nil
}

// Accept returns the frame that grants a session.
func (h Handshake) Accept(session int64, password [PasswordBytes]byte, timeoutMillis int32) []byte {
	const protocolVersion = 0
	e := NewEncoder().Int32(protocolVersion).Int32(timeoutMillis).Int64(session).Bytes(password[:])
	if h.KnowsReadOnly {
		e.Bool(false)
	}
	return e.Frame()
}

// Refuse returns the frame that tells a client that its session has expired.
func (h Handshake) Refuse() []byte { return h.Accept(0, [PasswordBytes]byte{}, 0) }
