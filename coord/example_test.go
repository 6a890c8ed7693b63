package coord_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/coord"
	_ "github.com/holdfast/holdfast/coord/memfake" // or coord/zk, coord/etcd
)

func Example() {
	ctx := context.Background()
	client, err := coord.Open(ctx, "mem:///myapp") // or zk://a:2181,b:2181/myapp
	if err != nil {
		panic(err)
	}
	defer client.Close()
	session, err := client.NewSession(ctx)
	if err != nil {
		panic(err)
	}

	if _, err := session.Commit(ctx, coord.Create("/colour", []byte("red"))); err != nil {
		panic(err)
	}
	node, err := session.Get(ctx, "/colour")
	if err != nil {
		panic(err)
	}
	for _, colour := range []string{"green", "blue"} {
		_, err := session.Commit(ctx, coord.Set("/colour", []byte(colour), node.Version))
		fmt.Println(colour, err)
	}
	// Output:
	// green <nil>
	// blue set "/colour": version conflict
}

// A version cannot tell a node from one that was deleted and made again. A
// uniquely named child can.
func ExampleCheck() {
	ctx := context.Background()
	client, _ := coord.Open(ctx, "mem:///myapp")
	defer client.Close()
	session, _ := client.NewSession(ctx)

	_, _ = session.Commit(ctx, coord.Create("/job", nil), coord.Create("/job/run-7f3a", nil))
	node, _ := session.Get(ctx, "/job")

	// Someone else starts the job afresh, and its version is 0 again.
	_ = session.DeleteTree(ctx, "/job")
	_, _ = session.Commit(ctx, coord.Create("/job", nil), coord.Create("/job/run-c91e", nil))

	_, err := session.Commit(ctx,
		coord.Check("/job/run-7f3a", coord.AnyVersion),
		coord.Set("/job", []byte("done"), node.Version))
	fmt.Println(errors.Is(err, coord.ErrNotFound))
	// Output: true
}

func ExampleSession_Watch() {
	ctx := context.Background()
	client, _ := coord.Open(ctx, "mem:///myapp")
	defer client.Close()
	session, _ := client.NewSession(ctx)

	for node, err := range session.Watch(ctx, "/ready") {
		if err != nil {
			panic(err) // The context or the session has ended.
		}
		fmt.Println("ready:", node.Exists)
		if node.Exists {
			break
		}
		_, _ = session.Commit(ctx, coord.Create("/ready", nil))
	}
	// Output:
	// ready: false
	// ready: true
}
