package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	known := []string{"coord", "storage", "cluster-id"}
	for word, want := range map[string]string{"cord": "coord", "STORGAE": "storage", "cluster_id": "cluster-id"} {
		assert.Equal(t, want, Nearest(word, known))
	}
	assert.Empty(t, Nearest("coord", nil))
}
