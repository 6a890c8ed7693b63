package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/coord/etcd/embedded"
	"github.com/holdfast/holdfast/internal/config/location"
)

func (a *app) serveCommand() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "serve",
		Short: "Run a single etcd, or a fake ZooKeeper for tests",
		Example: `  holdfast serve etcd
  holdfast serve zk --listen 127.0.0.1:0`,
	}, a.serveEtcdCommand(), a.serveZKCommand())
}

func (a *app) serveEtcdCommand() *cobra.Command {
	var dir string
	listen := addressFlag("127.0.0.1:2379")
	command := a.action(&cobra.Command{
		Use:   "etcd",
		Short: "Share embedded etcd's data with other processes",
		Long: `Run a real single-member etcd until interrupted, and print its URL once it is ready.

It serves the same directory that the other commands use when they embed etcd, so
what they stored is there. It has no TLS and no passwords.`,
		Example: `  holdfast serve etcd &
  holdfast ls --coord etcd://127.0.0.1:2379
  holdfast serve etcd --dir /var/lib/myapp/etcd --listen 127.0.0.1:12379`,
	}, a.withSettings(func(ctx context.Context, s settings) error { return a.serveEtcd(ctx, s, dir, string(listen)) }))
	command.Flags().Var(&listen, "listen", listenUsage)
	command.Flags().StringVar(&dir, "dir", "", "the data `DIRECTORY` (default: that of an embedded --coord, or "+defaultEtcdDir+")")
	return command
}

func (a *app) serveEtcd(ctx context.Context, s settings, dir, listen string) error {
	root := ""
	if dir == "" && s.embeddedDir() != "" && s.coord.Path != "/" {
		root = s.coord.Path
	}
	dir, err := location.ExpandHome(cmp.Or(dir, s.embeddedDir(), defaultEtcdDir))
	if err != nil {
		return err
	}
	server, err := embedded.Start(ctx, embedded.Config{Dir: dir, Logger: a.logger()})
	if err != nil {
		return err
	}
	address, err := server.Listen(listen)
	if err == nil {
		err = a.announce(served{URL: "etcd://" + address + root, Address: address})
	}
	if err == nil {
		select {
		case <-ctx.Done():
		case <-server.Done():
		}
	}
	return errors.Join(err, server.Close())
}

// served is what a server prints once it is ready.
type served struct {
	URL     string `json:"url"`
	Address string `json:"address"`
	Control string `json:"control,omitempty"`
}

func (a *app) announce(s served) error {
	a.warnUnlessLoopback(s.Address)
	a.say("serving until Ctrl-C")
	return a.report(s, func() {
		a.println("%s", s.URL)
		if s.Control != "" {
			a.println("%s", s.Control)
		}
	})
}

func (a *app) warnUnlessLoopback(address string) {
	if bound, err := netip.ParseAddrPort(address); err != nil || !bound.Addr().IsLoopback() {
		a.warn("%s is not a loopback address, and there is no TLS or login: whoever can reach it can read and change the data", address)
	}
}

const listenUsage = "the `ADDRESS` to listen on; port 0 picks a free one"

// addressFlag is HOST:PORT, or a port on loopback.
type addressFlag string

func (f *addressFlag) Type() string   { return "address" }
func (f *addressFlag) String() string { return string(*f) }

func (f *addressFlag) Set(text string) error {
	if err := location.CheckBrackets(text); err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "127.0.0.1", text
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("want HOST:PORT, such as %s", cmp.Or(*f, "127.0.0.1:0"))
	}
	*f = addressFlag(net.JoinHostPort(host, port))
	return nil
}
