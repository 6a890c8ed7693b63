// Package format gives every stored record the same errors for damage and for a
// version that this release does not know.
package format

import (
	"errors"
	"fmt"
)

// ErrCorrupt is known to users as handlestore.ErrCorrupt.
var ErrCorrupt = errors.New("corrupt")

// Check judges a record by the version that it states, and by the error from
// decoding it. A later version is as unreadable as damage is, but its data is
// good, so that error also matches errors.ErrUnsupported.
func Check(what string, stated, known int, decodeErr error) error {
	switch {
	case stated > known:
		return laterVersionError{what: what, stated: stated, known: known}
	case decodeErr != nil:
		return fmt.Errorf("%w: %s cannot be read: %w", ErrCorrupt, what, decodeErr)
	case stated != known:
		return fmt.Errorf("%w: %s has no format version", ErrCorrupt, what)
	}
	return nil
}

type laterVersionError struct {
	what          string
	stated, known int
}

func (e laterVersionError) Error() string {
	return fmt.Sprintf("%s has format %d, and this release reads format %d: upgrade Holdfast", e.what, e.stated, e.known)
}

func (laterVersionError) Unwrap() []error { return []error{ErrCorrupt, errors.ErrUnsupported} }
