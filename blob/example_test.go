package blob_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/holdfast/holdfast/blob"
)

func Example() {
	if err := storeAndList(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// jobs/7/state 5
	// hello
}

func storeAndList(ctx context.Context) error {
	bucket, err := blob.Open(ctx, "mem://") // Or file:///var/lib/myapp, or s3://bucket/myapp.
	if err != nil {
		return err
	}
	defer bucket.Close()

	if err := bucket.Put(ctx, "jobs/7/state", strings.NewReader("hello")); err != nil {
		return err
	}
	for info, err := range bucket.List(ctx, "jobs") {
		if err != nil {
			return err
		}
		fmt.Println(info.Key, info.Size)
	}
	r, err := bucket.Get(ctx, "jobs/7/state")
	if err != nil {
		return err
	}
	defer r.Close()
	value, err := io.ReadAll(r)
	fmt.Println(string(value))
	return err
}
