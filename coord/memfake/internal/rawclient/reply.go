package rawclient

import (
	"slices"

	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
	"github.com/holdfast/holdfast/coord/memfake/internal/wire"
)

// Reply is the answer to a request, with the watch events that came before it.
type Reply struct {
	Events []Event
	Xid    int32
	Zxid   int64
	Result
	Steps []Result
}

// Event is a watch event.
type Event struct {
	Type  tree.EventType
	State int32
	Path  string
}

// Result is the outcome of a request, or of one step of a multi.
type Result struct {
	Op    wire.Opcode
	Code  tree.Code
	Path  string
	Data  []byte
	Names []string // sorted
	ACL   []tree.ACL
	Stat  tree.Stat
	// Number is a count, or an error code that the body repeats.
	Number int32
}

// decode adds a frame to the reply, and reports whether that completes it.
func (r *Reply) decode(op wire.Opcode, d *wire.Decoder) bool {
	r.Xid, r.Zxid, r.Code = d.Int32(), d.Int64(), tree.Code(d.Int32())
	if r.Xid == wire.EventXid {
		r.Events = append(r.Events, Event{Type: tree.EventType(d.Int32()), State: d.Int32(), Path: d.Text()})
		return false
	}
	switch {
	case r.Code != tree.OK:
	case op == wire.OpMulti || op == wire.OpMultiRead:
		for !d.Failed() {
			step, done, code := wire.Opcode(d.Int32()), d.Bool(), tree.Code(d.Int32())
			if done {
				break
			}
			result := decodeResult(step, d)
			result.Code = code
			r.Steps = append(r.Steps, result)
		}
	default:
		r.Result = decodeResult(op, d)
	}
	return true
}

func decodeResult(op wire.Opcode, d *wire.Decoder) Result {
	r := Result{Op: op}
	switch op {
	case wire.OpCreate, wire.OpSync:
		r.Path = d.Text()
	case wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		r.Path, r.Stat = d.Text(), decodeStat(d)
	case wire.OpExists, wire.OpSetData, wire.OpSetACL:
		r.Stat = decodeStat(d)
	case wire.OpGetData:
		r.Data, r.Stat = d.Bytes(), decodeStat(d)
	case wire.OpGetACL:
		r.ACL, r.Stat = d.ACL(), decodeStat(d)
	case wire.OpGetChildren, wire.OpGetEphemerals:
		r.Names = d.Texts()
	case wire.OpGetChildren2:
		r.Names, r.Stat = d.Texts(), decodeStat(d)
	case wire.OpCountChildren, wire.OpAddWatch, wire.OpError:
		r.Number = d.Int32()
	case wire.OpWhoAmI:
		for range d.Int32() {
			r.Names = append(r.Names, d.Text()+":"+d.Text())
		}
	}
	slices.Sort(r.Names)
	return r
}

func decodeStat(d *wire.Decoder) tree.Stat {
	return tree.Stat{
		Czxid: d.Int64(), Mzxid: d.Int64(), Ctime: d.Int64(), Mtime: d.Int64(),
		Version: d.Int32(), Cversion: d.Int32(), Aversion: d.Int32(), EphemeralOwner: d.Int64(),
		DataLength: d.Int32(), NumChildren: d.Int32(), Pzxid: d.Int64(),
	}
}
