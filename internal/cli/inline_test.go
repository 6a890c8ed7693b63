package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnInlineValueIsShownAndRead(t *testing.T) {
	s := newSite(t)
	for name, value := range map[string]string{"small": "abc", "large": "abcd"} {
		require.Equal(t, exitDone, s.runWith(strings.NewReader(value), "put", name, "--inline-bytes", "3").status)
		assert.Equal(t, value, s.ok("get", name))
	}
	assert.Regexp(t, `(?s)large +4 B +default/state/.*small +3 B +inline +not held`, s.ok("status"))
	assert.Equal(t, 1, strings.Count(s.ok("status", "--json"), `"file":`))
	assert.Regexp(t, `small +3 B +ok`, s.ok("ls", "-l"))
	assert.Regexp(t, `"size": 3,\s+"key": "",\s+"state": "ok"`, s.ok("ls", "--json"))
	assert.Contains(t, s.ok("tree", "--data"), `"data":"YWJj"`)
	s.ok("check", "--verify")

	s.put("small", "xyz")
	assert.NotContains(t, s.ok("status"), "inline", "a put without the flag makes a file")
}

func TestPutRefusesABadInlineLimit(t *testing.T) {
	for _, limit := range []string{"-1", "16385"} {
		newSite(t).fails(exitUsage, "--inline-bytes", "put", "x", "--inline-bytes", limit)
	}
}
