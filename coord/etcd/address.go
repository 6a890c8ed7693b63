package etcd

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const defaultPort = "2379"

// memberAddresses checks servers and gives each a port.
func memberAddresses(servers []string) ([]string, error) {
	if len(servers) == 0 {
		return nil, errors.New("no etcd server is named: give one or more as host:port")
	}
	addresses := make([]string, len(servers))
	for i, server := range servers {
		if strings.ContainsAny(server, "/@") {
			// It is not quoted, since it may hold a password.
			return nil, errors.New("give each etcd server as host:port, without a scheme, a user or a path")
		}
		host, port := splitAddress(strings.TrimSpace(server))
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, fmt.Errorf("the port of the etcd server %q is not a number from 1 to 65535", host)
		}
		if _, err := netip.ParseAddr(host); err != nil && (host == "" || strings.ContainsAny(host, ":[], \t")) {
			return nil, fmt.Errorf("the etcd server %q is not a host:port", server)
		}
		addresses[i] = net.JoinHostPort(host, port)
	}
	return addresses, nil
}

func splitAddress(server string) (host, port string) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return strings.TrimSuffix(strings.TrimPrefix(server, "["), "]"), defaultPort
	}
	return host, port
}

type dialFunc = func(ctx context.Context, address string) (net.Conn, error)

// dialResolved tries a name's addresses in random order. One name often stands
// for all members, and a fixed order would always meet the same silent one.
func dialResolved(lookup func(ctx context.Context, host string) ([]string, error)) dialFunc {
	return func(ctx context.Context, address string) (net.Conn, error) {
		host, port := splitAddress(address)
		ips, err := lookup(ctx, host)
		if err != nil {
			return nil, err
		}
		err = errors.New("the name has no address")
		for _, i := range rand.Perm(len(ips)) {
			var conn net.Conn
			if conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(ips[i], port)); err == nil {
				return conn, nil
			}
		}
		return nil, err
	}
}
