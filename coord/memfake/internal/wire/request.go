package wire

import (
	"fmt"

	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
)

// Request is any request after the handshake, or one step of a multi. Its opcode
// says which fields count.
type Request struct {
	Xid  int32
	Op   Opcode
	Path string
	Data []byte // for OpAuth, the credentials
	ACL  []tree.ACL
	// Mode is a create's flags, the mode of a watch to add, or the target of those to remove.
	Mode      int32
	Version   int32
	TTLMillis int64
	Watch     bool
	Scheme    string
	Watches   *tree.Watches
	Steps     []Request
}

// DecodeRequest reads a request's frame. An unknown opcode is no error, and bytes
// past the end of the request are ignored.
func DecodeRequest(frame []byte) (Request, error) {
	// Lists take more room decoded than on the wire, so prove the frame sound first.
	check := Decoder{rest: frame, dry: true}
	if request := check.request(); check.failed {
		return Request{}, fmt.Errorf("%w: opcode %d in %d bytes", ErrMalformed, request.Op, len(frame))
	}
	return NewDecoder(frame).request(), nil
}

func (d *Decoder) request() Request {
	xid := d.Int32()
	r := d.body(Opcode(d.Int32()))
	r.Xid = xid
	return r
}

func (d *Decoder) body(op Opcode) Request {
	r := Request{Op: op}
	switch op {
	case OpCreate, OpCreate2, OpCreateContainer:
		r.Path, r.Data, r.ACL, r.Mode = d.Text(), d.Bytes(), d.ACL(), d.Int32()
	case OpCreateTTL:
		r.Path, r.Data, r.ACL, r.Mode, r.TTLMillis = d.Text(), d.Bytes(), d.ACL(), d.Int32(), d.Int64()
	case OpDelete, OpCheck:
		r.Path, r.Version = d.Text(), d.Int32()
	case OpSetData:
		r.Path, r.Data, r.Version = d.Text(), d.Bytes(), d.Int32()
	case OpSetACL:
		r.Path, r.ACL, r.Version = d.Text(), d.ACL(), d.Int32()
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		r.Path, r.Watch = d.Text(), d.Bool()
	case OpGetACL, OpSync, OpGetEphemerals, OpCountChildren:
		r.Path = d.Text()
	case OpAddWatch, OpCheckWatches, OpRemoveWatches:
		r.Path, r.Mode = d.Text(), d.Int32()
	case OpAuth:
		d.Int32() // unused by ZooKeeper
		r.Scheme, r.Data = d.Text(), d.Bytes()
	case OpSetWatches, OpSetWatches2:
		r.Watches = &tree.Watches{Since: d.Int64(), Data: d.Texts(), Absent: d.Texts(), Children: d.Texts()}
		if op == OpSetWatches2 {
			r.Watches.Lasting, r.Watches.Recursive = d.Texts(), d.Texts()
		}
	case OpMulti, OpMultiRead:
		r.Steps = d.steps(op)
	}
	return r
}

func (d *Decoder) steps(multi Opcode) []Request {
	var steps []Request
	for {
		op, done := Opcode(d.Int32()), d.Bool()
		d.Int32() // an error code, which only replies use
		if done || d.failed {
			return steps
		}
		if !op.allowedIn(multi) {
			d.fail()
			return nil
		}
		if step := d.body(op); !d.dry {
			steps = append(steps, step)
		}
	}
}
