package embedded_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
)

func Example() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: hello
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	server, err := embedded.Start(ctx, embedded.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer server.Close()
	client, err := coord.NewClient(server.Driver(), coord.WithRoot("/myapp"))
	if err != nil {
		return err
	}
	defer client.Close()

	session, err := client.NewSession(ctx)
	if err != nil {
		return err
	}
	if _, err := session.Commit(ctx, coord.Create("/greeting", []byte("hello"))); err != nil {
		return err
	}
	node, err := session.Get(ctx, "/greeting")
	if err != nil {
		return err
	}
	fmt.Println(string(node.Data))
	return nil
}

func TestOneLineStart(t *testing.T) {
	client, err := coord.Open(t.Context(), embedded.StartTest(t).URL("/myapp"))
	require.NoError(t, err)
	defer client.Close()
	session, err := client.NewSession(t.Context())
	require.NoError(t, err)
	require.NoError(t, session.Sync(t.Context()))
}
