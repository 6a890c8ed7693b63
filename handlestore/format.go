package handlestore

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/randid"
)

// The stored form of a store:
//
//	<store>/.store             identity; its ephemeral children are the live writers
//	<store>/<name>             handle
//	<store>/<name>/<tag>       lives exactly as long as this entry
//	<store>/<name>/locks       absent once the entry is marked for removal
//	<store>/<name>/locks/<id>  ephemeral
//	<prefix>/<store id>-<writer id>-<n>
const (
	formatVersion = 1
	identityName  = ".store"
	locksName     = "locks"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// handle is the data of an entry's node.
type handle struct {
	Format int    `json:"v"`
	Key    string `json:"key"` // relative to the store's prefix
	Size   int64  `json:"size"`
	CRC32C uint32 `json:"crc32c"`
	Tag    string `json:"tag"`
}

// identity is the data of the ".store" node.
type identity struct {
	Format int    `json:"v"`
	ID     string `json:"id"`
}

func encode[R handle | identity](record R) []byte {
	data, _ := json.Marshal(record) // Strings and integers always marshal.
	return data
}

func decodeHandle(data []byte) (handle, error) {
	var h handle
	err := json.Unmarshal(data, &h)
	if err := format.Check("the handle", h.Format, formatVersion, err); err != nil {
		return handle{}, err
	}
	// A key of this form cannot climb out of the prefix.
	if _, _, ok := parseKey(h.Key); !ok {
		return handle{}, fmt.Errorf("%w: the handle names %q, which is not a key that a store writes", ErrCorrupt, clip(h.Key))
	}
	if !isID(h.Tag) || h.Size < 0 {
		return handle{}, fmt.Errorf("%w: the handle has a bad tag or size", ErrCorrupt)
	}
	return h, nil
}

func decodeIdentity(data []byte) (id string, _ error) {
	var record identity
	err := json.Unmarshal(data, &record)
	if err := format.Check("the "+identityName+" node", record.Format, formatVersion, err); err != nil {
		return "", err
	}
	if !isID(record.ID) {
		return "", fmt.Errorf("%w: the %s node has a bad id", ErrCorrupt, identityName)
	}
	return record.ID, nil
}

func formatKey(storeID, writerID string, n uint64) string {
	return storeID + "-" + writerID + "-" + strconv.FormatUint(n, 10)
}

func parseKey(key string) (storeID, writerID string, ok bool) {
	storeID, rest, _ := strings.Cut(key, "-")
	writerID, n, _ := strings.Cut(rest, "-")
	_, err := strconv.ParseUint(n, 10, 64)
	return storeID, writerID, err == nil && isID(storeID) && isID(writerID)
}

func isID(s string) bool {
	return len(s) == randid.Length && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
}
