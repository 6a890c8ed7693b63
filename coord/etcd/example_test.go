package etcd_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/etcd"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
)

func Example() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: [jobs]
}

func run(ctx context.Context) error {
	// An embedded server stands in for a cluster.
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
	address, err := server.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}

	client, err := coord.NewClient(etcd.New(etcd.Config{Servers: []string{address}}), coord.WithRoot("/myapp"))
	if err != nil {
		return err
	}
	defer client.Close()
	session, err := client.NewSession(ctx)
	if err != nil {
		return err
	}
	if err := session.EnsurePath(ctx, "/jobs/first"); err != nil {
		return err
	}
	names, err := session.Children(ctx, "/")
	if err != nil {
		return err
	}
	fmt.Println(names)
	return nil
}
