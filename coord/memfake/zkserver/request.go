package zkserver

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
	"github.com/holdfast/holdfast/coord/memfake/internal/wire"
)

// serve answers one request. An error ends the connection after the reply.
func (c *conn) serve(r wire.Request) error {
	s := c.server
	c.session.heard()
	if r.Op.IsWrite() && s.loseReplies > 0 {
		s.loseReplies--
		s.tree.RemoveWatcher(c) // an event would give the outcome away
		c.write(r)
		return errHangUp
	}
	reply, err := c.answer(r)
	c.last = lastRequest{op: r.Op, xid: r.Xid, zxid: s.tree.Zxid(), at: time.Now()}
	c.send(reply.Frame())
	return err
}

func (c *conn) answer(r wire.Request) (*wire.Encoder, error) {
	if r.Op.IsWrite() {
		return c.write(r), nil
	}
	switch r.Op {
	case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetACL, wire.OpCountChildren:
		return c.readOne(r), nil
	case wire.OpMultiRead:
		return c.readAll(r), nil
	case wire.OpGetEphemerals:
		return c.reply(r, tree.OK).Texts(c.ephemerals(r.Path)), nil
	case wire.OpAddWatch:
		return c.addWatch(r), nil
	case wire.OpCheckWatches, wire.OpRemoveWatches:
		return c.reply(r, c.findWatches(r)), nil
	case wire.OpSetWatches, wire.OpSetWatches2:
		c.server.tree.RestoreWatches(c, *r.Watches)
		return c.reply(r, tree.OK), nil
	case wire.OpSync:
		return c.reply(r, tree.OK).Text(r.Path), nil
	case wire.OpPing:
		const pingXid = -2
		return wire.NewReply(pingXid, c.server.tree.Zxid(), tree.OK), nil
	case wire.OpAuth:
		return c.authenticate(r)
	case wire.OpWhoAmI:
		return c.whoAmI(r), nil
	case wire.OpCloseSession:
		c.server.endSession(c.session)
		return c.reply(r, tree.OK), errHangUp
	case wire.OpCheck, wire.OpReconfig, wire.OpSASL:
		return c.reply(r, tree.Unimplemented), nil
	}
	const noZxid = -1
	return wire.NewReply(r.Xid, noZxid, tree.Unimplemented), fmt.Errorf("%w %d", errUnknownOpcode, r.Op)
}

func (c *conn) reply(r wire.Request, code tree.Code) *wire.Encoder {
	return wire.NewReply(r.Xid, c.server.tree.Zxid(), code)
}

func (c *conn) authenticate(r wire.Request) (*wire.Encoder, error) {
	switch r.Scheme {
	case tree.SchemeDigest:
		if id := tree.DigestID(string(r.Data)); !slices.Contains(c.ids, id) {
			c.ids = append(c.ids, id)
		}
	case tree.SchemeIP: // every connection has that identity from the start
	default:
		return wire.NewReply(r.Xid, 0, tree.AuthFailed), errHangUp
	}
	return wire.NewReply(r.Xid, 0, tree.OK), nil
}

func (c *conn) whoAmI(r wire.Request) *wire.Encoder {
	reply := c.reply(r, tree.OK).Int32(int32(len(c.ids)))
	for _, id := range c.ids {
		if id.Scheme == tree.SchemeDigest {
			id.Name, _, _ = strings.Cut(id.Name, ":")
		}
		reply.Text(id.Scheme).Text(id.Name)
	}
	return reply
}
