package format

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/internal/format/randid"
)

// The names of a handle store's own nodes.
const (
	IdentityName = ".store"
	LocksName    = "locks"
)

// Store is the path of a handle store. Its stored form is:
//
//	<store>/.store             identity; its ephemeral children are the live writers
//	<store>/<name>             handle
//	<store>/<name>/<tag>       lives exactly as long as this entry
//	<store>/<name>/locks       absent once the entry is marked for removal
//	<store>/<name>/locks/<id>  ephemeral
//	<prefix>/<store id>-<writer id>-<n>
type Store string

// Identity returns the node that holds the store's id, and its writers.
func (s Store) Identity() string { return s.Entry(IdentityName) }

// Entry returns the node that holds an entry's handle.
func (s Store) Entry(name string) string { return string(s) + "/" + name }

// Locks returns the parent of an entry's locks.
func (s Store) Locks(name string) string { return s.Entry(name) + "/" + LocksName }

// Tag returns the node that tells an entry from others that had its name.
func (s Store) Tag(name, tag string) string { return s.Entry(name) + "/" + tag }

// Identity is the data of a store's ".store" node.
type Identity struct {
	header
	ID string `json:"id"`
}

func (*Identity) versions() Versions { return identityVersions }

func (i *Identity) problem() string {
	if !randid.Valid(i.ID) {
		return "has a bad id"
	}
	return ""
}

// Handle is the data of an entry's node. It names a file, or holds the value itself.
type Handle struct {
	header
	Key    string `json:"key,omitempty"` // relative to the store's prefix
	Size   int64  `json:"size"`
	CRC32C uint32 `json:"crc32c"`
	Tag    string `json:"tag"`
	Data   []byte `json:"data,omitempty"`
}

// inlineVersion is the version of a handle that holds its value. The first release
// refuses it, where it would take a handle of version 1 without a key for damaged.
const inlineVersion = 2

// InlineHandle returns a handle that holds data, and has no tag yet.
func InlineHandle(data []byte) Handle {
	var sum Checksum
	sum.Add(data)
	return Handle{header: header{inlineVersion}, Size: sum.Size, CRC32C: sum.CRC32C, Data: data}
}

// IsInline tells whether the value is in Data, and there is no Key.
func (h Handle) IsInline() bool { return h.Version == inlineVersion }

func (*Handle) versions() Versions { return handleVersions }

func (h *Handle) problem() string {
	if h.IsInline() {
		if want := InlineHandle(h.Data); h.Key != "" || h.Size != want.Size || h.CRC32C != want.CRC32C {
			return "holds a value that fails its checksum"
		}
	} else if _, _, ok := ParseBlobKey(h.Key); !ok { // A key of this form cannot climb out of the prefix.
		return fmt.Sprintf("names %.200q, which is not a key that a store writes", h.Key)
	}
	if !randid.Valid(h.Tag) || h.Size < 0 {
		return "has a bad tag or size"
	}
	return ""
}

// ErrNodesMissing is the damage of an entry that lacks its tag, or its "locks" node
// without being marked.
var ErrNodesMissing = fmt.Errorf("%w: some of the entry's nodes are missing", ErrCorrupt)

// DecodeEntry reads an entry's node. An entry with one child counts as marked for
// removal, though only its children's names can rule out [HasLostTag].
func DecodeEntry(data []byte, children int) (_ Handle, marked bool, damage error) {
	h, damage := Decode[Handle](data)
	if damage == nil && children == 0 {
		damage = ErrNodesMissing
	}
	// A node that is not ours may have one child too, so it never counts as marked.
	return h, damage == nil && children == 1, damage
}

// HasLostTag tells, by an entry's children, a damaged one from a marked one.
func HasLostTag(children []string) bool { return slices.Equal(children, []string{LocksName}) }

// BlobKey returns the key of a writer's nth blob, relative to the store's prefix.
func BlobKey(storeID, writerID string, n uint64) string {
	return storeID + "-" + writerID + "-" + strconv.FormatUint(n, 10)
}

// NextBlobKey returns the key that a writer uses after this one, under the same prefix.
func NextBlobKey(key string) string {
	count := strings.LastIndexByte(key, '-') + 1
	n, _ := strconv.ParseUint(key[count:], 10, 64)
	return key[:count] + strconv.FormatUint(n+1, 10)
}

// numbersPerCheckpoint leaves room for the attempts at one checkpoint.
const numbersPerCheckpoint = 1_000_000

// CheckpointBlobNumber returns the n from which a cluster with inline values numbers a
// checkpoint's blobs. It is 0 for an id so high that a writer's count could then wrap.
func CheckpointBlobNumber(id uint64) uint64 {
	if id > math.MaxInt64/numbersPerCheckpoint {
		return 0
	}
	return id * numbersPerCheckpoint
}

// LeastCheckpointID returns an id that had been given out when the checkpoint with this
// key was written, or 0. See [CheckpointBlobNumber].
func LeastCheckpointID(key string) uint64 {
	n, _ := strconv.ParseUint(key[strings.LastIndexByte(key, '-')+1:], 10, 64)
	return n / numbersPerCheckpoint
}

// ParseBlobKey undoes [BlobKey].
func ParseBlobKey(key string) (storeID, writerID string, ok bool) {
	storeID, rest, _ := strings.Cut(key, "-")
	writerID, n, _ := strings.Cut(rest, "-")
	_, err := strconv.ParseUint(n, 10, 64)
	return storeID, writerID, err == nil && randid.Valid(storeID) && randid.Valid(writerID)
}
