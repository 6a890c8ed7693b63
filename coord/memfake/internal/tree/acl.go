package tree

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Perms is a set of permissions.
type Perms int32

// The permissions. Create and delete concern a node's children.
const (
	PermRead Perms = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// The schemes of an [ID].
const (
	SchemeWorld  = "world"
	SchemeAuth   = "auth"
	SchemeDigest = "digest"
	SchemeIP     = "ip"
)

// ID names a client, or in an ACL a set of clients.
type ID struct{ Scheme, Name string }

// ACL is one entry of an access control list.
type ACL struct {
	Perms Perms
	ID    ID
}

// Caller is the sender of a request.
type Caller struct {
	Session int64
	IDs     []ID
}

var (
	anyone  = ID{SchemeWorld, "anyone"}
	openACL = []ACL{{Perms: PermAll, ID: anyone}}
)

// OpenACL returns the ACL that lets anyone do anything.
func OpenACL() []ACL { return openACL }

// DigestID returns the ID of a client that sent "user:password".
func DigestID(credentials string) ID {
	user, _, _ := strings.Cut(credentials, ":")
	sum := sha1.Sum([]byte(credentials))
	return ID{SchemeDigest, user + ":" + base64.StdEncoding.EncodeToString(sum[:])}
}

// may reports whether the ACL gives the caller one of perms.
func (c Caller) may(acl []ACL, perms Perms) bool {
	return slices.ContainsFunc(acl, func(entry ACL) bool {
		return entry.Perms&perms != 0 && (entry.ID == anyone || slices.ContainsFunc(c.IDs, entry.ID.covers))
	})
}

func (id ID) covers(client ID) bool {
	if id.Scheme != SchemeIP || client.Scheme != SchemeIP {
		return id == client
	}
	network, ok := parseNetwork(id.Name)
	addr, err := netip.ParseAddr(client.Name)
	return ok && err == nil && network.Contains(addr)
}

// resolve checks an ACL, drops repeats and puts the caller in place of "auth".
func (c Caller) resolve(acl []ACL) (*[]ACL, Code) {
	if slices.Equal(acl, openACL) {
		return &openACL, OK
	}
	var resolved []ACL
	seen := map[ACL]bool{}
	for _, entry := range acl {
		if seen[entry] {
			continue
		}
		seen[entry] = true
		before := len(resolved)
		if entry.ID.Scheme == SchemeAuth {
			for _, id := range c.IDs {
				if id.Scheme == SchemeDigest {
					resolved = append(resolved, ACL{Perms: entry.Perms, ID: id})
				}
			}
		} else if entry.ID.valid() {
			resolved = append(resolved, entry)
		}
		if len(resolved) == before {
			return nil, InvalidACL
		}
	}
	if len(resolved) == 0 {
		return nil, InvalidACL
	}
	return &resolved, OK
}

func (id ID) valid() bool {
	switch id.Scheme {
	case SchemeDigest:
		return strings.Count(strings.TrimRight(id.Name, ":"), ":") == 1
	case SchemeIP:
		_, ok := parseNetwork(id.Name)
		return ok
	}
	return id == anyone
}

// parseNetwork reads "a.b.c.d" or "a.b.c.d/bits" as ZooKeeper 3.8 does: with
// leading zeros allowed, and no IPv6.
func parseNetwork(text string) (netip.Prefix, bool) {
	var octets [4]byte
	host, suffix, masked := strings.Cut(text, "/")
	fields := strings.SplitN(host, ".", len(octets))
	if len(fields) != len(octets) {
		return netip.Prefix{}, false
	}
	for i, field := range fields {
		octet, err := strconv.ParseUint(field, 10, 8)
		if err != nil {
			return netip.Prefix{}, false
		}
		octets[i] = byte(octet)
	}
	if !masked {
		suffix = "32"
	}
	bits, err := strconv.Atoi(suffix)
	network := netip.PrefixFrom(netip.AddrFrom4(octets), bits)
	return network, err == nil && network.IsValid()
}

func withoutDigests(acl []ACL) []ACL {
	masked := slices.Clone(acl)
	for i, entry := range masked {
		if entry.ID.Scheme == SchemeDigest {
			user, _, _ := strings.Cut(entry.ID.Name, ":")
			masked[i].ID.Name = user + ":x"
		}
	}
	return masked
}
