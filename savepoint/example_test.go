package savepoint_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/savepoint"
)

func Example() {
	if err := saveAndRestore(context.Background(), blob.NewMemory()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// savepoints/metadata/my-job1
	// offset=42
}

func saveAndRestore(ctx context.Context, bucket blob.Bucket) error {
	store, err := savepoint.New(bucket, savepoint.Options{})
	if err != nil {
		return err
	}
	_, err = store.Write(ctx, "savepoints/_datasplit_/my-job1", savepoint.Contents{
		JobID: "my-job1",
		Files: map[string]savepoint.Source{"offsets": savepoint.Bytes([]byte("offset=42"))},
	})
	if err != nil {
		return err
	}

	entries, err := store.List(ctx, "savepoints/_datasplit_/my-job1") // One request.
	if err != nil {
		return err
	}
	newest, err := store.Open(ctx, entries[0].Path)
	if err != nil {
		return err
	}
	fmt.Println(path.Dir(path.Dir(newest.Path)))
	r, err := newest.Get(ctx, "offsets")
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(os.Stdout, r) // Fails at the end if the checksum is wrong.
	return err
}
