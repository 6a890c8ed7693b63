package driver

import "strconv"

// MaxOps is the most ops that a driver gets in one commit: the 40 that a user
// may send, and a receipt.
const MaxOps = 41

// AnyVersion in an [Op] matches every version of a node that exists.
const AnyVersion = -1

// Op is one step of a commit.
type Op struct {
	Kind OpKind
	Path string
	// Data is the content for Create, CreateEphemeral and Set.
	Data []byte
	// Version is what Set, Delete and Check expect, or AnyVersion.
	Version int64
}

// OpKind says what an [Op] does. Each kind lists its refusals in the order in
// which they are tested.
type OpKind int

const (
	// Create makes a persistent node: NotFound (the parent), Exists,
	// EphemeralParent.
	Create OpKind = iota + 1
	// CreateEphemeral makes a node that goes with the session, and is refused
	// as Create is.
	CreateEphemeral
	// Set replaces a node's data: NotFound, BadVersion.
	Set
	// Delete removes a node: NotFound, BadVersion, NotEmpty.
	Delete
	// Check writes nothing: NotFound, BadVersion.
	Check
)

// String returns the kind as a verb, such as "create".
func (k OpKind) String() string {
	switch k {
	case Create:
		return "create"
	case CreateEphemeral:
		return "create ephemeral"
	case Set:
		return "set"
	case Delete:
		return "delete"
	case Check:
		return "check"
	}
	return "op kind " + strconv.Itoa(int(k))
}
