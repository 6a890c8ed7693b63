package handlestore_test

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	_ "github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/handlestore"
)

type Offsets map[string]int64

func saveAndRecover(ctx context.Context, session *coord.Session, bucket blob.Bucket) error {
	store, err := handlestore.New(session, handlestore.JSON[Offsets](), handlestore.Config{
		Path: "/offsets", Bucket: bucket, Prefix: "offsets",
	})
	if err != nil {
		return err
	}
	defer store.Close()

	if _, err := store.AddAndLock(ctx, "orders", Offsets{"partition-0": 42}); err != nil {
		return err
	}

	// After a crash, any process can recover every entry.
	entries, err := store.GetAllAndLock(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		offsets, err := entry.Value(ctx)
		if err != nil {
			return err
		}
		fmt.Println(entry.Name, offsets)
	}
	return nil
}

func Example() {
	ctx := context.Background()
	client, err := coord.Open(ctx, "mem:///myapp")
	if err != nil {
		panic(err)
	}
	defer client.Close()
	session, err := client.NewSession(ctx)
	if err != nil {
		panic(err)
	}
	if err := saveAndRecover(ctx, session, blob.NewMemory()); err != nil {
		panic(err)
	}
	// Output: orders map[partition-0:42]
}
