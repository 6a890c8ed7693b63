package tree

import "strings"

// ValidPath reports whether ZooKeeper lets a node have this path.
func ValidPath(path string) bool {
	if path == "/" {
		return true
	}
	names, absolute := strings.CutPrefix(path, "/")
	if !absolute || strings.ContainsFunc(names, forbidden) {
		return false
	}
	for name := range strings.SplitSeq(names, "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return true
}

// forbidden also covers invalid UTF-8, which reads as U+FFFD, and characters
// above U+FFFF, which Java sees as surrogates.
func forbidden(r rune) bool {
	return r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0
}

// split cuts a path at its last slash. It makes the only checks that ZooKeeper
// makes before it looks for the parent of a node to create or delete.
func split(path string) (parent, name string, ok bool) {
	slash := strings.LastIndexByte(path, '/')
	if slash < 0 || strings.ContainsRune(path, 0) {
		return "", "", false
	}
	if slash == 0 {
		return "/", path[1:], true
	}
	return path[:slash], path[slash+1:], true
}

func systemPath(path string) bool {
	return path == "/" || path == "/zookeeper" || path == "/zookeeper/config" || path == "/zookeeper/quota"
}
