package blobfaults_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/blob/blobfaults"
)

// A write that fails may still have been stored.
func Example() {
	ctx := context.Background()
	bucket := blobfaults.Wrap(blob.NewMemory())
	lostReply := bucket.FailAfter(blobfaults.When{Ops: blobfaults.Put, Times: 1})

	fmt.Println(bucket.Put(ctx, "state", strings.NewReader("hello")))
	info, _ := bucket.Stat(ctx, "state")
	fmt.Println(info.Size, "bytes stored; the fault fired", lostReply.Fired(), "time")
	// Output:
	// put ["state"]: injected bucket failure
	// 5 bytes stored; the fault fired 1 time
}

// A pause fixes the order of two goroutines without sleeping.
func ExampleBucket_PauseBefore() {
	ctx := context.Background()
	bucket := blobfaults.Wrap(blob.NewMemory())
	pause := bucket.PauseBefore(blobfaults.When{Ops: blobfaults.Put})
	done := make(chan error)
	go func() { done <- bucket.Put(ctx, "state", strings.NewReader("hello")) }()

	<-pause.Reached()
	_, err := bucket.Stat(ctx, "state")
	fmt.Println(err)
	pause.Release()
	fmt.Println(<-done)
	// Output:
	// blob: stat "state": no such key
	// <nil>
}
