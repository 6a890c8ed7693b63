//go:build real

package handlestore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	_ "github.com/holdfast/holdfast/coord/etcd"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
	_ "github.com/holdfast/holdfast/coord/postgres"
	_ "github.com/holdfast/holdfast/coord/zk"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

// Drivers merge concurrent reads, and a server limits the size of a reply.
func TestRealHundredsOfTheLargestInlineValues(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (url string){
		"zk":       func(t *testing.T) string { return zookeeper.New(t, zookeeper.Options{}).URL() },
		"postgres": func(t *testing.T) string { return pgtest.New(t).URL() },
		"etcd": func(t *testing.T) string {
			addr, err := embedded.StartTest(t).Listen("127.0.0.1:0")
			require.NoError(t, err)
			return "etcd://" + addr
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, err := coord.Open(t.Context(), start(t), coord.WithSessionTimeout(time.Minute))
			require.NoError(t, err)
			defer client.Close()
			open := func() *handlestore.Store[[]byte] {
				session, err := client.NewSession(t.Context())
				require.NoError(t, err)
				store, err := handlestore.New(session, handlestore.Bytes(), handlestore.Config{Path: "/s", Bucket: blob.NewMemory(), InlineBytes: handlestore.MaxInlineBytes})
				require.NoError(t, err)
				return store
			}
			valueOf := func(name string) []byte { return fmt.Appendf(nil, "%*s", handlestore.MaxInlineBytes, name) }
			const count = 600
			writer, reader := open(), open()
			require.NoError(t, async.ForEach(count, func(i int) error {
				_, err := writer.AddAndLock(t.Context(), fmt.Sprint(i), valueOf(fmt.Sprint(i)))
				return err
			}))
			require.NoError(t, writer.Close())

			entries, err := reader.GetAllAndLock(t.Context())
			require.NoError(t, err)
			values, err := handlestore.Values(t.Context(), entries)
			require.NoError(t, err)
			require.Len(t, values, count)
			for i, e := range entries {
				require.Equal(t, valueOf(e.Name), values[i])
			}
			require.NoError(t, reader.Close())
		})
	}
}
