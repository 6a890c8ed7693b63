// Command stream sends a gigabyte to the bucket at a URL, reads it back, and prints
// its own peak memory in bytes. It is a program because the race detector would
// multiply that figure.
package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/holdfast/holdfast/blob"
	_ "github.com/holdfast/holdfast/blob/s3"
)

const size = 1 << 30

func main() {
	if err := roundTrip(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
	// Unlike getrusage, this leaves out the parent's memory before the exec.
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		log.Fatal(err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
		log.Fatal(err)
	}
	fmt.Print(kibibytes << 10)
}

func roundTrip(ctx context.Context, url string) error {
	bucket, err := blob.Open(ctx, url)
	if err != nil {
		return err
	}
	defer bucket.Close()
	sent, received := crc32.NewIEEE(), crc32.NewIEEE()
	if err := bucket.Put(ctx, "large", io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent)); err != nil {
		return err
	}
	r, err := bucket.Get(ctx, "large")
	if err != nil {
		return err
	}
	defer r.Close()
	n, err := io.Copy(received, r)
	if err == nil && (n != size || sent.Sum32() != received.Sum32()) {
		err = fmt.Errorf("%d bytes came back, and they differ", n)
	}
	return err
}
