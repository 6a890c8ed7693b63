package coord_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/memfake"
)

func TestOpenPassesTheURLToItsBackend(t *testing.T) {
	var got driver.Target
	coord.Register(driver.Scheme{Name: "zk", Options: []string{"acl"}, Open: func(_ context.Context, target driver.Target) (driver.Driver, error) {
		got = target
		return memfake.New(), nil
	}})
	for _, url := range []string{
		"zk://me:p%2Fw@a:2181,[::1]:2181/my%20app/caf%C3%A9?session-timeout=4s&acl=creator",
		" ZK://me:p%2Fw@a:2181, [::1]:2181//my app/café/?ACL=creator&Session-Timeout=4 s\n",
		"me:p%2Fw@a:2181,[::1]:2181/my app/café?session-timeout=4000ms&acl=creator",
	} {
		client, err := coord.Open(t.Context(), url)
		require.NoError(t, err, url)
		assert.Equal(t, "/my app/café", client.Root())
		assert.Equal(t, []string{"a:2181", "[::1]:2181"}, got.Hosts)
		assert.Equal(t, "me p/w", got.Username+" "+got.Password)
		assert.Equal(t, map[string]string{"acl": "creator"}, got.Options)
		s, err := client.NewSession(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 4*time.Second, s.Timeout())
		require.NoError(t, client.Close())
	}
}

func TestOpenExplainsABadURL(t *testing.T) {
	for url, want := range map[string]string{
		"":                               "does not start with a scheme",
		"etcd://a:2379":                  `add it with: import _ "github.com/holdfast/holdfast/coord/etcd"`,
		"redis://me:hunter2@a":           `unknown scheme "redis" (linked: mem`,
		"mem://x?sesion-timeout=1s":      `did you mean "session-timeout"?`,
		"mem://x?session-timeout=10":     `session-timeout: "10" is not a positive duration`,
		"mem://x?connect-timeout=-1s":    "connect-timeout",
		"mem://x/a/../b":                 "reserved",
		"mem://x/zookeeper":              "reserved for the server",
		"mem://me:hunter2/hunter2@x/app": "%2F",
		"mem://me:?hunter2@x":            "%3F",
		"mem://:hunter2/x@x":             "%2F",
		"mem://me:hunter2?hunter2@x/app": "%3F",
	} {
		_, err := coord.Open(t.Context(), url)
		require.ErrorIs(t, err, coord.ErrInvalid, url)
		assert.Contains(t, err.Error(), want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotContains(t, err.Error(), "\n")
	}
}
