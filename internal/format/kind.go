package format

import (
	"fmt"
	"regexp"
	"strconv"
)

var kindVersions = Versions{Name: "the recipe's directory", Oldest: 1, Newest: 1, Written: 1}

// The recipes that a path can be used for.
const (
	Election  = "election"
	Lock      = "lock"
	Semaphore = "semaphore"
	Group     = "group"
)

// MaxKindSize is the largest size that a directory's name can state.
const MaxKindSize = 1<<31 - 1

// Kind is what a path is used for. It is stored as the name of one child of the path,
// the directory that holds the ephemeral nodes of all who use it.
type Kind struct {
	Recipe string
	// Size is a semaphore's size or a group's number of partitions, and otherwise 0.
	Size int
}

const electionDir = "latch"

var kindDir = regexp.MustCompile(`^holdfast(\d{1,4})-([a-z]+)-latch-(\d{10})$`)

// Dir returns the kind's directory below path.
func (k Kind) Dir(path string) string {
	if k.Recipe == Election {
		return path + "/" + electionDir
	}
	return fmt.Sprintf("%s/holdfast%d-%s-latch-%010d", path, kindVersions.Written, k.Recipe, k.Size)
}

// ParseKind reads the name of a child of a path. It returns the zero Kind for a name
// that is no kind's directory, and fails as [Versions.Check] does.
func ParseKind(name string) (Kind, error) {
	if name == electionDir {
		return Kind{Recipe: Election}, nil
	}
	parts := kindDir.FindStringSubmatch(name)
	if parts == nil {
		return Kind{}, nil
	}
	version, _ := strconv.Atoi(parts[1]) // It has at most four digits.
	size, err := strconv.Atoi(parts[3])
	return Kind{Recipe: parts[2], Size: size}, kindVersions.Check(version, err)
}

// String describes the kind for an error, as in "a semaphore of size 3".
func (k Kind) String() string {
	switch {
	case k.Recipe == Election:
		return "an election"
	case k.Recipe == Semaphore:
		return fmt.Sprintf("a semaphore of size %d", k.Size)
	case k.Recipe == Group && k.Size > 0:
		return fmt.Sprintf("a group with %d partitions", k.Size)
	}
	return "a " + k.Recipe
}
