package topology_test

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/coord"
	_ "github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/topology"
)

func Example() {
	ctx := context.Background()
	client, err := coord.Open(ctx, "mem:///myapp")
	if err != nil {
		panic(err)
	}
	defer client.Close()

	// The operator's part, which "holdfast topology" also does.
	session, _ := client.NewSession(ctx)
	cluster, _ := topology.New(session, "clickstream")
	if err := cluster.DefineTasks(ctx, 1); err != nil {
		panic(err)
	}

	me := topology.Identity{ID: "node-1", Host: "node-1.example:7000"}
	err = topology.Run(ctx, client, "clickstream", me, func(ctx context.Context, claim *topology.Claim) error {
		clicks := topology.Stream{Name: "clicks", Partitioning: "hash", KeyFinder: "user.id"}
		if err := claim.Topology().UseStream(ctx, "counter", clicks); err != nil {
			return err
		}
		fmt.Println("processing partition", claim.Task().Partition)

		// This write fails if another node has taken the task.
		_, err := claim.Session().Commit(ctx, claim.Guard(), coord.Create("/offset-0", []byte("42")))
		return err
	})
	fmt.Println(err)
	// Output:
	// processing partition 0
	// <nil>
}
