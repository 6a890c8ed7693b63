package embedded

import (
	"net/url"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
)

func init() {
	// etcd reserves two log segments on disk and reads the log through at each
	// start. Its 64 MB suit a busy cluster, and this variable is the only setting.
	wal.SegmentSizeBytes = 2 << 20
}

// launch starts etcd with no listener.
func (s *Server) launch(config Config) error {
	c := embed.NewConfig()
	c.Name, c.Dir = "holdfast", s.dir.path
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(s.etcdLogger())
	c.UnsafeNoFsync, c.QuotaBackendBytes = config.noSync, config.quota

	// A member must advertise an address, though nothing ever dials this one.
	nowhere := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	c.ListenPeerUrls, c.ListenClientUrls = nil, nil
	c.AdvertisePeerUrls, c.AdvertiseClientUrls = nowhere, nowhere
	c.InitialCluster = c.InitialClusterFromName(c.Name)

	// A lone member has nobody to wait for, and no follower to keep a log for.
	c.TickMs, c.ElectionMs = 10, 50
	c.SnapshotCount, c.SnapshotCatchUpEntries = 500, 1
	c.MaxWalFiles, c.MaxSnapFiles = 1, 1
	c.BootstrapDefragThresholdMegabytes = 16

	launched := make(chan *embed.Etcd, 1)
	err := s.guarded(func() error {
		e, err := embed.StartEtcd(c)
		launched <- e
		return err
	})
	select {
	case s.etcd = <-launched:
	default:
	}
	return err
}
