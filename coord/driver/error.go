package driver

import (
	"errors"
	"strconv"
)

// Code classifies a failure by what the caller may do next. Every code but
// [Unknown] promises that the request was not applied and never will be.
type Code int

const (
	// Unknown means that the request may have been applied, or may yet be. Any
	// error that is not an [Error], a context's included, has this code.
	Unknown Code = iota
	// Unavailable means that sending the request again may work.
	Unavailable
	// SessionEnded means that the session is over.
	SessionEnded
	// NotFound means that the node, or the parent of a new node, is absent.
	NotFound
	// Exists means that the node to create is already there.
	Exists
	// BadVersion means that the node has another version.
	BadVersion
	// NotEmpty means that the node to delete has children.
	NotEmpty
	// EphemeralParent means that the parent of a new node is ephemeral.
	EphemeralParent
	// TooLarge means that the request, or the store, is over a server's limit.
	TooLarge
	// Invalid means that the request, the driver's configuration or what the
	// server holds is malformed.
	Invalid
	// Denied means that credentials were refused or lack a right.
	Denied
)

var codeNames = [...]string{
	Unknown:         "unknown outcome",
	Unavailable:     "unavailable",
	SessionEnded:    "session ended",
	NotFound:        "not found",
	Exists:          "already exists",
	BadVersion:      "bad version",
	NotEmpty:        "not empty",
	EphemeralParent: "the parent is ephemeral",
	TooLarge:        "too large",
	Invalid:         "invalid",
	Denied:          "denied",
}

// String describes the code in a few words.
func (c Code) String() string {
	if c < 0 || int(c) >= len(codeNames) {
		return "code " + strconv.Itoa(int(c))
	}
	return codeNames[c]
}

// Error is a classified failure.
type Error struct {
	Code Code
	// Op is the index of the op that a commit failed on. It counts only for the
	// codes from NotFound to EphemeralParent.
	Op int
	// Err is the cause. It may be nil, and must hold no secret.
	Err error
}

// Error returns the cause's text, or else the code's.
func (e *Error) Error() string {
	if e.Err != nil {
		return e.Err.Error()
	}
	return e.Code.String()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// CodeOf returns the code of the first [Error] in err's chain, or [Unknown].
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Unknown
}
