package rawclient

import "github.com/holdfast/holdfast/coord/memfake/internal/wire"

// EncodeHandshake returns the frame that opens a connection.
func EncodeHandshake(h wire.Handshake) []byte {
	e := wire.NewEncoder().Int32(0).Int64(h.LastZxid).Int32(h.TimeoutMillis).Int64(h.Session).Bytes(h.Password)
	if h.KnowsReadOnly {
		e.Bool(false)
	}
	return e.Frame()
}

// Encode returns a request's frame.
func Encode(r wire.Request) []byte {
	e := wire.NewEncoder().Int32(r.Xid).Int32(int32(r.Op))
	encodeBody(e, r)
	return e.Frame()
}

func encodeBody(e *wire.Encoder, r wire.Request) {
	switch r.Op {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer:
		e.Text(r.Path).Bytes(r.Data).ACL(r.ACL).Int32(r.Mode)
	case wire.OpCreateTTL:
		e.Text(r.Path).Bytes(r.Data).ACL(r.ACL).Int32(r.Mode).Int64(r.TTLMillis)
	case wire.OpDelete, wire.OpCheck:
		e.Text(r.Path).Int32(r.Version)
	case wire.OpSetData:
		e.Text(r.Path).Bytes(r.Data).Int32(r.Version)
	case wire.OpSetACL:
		e.Text(r.Path).ACL(r.ACL).Int32(r.Version)
	case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
		e.Text(r.Path).Bool(r.Watch)
	case wire.OpGetACL, wire.OpSync, wire.OpGetEphemerals, wire.OpCountChildren:
		e.Text(r.Path)
	case wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches:
		e.Text(r.Path).Int32(r.Mode)
	case wire.OpAuth:
		e.Int32(0).Text(r.Scheme).Bytes(r.Data)
	case wire.OpSetWatches, wire.OpSetWatches2:
		e.Int64(r.Watches.Since).Texts(r.Watches.Data).Texts(r.Watches.Absent).Texts(r.Watches.Children)
		if r.Op == wire.OpSetWatches2 {
			e.Texts(r.Watches.Lasting).Texts(r.Watches.Recursive)
		}
	case wire.OpMulti, wire.OpMultiRead:
		for _, step := range r.Steps {
			encodeBody(e.Step(step.Op, -1), step)
		}
		e.EndSteps()
	}
}
