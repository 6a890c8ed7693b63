package projectcheck

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// layers lists the packages from the bottom up. A package may depend only on those
// of earlier rows. A name that ends in "/..." also stands for the packages below it
// that have no place of their own, which may depend on each other.
var layers = [][]string{
	{"coord/driver", "internal/async", "internal/recipe/oneshot", "internal/text/...", "internal/faultrule", "internal/format/randid", "internal/format/rootstate"},
	{"internal/config/location", "internal/config/yamlfile", "coord/internal/..."},
	{"blob", "internal/config", "internal/config/security", "coord/memfake/internal/..."},
	{"coord", "blob/s3", "blob/blobfaults", "coord/zk/internal/...", "coord/postgres/internal/..."},
	{"coord/zk", "coord/etcd", "coord/postgres", "coord/memfake", "coord/faults", "telemetry", "layout"},
	{"internal/faultrule/faulty", "coord/etcd/embedded", "coord/memfake/zkserver", "internal/format", "internal/recipe/failure", "internal/recipe/rotation", "internal/cluster/nodetree"},
	{"internal/cluster/stale"},
	{"internal/recipe", "internal/flink/...", "handlestore", "savepoint"},
	{"internal/recipe/..."},
	{"election", "lock", "group", "internal/cluster"},
	{"topology", "ha", "admin/internal/scan"},
	{"admin/checkpoints"},
	{"admin/internal/holdfast", "admin/internal/flink"},
	{"admin", "migrate/..."},
	{".", "admin/kubernetes/..."},
	{"sim/..."},
	{"internal/cli/..."},
	{"internal/testenv/...", "conformance/internal/..."},
	{"blob/blobtest", "conformance", "cmd/...", "examples/..."},
}

var backends = []string{"coord/zk", "coord/etcd", "coord/etcd/embedded", "coord/postgres", "coord/memfake", "coord/memfake/zkserver", "blob/s3"}

// The places that may name a backend, and those that may link test support.
var (
	programPlaces = []string{"cmd/...", "examples/...", "internal/cli/...", "internal/testenv/...", "sim/..."}
	testPlaces    = []string{"internal/testenv/...", "blob/blobtest", "conformance"}
)

// placeOf returns the longest name in layers that stands for path, and its row.
func placeOf(path string) (place string, row int) {
	for i, layer := range layers {
		for _, name := range layer {
			tree, isTree := strings.CutSuffix(name, "/...")
			if (path == tree || isTree && strings.HasPrefix(path, tree+"/")) && len(name) > len(place) {
				place, row = name, i
			}
		}
	}
	return place, row
}

func TestImportsPointDownwards(t *testing.T) {
	for _, p := range listPackages(t, "./...") {
		path, _ := inModule(p.ImportPath)
		place, row := placeOf(path)
		assert.NotEmpty(t, place, "give %s a place in layers", path)
		for _, dep := range p.Deps {
			depPath, ours := inModule(dep)
			if !ours {
				continue
			}
			if depPlace, depRow := placeOf(depPath); depPlace != place {
				assert.Less(t, depRow, row, "%s depends on %s, which is not below it", path, depPath)
			}
			if !slices.Contains(testPlaces, place) {
				assert.NotContains(t, depPath, "internal/testenv", "%s links test support", path)
			}
			if slices.Contains(backends, depPath) && !slices.Contains(programPlaces, place) {
				assert.True(t, strings.HasPrefix(path, depPath+"/"), "%s names the backend %s", path, depPath)
			}
		}
	}
}

func TestInternalHasAtMostTenFolders(t *testing.T) {
	assert.LessOrEqual(t, len(glob(t, moduleRoot, "internal", "*")), 10)
}

// An allow list, so that no gRPC, etcd, cloud SDK or test library can slip in.
func TestSmallProgramsLinkLittle(t *testing.T) {
	programs := []struct {
		name             string
		imports, allowed []string
	}{
		{"zk and handlestore", []string{"./coord/zk", "./handlestore"}, []string{"github.com/go-zookeeper/zk"}},
		{"services", []string{"./lock", "./group", "./ha", "./topology", "./savepoint"}, nil},
		{"postgres", []string{"./coord/postgres", "./lock", "./group"}, []string{"github.com/jackc/", "golang.org/x/crypto/"}},
		{"admin", []string{"./admin"}, []string{"github.com/dustin/go-humanize"}},
		{"fakes", []string{"./coord/memfake/zkserver", "./coord/faults", "./blob/blobfaults"}, nil},
		{"configuration", []string{"."}, []string{"go.yaml.in/yaml/"}},
	}
	for _, program := range programs {
		t.Run(program.name, func(t *testing.T) {
			allowed := append([]string{module, "golang.org/x/sync/", "golang.org/x/sys/", "golang.org/x/term", "golang.org/x/text/"}, program.allowed...)
			for _, p := range listPackages(t, append([]string{"-deps"}, program.imports...)...) {
				isAllowed := slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(p.ImportPath, prefix) })
				assert.True(t, p.Standard || isAllowed, "it links %s", p.ImportPath)
				assert.NotEqual(t, "testing", p.ImportPath)
			}
		})
	}
}
