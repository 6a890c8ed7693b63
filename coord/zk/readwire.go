package zk

import (
	"encoding/binary"
	"fmt"

	gozk "github.com/go-zookeeper/zk"

	"github.com/holdfast/holdfast/coord/driver"
)

const (
	opGetData         = 4
	opMultiRead       = 22
	codeUnimplemented = -6

	// A step of a multi-read starts with an opcode, a flag for the end and an error code.
	stepHeaderSize = 9
	statSize       = 68
)

func int32At(b []byte, offset int) int32 { return int32(binary.BigEndian.Uint32(b[offset:])) }
func int64At(b []byte, offset int) int64 { return int64(binary.BigEndian.Uint64(b[offset:])) }

func appendInt32(b []byte, values ...int32) []byte {
	for _, v := range values {
		b = binary.BigEndian.AppendUint32(b, uint32(v))
	}
	return b
}

func appendStepHeader(b []byte, opcode int32, isEnd byte) []byte {
	return appendInt32(append(appendInt32(b, opcode), isEnd), -1)
}

// encodeReads returns a getData for one read, and a multi-read for more.
func encodeReads(id int32, reads []*read) []byte {
	appendRead := func(b []byte, r *read) []byte {
		const noWatch = 0
		return append(append(appendInt32(b, int32(len(r.path))), r.path...), noWatch)
	}
	request := make([]byte, 0, len(reads)*(len(reads[0].path)+32))
	if len(reads) == 1 {
		request = appendRead(appendInt32(request, 0, id, opGetData), reads[0])
	} else {
		request = appendInt32(request, 0, id, opMultiRead)
		for _, r := range reads {
			request = appendRead(appendStepHeader(request, opGetData, 0), r)
		}
		request = appendStepHeader(request, -1, 1)
	}
	binary.BigEndian.PutUint32(request, uint32(len(request)-4))
	return request
}

// cutStep reads one result of a multi-read: a node, or an error code.
func cutStep(b []byte) (_ driver.Node, code int32, rest []byte, ok bool) {
	if len(b) < stepHeaderSize+4 {
		return driver.Node{}, 0, nil, false
	}
	opcode, b := int32At(b, 0), b[stepHeaderSize:]
	if opcode == opGetData {
		node, rest, ok := cutNode(b)
		return node, 0, rest, ok
	}
	code = int32At(b, 0)
	return driver.Node{}, code, b[4:], opcode == -1 && code != 0
}

// cutNode reads a node's data and stat.
func cutNode(b []byte) (_ driver.Node, rest []byte, ok bool) {
	if len(b) < 4 {
		return driver.Node{}, nil, false
	}
	size, b := int(max(int32At(b, 0), 0)), b[4:] // It is -1 for no data.
	if size > len(b)-statSize {
		return driver.Node{}, nil, false
	}
	stat := b[size:]
	return nodeOf(append([]byte(nil), b[:size]...), &gozk.Stat{
		Czxid: int64At(stat, 0), Mzxid: int64At(stat, 8), Version: int32At(stat, 32),
		EphemeralOwner: int64At(stat, 44), NumChildren: int32At(stat, 56),
	}), stat[statSize:], true
}

// errorOfCode names the codes that a read can get as the client would.
func errorOfCode(code int32) error {
	switch code {
	case 0:
		return nil
	case -8:
		return gozk.ErrBadArguments
	case -101:
		return gozk.ErrNoNode
	case -102:
		return gozk.ErrNoAuth
	case -112:
		return gozk.ErrSessionExpired
	case -115:
		return gozk.ErrAuthFailed
	case -118:
		return gozk.ErrSessionMoved
	}
	return fmt.Errorf("unknown error: %d", code)
}
