// Package etcdtest runs real etcd servers for tests: one in the process, set up
// as the test likes, or a cluster of child processes.
package etcdtest

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"golang.org/x/crypto/bcrypt"
)

const startTimeout = 2 * time.Minute

func httpURL(address string) []url.URL { return []url.URL{{Scheme: "http", Host: address}} }

func newConfig(dir, clientAddress, peerAddress string) *embed.Config {
	config := embed.NewConfig()
	config.Dir = dir
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.ListenClientUrls, config.AdvertiseClientUrls = httpURL(clientAddress), httpURL(clientAddress)
	config.ListenPeerUrls, config.AdvertisePeerUrls = httpURL(peerAddress), httpURL(peerAddress)
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.EnableGRPCGateway = false
	return config
}

// Start runs a single member until the test ends, and returns its address.
// Adjust may change the configuration first.
func Start(tb testing.TB, adjust func(*embed.Config)) string {
	tb.Helper()
	config := newConfig(tb.TempDir(), "127.0.0.1:0", "127.0.0.1:0")
	config.ListenPeerUrls, config.UnsafeNoFsync = nil, true
	config.TickMs, config.ElectionMs = 10, 50
	config.BcryptCost = uint(bcrypt.MinCost)
	adjust(config)
	server, err := embed.StartEtcd(config)
	require.NoError(tb, err)
	tb.Cleanup(server.Close)
	select {
	case <-server.Server.ReadyNotify():
	case <-time.After(startTimeout):
		tb.Fatal("etcd did not start")
	}
	return server.Clients[0].Addr().String()
}
