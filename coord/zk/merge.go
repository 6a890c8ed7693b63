package zk

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
)

const (
	opGetData         = 4
	opMultiRead       = 22
	codeUnimplemented = -6

	// A request starts with its length, its id and its opcode.
	requestHeaderSize = 12
	// A step of a multi-read starts with an opcode, a flag for the end and an error code.
	stepHeaderSize = 9
	statSize       = 68

	// These keep a merged request, and the reply to it, far from the servers' limits.
	mostMergedReads   = 50
	largestMergedRead = 2 << 10
)

var errNoMultiRead = errors.New("the server is older than 3.6, so reads will no longer be merged")

// merger sends concurrent reads as one multi-read, and splits the reply, so that
// the client sees an answer to each. A server spends far longer on taking a
// request than on reading a node, and go-zookeeper has no call for this.
type merger struct {
	// unsupported is shared by all of a driver's connections.
	unsupported *atomic.Bool

	// The writer's lock guards the reads that are held back.
	heldIDs []int32
	held    [][]byte

	mu   sync.Mutex
	sent map[int32][]int32 // the reads in each multi-read, by the first one's id
}

func int32At(b []byte, offset int) int32 { return int32(binary.BigEndian.Uint32(b[offset:])) }

func appendInt32(b []byte, values ...int32) []byte {
	for _, v := range values {
		b = binary.BigEndian.AppendUint32(b, uint32(v))
	}
	return b
}

// hold keeps back a read that sets no watch, and says whether it did.
func (m *merger) hold(request []byte) bool {
	setsWatch := request[len(request)-1] != 0
	if int32At(request, 8) != opGetData || setsWatch || len(request) > largestMergedRead || m.unsupported.Load() {
		return false
	}
	m.heldIDs = append(m.heldIDs, int32At(request, 4))
	m.held = append(m.held, append([]byte(nil), request...))
	return true
}

func (m *merger) isFull() bool { return len(m.held) >= mostMergedReads }

// release returns one request for the reads that were held, or nil.
func (m *merger) release() []byte {
	ids, held := m.heldIDs, m.held
	m.heldIDs, m.held = nil, m.held[:0]
	switch len(held) {
	case 0:
		return nil
	case 1:
		return held[0]
	}
	request := appendInt32(make([]byte, 0, (len(held)+1)*len(held[0])), 0, ids[0], opMultiRead)
	for _, read := range held {
		request = append(appendStepHeader(request, opGetData, 0), read[requestHeaderSize:]...)
	}
	request = appendStepHeader(request, -1, 1)
	binary.BigEndian.PutUint32(request, uint32(len(request)-4))

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sent == nil {
		m.sent = map[int32][]int32{}
	}
	m.sent[ids[0]] = ids
	return request
}

func appendStepHeader(b []byte, opcode int32, isEnd byte) []byte {
	return appendInt32(append(appendInt32(b, opcode), isEnd), -1)
}

// claim returns the reads that the reply with this id answers, if it is a multi-read's.
func (m *merger) claim(id int32) []int32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	ids := m.sent[id]
	delete(m.sent, id)
	return ids
}

// split turns the reply to a multi-read into a reply to each of its reads.
func (m *merger) split(reply []byte, ids []int32) (replies []byte, _ error) {
	revision, sharedCode, steps := reply[8:16], int32At(reply, 16), reply[replyHeaderSize:]
	if sharedCode == codeUnimplemented {
		m.unsupported.Store(true)
		return nil, errNoMultiRead // Such a server hangs up too. The reads are tried again.
	}
	replies = make([]byte, 0, len(reply)+len(ids)*replyHeaderSize)
	for _, id := range ids {
		code, body := sharedCode, []byte(nil)
		if code == 0 {
			var ok bool
			if code, body, steps, ok = cutStep(steps); !ok {
				return nil, errNotZooKeeper
			}
		}
		replies = appendInt32(replies, int32(replyHeaderSize-4+len(body)), id)
		replies = append(appendInt32(append(replies, revision...), code), body...)
	}
	return replies, nil
}

// cutStep reads one result: an error code, or a node's data and stat.
func cutStep(steps []byte) (code int32, body, rest []byte, ok bool) {
	if len(steps) < stepHeaderSize+4 {
		return 0, nil, nil, false
	}
	opcode, steps := int32At(steps, 0), steps[stepHeaderSize:]
	first := int32At(steps, 0)
	if opcode != opGetData {
		return first, nil, steps[4:], opcode == -1 && first != 0
	}
	dataSize := int(max(first, 0)) // It is -1 for no data.
	if dataSize > len(steps)-4-statSize {
		return 0, nil, nil, false
	}
	return 0, steps[:4+dataSize+statSize], steps[4+dataSize+statSize:], true
}
