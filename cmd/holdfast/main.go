// Holdfast stores, inspects and cleans up the recovery state of services, in
// ZooKeeper or etcd and in blob storage. Run "holdfast help" for its commands.
package main

import (
	"os"

	"github.com/holdfast/holdfast/internal/cli"
)

func main() { os.Exit(cli.Main()) }
