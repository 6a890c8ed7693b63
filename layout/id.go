package layout

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/holdfast/holdfast/coord"
)

// MaxIDBytes is the longest id of a cluster, job or component.
const MaxIDBytes = 128

// CheckID returns an error that matches [coord.ErrInvalid] unless id can name a
// cluster, job or component: up to [MaxIDBytes] ASCII letters, digits, hyphens,
// underscores and dots, with no dot at either end. So ids cannot nest, and mean
// the same to every file system and object store.
//
// Case matters. To keep "Prod" and "prod" apart on a file system that ignores
// it, the directory of an id with capitals has a suffix that records where they
// are: "Prod@1".
func CheckID(id string) error { return checkID("id", id) }

func checkID(kind, id string) error {
	if problem := idProblem(id); problem != "" {
		return fmt.Errorf("%w %s %q: %s", coord.ErrInvalid, kind, clip(id), problem)
	}
	return nil
}

func idProblem(id string) string {
	switch {
	case id == "":
		return "it is empty"
	case len(id) > MaxIDBytes:
		return fmt.Sprintf("it has %d bytes, and the limit is %d", len(id), MaxIDBytes)
	}
	for _, r := range id {
		if !isCapital(r) && (r < 'a' || r > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("-_.", r) {
			return fmt.Sprintf("it has %q; use ASCII letters, digits, hyphens, underscores and dots", r)
		}
	}
	if id[0] == '.' || id[len(id)-1] == '.' {
		return "it starts or ends with a dot"
	}
	return ""
}

func isCapital(r rune) bool { return 'A' <= r && r <= 'Z' }

// clip keeps a refused id from flooding its error.
func clip(id string) string {
	if len(id) > MaxIDBytes {
		return id[:MaxIDBytes] + "..."
	}
	return id
}

// dirName adds to an id with capitals a bit for the place of each, in hexadecimal.
func dirName(id string) string {
	if !strings.ContainsFunc(id, isCapital) {
		return id
	}
	var capitals big.Int
	for i, r := range id {
		if isCapital(r) {
			capitals.SetBit(&capitals, i, 1)
		}
	}
	return id + "@" + capitals.Text(16)
}

// idInDirName undoes dirName. The caller checks the result by applying it again.
func idInDirName(name string) string {
	id, _, _ := strings.Cut(name, "@")
	return id
}
