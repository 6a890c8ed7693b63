package projectcheck

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// layers lists the public packages from the bottom up. A package may depend only
// on those of earlier rows.
var layers = [][]string{
	{"coord/driver", "blob"},
	{"coord", "blob/s3", "blob/blobtest", "blob/blobfaults"},
	{"coord/zk", "coord/etcd", "coord/memfake", "coord/faults", "telemetry", "layout"},
	{"coord/etcd/embedded", "coord/memfake/zkserver", "handlestore", "election"},
	{"savepoint", "topology"},
	{"ha"},
	{"admin"},
	{"."},
	{"conformance"},
}

var backends = []string{"coord/zk", "coord/etcd", "coord/etcd/embedded", "coord/memfake", "coord/memfake/zkserver", "blob/s3"}

var testSuites = []string{"blob/blobtest", "conformance"}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, path) })
}

func TestImportsPointDownwards(t *testing.T) {
	for _, p := range listPackages(t, "./...") {
		if !p.isPublic() {
			continue
		}
		path, _ := inModule(p.ImportPath)
		assert.NotEqual(t, -1, layerOf(path), "give %s a place in layers", path)
		for _, dep := range p.Deps {
			depPath, ours := inModule(dep)
			if !ours {
				continue
			}
			assert.Less(t, layerOf(depPath), layerOf(path), "%s depends on %s, which is not below it", path, depPath)
			if !slices.Contains(testSuites, path) {
				assert.NotContains(t, depPath, "internal/testenv", "%s links test support", path)
			}
			if slices.Contains(backends, depPath) {
				assert.True(t, strings.HasPrefix(path, depPath+"/"), "%s names the backend %s", path, depPath)
			}
		}
	}
}

// An allow list, so that no gRPC, etcd, cloud SDK or test library can slip in.
func TestSmallProgramsLinkLittle(t *testing.T) {
	programs := []struct {
		name             string
		imports, allowed []string
	}{
		{"zk and handlestore", []string{"./coord/zk", "./handlestore"}, []string{"github.com/go-zookeeper/zk"}},
		{"services", []string{"./ha", "./topology", "./savepoint"}, nil},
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
