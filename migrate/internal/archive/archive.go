// Package archive reads and writes backups. A backup is a tar stream of:
//
//	holdfast-backup.json  the format's version
//	files/<key>           a value, before the node that points to it
//	nodes/<n>.json        a list of nodes, parents first
//	end.json              the highest revision
//	sha256                the digest of the names, sizes and contents of all the above
package archive

import (
	"errors"
	"fmt"
	"hash"
	"time"

	"github.com/holdfast/holdfast/internal/format"
)

// ErrBad is known to users as migrate.ErrBadArchive.
var ErrBad = errors.New("bad backup")

const (
	headName, endName, digestName = "holdfast-backup.json", "end.json", "sha256"
	filesDir, nodesDir            = "files/", "nodes/"

	// A list of nodes is ended once it has listBytes, and a reader takes none over maxListBytes.
	listBytes, maxListBytes = 256 << 10, 4 << 20
)

var versions = format.BackupVersions

type head struct {
	Version int       `json:"v"`
	Created time.Time `json:"created"`
}

type end struct {
	Revision int64 `json:"revision"`
}

// Node is a plain node, or an entry of a handle store. An entry has File, or for
// Data a handle that holds its value.
type Node struct {
	Path string `json:"path"`
	Data []byte `json:"data,omitempty"`
	// File is the place of the entry's value among the archive's files, from 1.
	File int `json:"file,omitempty"`
}

func addHeader(digest hash.Hash, name string, size int64) { fmt.Fprintf(digest, "%q %d\n", name, size) }
