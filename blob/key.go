package blob

import (
	"context"
	"fmt"
	"iter"
	"strings"
)

const maxKeyBytes = 4096

// CheckKey returns an error matching [ErrInvalid] unless key is up to 4,096
// bytes of segments joined by slashes, none of them empty, "." or "..", with no
// NUL. A store may refuse more. Keys are never escaped or normalised.
func CheckKey(key string) error {
	switch {
	case key == "":
		return fmt.Errorf("%w: the key is empty", ErrInvalid)
	case len(key) > maxKeyBytes:
		return fmt.Errorf("%w: the key has %d bytes, and the limit is %d", ErrInvalid, len(key), maxKeyBytes)
	case strings.Contains(key, "\x00"):
		return fmt.Errorf("%w: the key holds a NUL", ErrInvalid)
	}
	for segment := range strings.SplitSeq(key, "/") {
		switch segment {
		case "":
			return fmt.Errorf("%w: the key has a leading, trailing or doubled slash", ErrInvalid)
		case ".", "..":
			return fmt.Errorf("%w: the key has a %q segment", ErrInvalid, segment)
		}
	}
	return nil
}

// cleanDir checks dir and drops its trailing slash.
func cleanDir(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	if dir != "/" {
		dir = strings.TrimSuffix(dir, "/")
	}
	return dir, CheckKey(dir)
}

// joinKey, unlike path.Join, leaves a bad key bad.
func joinKey(dir, name string) string {
	if dir == "" || name == "" {
		return dir + name
	}
	return dir + "/" + name
}

// splitKey gives "" as the directory of a key at the top.
func splitKey(key string) (dir, name string) {
	slash := strings.LastIndexByte(key, '/')
	return key[:max(slash, 0)], key[slash+1:]
}

func parentOf(key string) string {
	dir, _ := splitKey(key)
	return dir
}

// usable gives the reason, if any, why a call cannot start.
func usable(ctx context.Context, closed bool) error {
	if closed {
		return ErrClosed
	}
	return ctx.Err()
}

// opError names the call in err, which may be nil.
func opError(op, key string, err error) error {
	switch {
	case err == nil:
		return nil
	case len(key) > maxKeyBytes:
		key = key[:40] + "..."
	}
	return fmt.Errorf("blob: %s %q: %w", op, key, err)
}

// checkKeys is the first step of Delete.
func checkKeys(keys []string, check func(string) error) error {
	for _, key := range keys {
		if err := check(key); err != nil {
			return opError("delete", key, err)
		}
	}
	return nil
}

// listing turns a walk over a checked dir into a sequence. The walk stops when
// visit returns false.
func listing(dir string, walk func(dir string, visit func(Info) bool) error) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		clean, err := cleanDir(dir)
		wanted := true
		if err == nil {
			err = walk(clean, func(info Info) bool {
				wanted = yield(info, nil)
				return wanted
			})
		}
		if err != nil && wanted {
			yield(Info{}, opError("list", dir, err))
		}
	}
}
