package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/config"
	"github.com/holdfast/holdfast/internal/config/location"
	"github.com/holdfast/holdfast/internal/flink/flinkconf"
	"github.com/holdfast/holdfast/internal/text/suggest"
)

const (
	defaultEtcdDir = ".holdfast/etcd"
	defaultCoord   = "embedded:///?dir=" + defaultEtcdDir
	defaultStorage = ".holdfast/blobs"
	memoryURL      = "mem://"
)

// settings is the configuration with its defaults filled in.
type settings struct {
	holdfast.Config
	coordIsDefault, storageIsDefault, clusterIsDefault bool
	// storageErr says why --flink-conf gives no storage, if no flag does.
	storageErr error
	// flink is what --flink-conf gave, if anything.
	flink       flinkconf.Config
	kubeContext string
	// embeddedWait is how long to wait for another process to leave embedded etcd.
	embeddedWait time.Duration
	// inlineBytes is put's --inline-bytes.
	inlineBytes int
	// The two URLs, parsed. They lack passwords, and are zero if malformed.
	coord   location.URL
	storage location.Storage
}

func (a *app) settings() (settings, error) {
	loaded, err := holdfast.LoadConfig(a.flags.config)
	if err != nil {
		return settings{}, asUsage(err)
	}
	a.warnOfUnknownVariables(loaded)
	s := settings{Config: loaded, embeddedWait: 5 * time.Second}
	if a.flags.flinkConf != "" {
		if err := a.readFlinkConf(&s); err != nil {
			return settings{}, asUsage(err)
		}
	}
	s.Coord = cmp.Or(holdfast.NewURL(a.flags.coord), s.Coord)
	s.Storage = cmp.Or(holdfast.NewURL(a.flags.storage), s.Storage)
	s.ClusterID = cmp.Or(a.flags.clusterID, s.ClusterID)
	s.kubeContext = cmp.Or(a.flags.context, s.flink.KubeContext)

	s.coordIsDefault, s.storageIsDefault, s.clusterIsDefault = s.Coord.IsZero(), s.Storage.IsZero(), s.ClusterID == ""
	s.ClusterID = cmp.Or(s.ClusterID, "default")
	s.Coord = cmp.Or(s.Coord, holdfast.NewURL(defaultCoord))
	s.coord, _ = location.Parse(s.Coord.String()) // Opening it reports a mistake.
	if s.storageIsDefault && s.coordInMemory() {
		s.Storage = holdfast.NewURL(memoryURL)
	}
	s.Storage = cmp.Or(s.Storage, holdfast.NewURL(defaultStorage))
	s.storage, _ = location.ParseStorage(s.Storage.String())
	a.logger().Info("settings", "coord", s.Coord, "storage", s.Storage, "cluster-id", s.ClusterID)
	return s, nil
}

// withoutStorage is for commands that use only the coordinator.
func (s settings) withoutStorage() settings {
	s.Storage, s.storageErr = holdfast.URL{}, nil
	return s
}

func (s settings) coordInMemory() bool   { return s.coord.Scheme == "mem" }
func (s settings) storageInMemory() bool { return s.storage.Scheme == "mem" }

// checkStorageExists fails for a named directory that is absent, and would pass for empty.
func (s settings) checkStorageExists() error {
	if dir := s.storage.Dir; dir != "" && !s.storageIsDefault {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the storage directory %s does not exist", dir)
		}
	}
	return nil
}

// embeddedDir is empty unless the coordinator is embedded etcd.
func (s settings) embeddedDir() string {
	if s.coord.Scheme != "embedded" {
		return ""
	}
	return s.coord.Options["dir"]
}

// embeddedIsNew tells whether opening the coordinator would create it. The directory
// alone does not tell: it may be a mount point.
func (s settings) embeddedIsNew() bool {
	dir, _ := location.ExpandHome(s.embeddedDir()) // Opening it reports a mistake.
	if dir == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(dir, "member")) // etcd's name for its data
	return errors.Is(err, fs.ErrNotExist)
}

// Kubernetes sets these for a service whose name starts with "holdfast".
var serviceVariablePattern = regexp.MustCompile(`_(PORT|SERVICE)(_|$)`)

func (a *app) warnOfUnknownVariables(loaded holdfast.Config) {
	known := config.Variables[holdfast.Config]()
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		holdsPassword := name == loaded.PasswordEnv || strings.Contains(a.flags.coord+loaded.Coord.String(), "="+name)
		if strings.HasPrefix(name, config.VariablePrefix) && !slices.Contains(known, name) && name != tokenVariable && !holdsPassword && !serviceVariablePattern.MatchString(name) {
			a.warn("%s is not a setting: did you mean %s?", name, suggest.Nearest(name, known))
		}
	}
}
