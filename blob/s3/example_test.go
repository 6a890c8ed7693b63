package s3_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"gocloud.dev/blob/memblob"

	"github.com/holdfast/holdfast/blob/s3"
)

func ExampleOpen() {
	ctx := context.Background()
	bucket, err := s3.Open(ctx, s3.Config{
		Bucket:    "state",
		Prefix:    "myapp",
		Endpoint:  "http://localhost:9000",
		PathStyle: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer bucket.Close()
}

func ExampleWrap() {
	ctx := context.Background()
	cloudBucket := memblob.OpenBucket(nil) // Or gcsblob, azureblob and so on.
	bucket, err := s3.Wrap(ctx, cloudBucket)
	if err != nil {
		log.Fatal(err)
	}
	defer bucket.Close()

	fmt.Println(bucket.Put(ctx, "greeting", strings.NewReader("hello")))
	// Output: <nil>
}
