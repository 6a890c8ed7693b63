// Package rawclient lets a test speak ZooKeeper's protocol one frame at a time. It
// neither validates, retries nor pings, so the test sees just what the server does.
package rawclient

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/holdfast/holdfast/coord/memfake/internal/wire"
)

// patience bounds each read and write, generously enough for a busy machine.
const patience = time.Minute

// Client is one connection.
type Client struct {
	net.Conn
	// Granted is the server's answer to the handshake. Sending it on another
	// connection resumes the session.
	Granted wire.Handshake
	xid     int32
}

// Dial connects without sending anything.
func Dial(address string) (*Client, error) {
	socket, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return nil, err
	}
	return &Client{Conn: socket}, nil
}

// Greet sends a handshake and puts the answer in Granted.
func (c *Client) Greet(h wire.Handshake) error {
	if err := c.Send(EncodeHandshake(h)); err != nil {
		return err
	}
	d, err := c.readFrame()
	if err != nil {
		return err
	}
	d.Int32()
	c.Granted = wire.Handshake{TimeoutMillis: d.Int32(), Session: d.Int64(), Password: d.Bytes()}
	c.Granted.KnowsReadOnly = d.Len() > 0
	return nil
}

// Call sends a request and reads up to its reply.
func (c *Client) Call(r wire.Request) (Reply, error) {
	c.xid++
	r.Xid = c.xid
	if err := c.Send(Encode(r)); err != nil {
		return Reply{}, err
	}
	return c.Receive(r.Op)
}

// Send writes any bytes.
func (c *Client) Send(bytes []byte) error {
	_ = c.SetWriteDeadline(time.Now().Add(patience))
	_, err := c.Write(bytes)
	return err
}

// Receive reads up to the next reply, which answers a request of the given type.
func (c *Client) Receive(op wire.Opcode) (Reply, error) {
	var reply Reply
	for {
		d, err := c.readFrame()
		if err != nil {
			return reply, err
		}
		done := reply.decode(op, d)
		if d.Failed() || d.Len() > 0 {
			return reply, fmt.Errorf("a frame after opcode %d has the wrong length", op)
		}
		if done {
			return reply, nil
		}
	}
}

// Drain returns all that the server sends until it closes the connection.
func (c *Client) Drain() ([]byte, error) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	return io.ReadAll(c)
}

func (c *Client) readFrame() (*wire.Decoder, error) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	var length uint32
	if err := binary.Read(c, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	frame := make([]byte, length)
	_, err := io.ReadFull(c, frame)
	return wire.NewDecoder(frame), err
}
