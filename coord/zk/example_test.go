package zk_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"os"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/memfake/zkserver"
	"github.com/holdfast/holdfast/coord/zk"
)

func Example() {
	if err := greetOnZooKeeper(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: hello
}

func greetOnZooKeeper(ctx context.Context) error {
	server, err := zkserver.Listen("127.0.0.1:0") // Stands in for a real ensemble.
	if err != nil {
		return err
	}
	defer server.Close()

	client, err := coord.Open(ctx, "zk://"+server.Addr()+"/myapp")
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
	fmt.Println(string(node.Data))
	return err
}

func ExampleNew() {
	config := zk.Config{
		Servers:     []string{"zk1.example:2281", "zk2.example:2281", "zk3.example:2281"},
		TLS:         &tls.Config{MinVersion: tls.VersionTLS12},
		Credentials: zk.Digest("myapp", os.Getenv("ZK_PASSWORD")),
		ACL:         zk.ACLCreator,
	}
	client, err := coord.NewClient(zk.New(config), coord.WithRoot("/myapp"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	fmt.Println(config.Credentials)
	// Output: digest user "myapp"
}
