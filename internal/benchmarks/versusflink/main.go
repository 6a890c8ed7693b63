// Command versusflink times Flink's ZooKeeperStateHandleStore and package
// handlestore on the same ZooKeeper and the same work, and prints their ratios.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/proxy"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

const (
	payloadBytes = 1024
	warmUpBatch  = 100
)

var (
	entries = flag.Int("entries", 1000, "entries in a round")
	rounds  = flag.Int("rounds", 3, "rounds to take the median of")
	warmUp  = flag.Int("warmup", 2000, "entries that each store takes through every operation first")
	profile = flag.String("cpuprofile", "", "write a CPU profile of the rounds to this `file`")
)

// timings gives the time of one call of each operation.
type timings map[string]time.Duration

// contender takes n entries through every operation, on the ZooKeeper at addr.
type contender struct {
	name   string
	sample func(ctx context.Context, addr string, n int) (timings, error)
}

// route is a way to the server, named for the round-trip time that it adds.
type route struct{ name, addr string }

func main() {
	flag.Parse()
	if *entries < 1 || *rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "versusflink:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "versusflink")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := zookeeper.Start(zookeeper.Options{Production: true})
	if err != nil {
		return err
	}
	defer server.Stop()
	distant, err := proxy.Start(server.Addr())
	if err != nil {
		return err
	}
	defer distant.Close()
	distant.SetDelay(time.Millisecond)
	peer, err := startFlinkPeer(ctx, dir)
	if err != nil {
		return err
	}
	defer peer.stop()

	contenders := []contender{
		{flinkName, peer.sample},
		{oursName, ours{"file://" + dir + "/unsynced?sync=false"}.sample},
		{durableName, ours{"file://" + dir + "/durable"}.sample},
	}
	for done := 0; done < *warmUp; done += warmUpBatch {
		for _, c := range contenders {
			if _, err := c.sample(ctx, server.Addr(), warmUpBatch); err != nil {
				return fmt.Errorf("warm up %s: %w", c.name, err)
			}
		}
	}
	return race(ctx, contenders, []route{{"0ms", server.Addr()}, {"2ms", distant.Addr()}})
}

func race(ctx context.Context, contenders []contender, routes []route) error {
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	measured := results{}
	for round := range *rounds {
		for _, r := range routes {
			for _, c := range contenders {
				fmt.Fprintf(os.Stderr, "round %d of %d, %s: %s\n", round+1, *rounds, r.name, c.name)
				if err := settleDisk(ctx); err != nil {
					return err
				}
				sample, err := c.sample(ctx, r.addr, *entries)
				if err != nil {
					return fmt.Errorf("%s: %w", c.name, err)
				}
				measured.add(c.name, r.name, sample)
			}
		}
	}
	return measured.print(os.Stdout, routes)
}

// settleDisk keeps a contender from paying for the files that the one before it
// deleted. For five seconds after that is synced, ext4 without a journal steps
// over each of their inodes whenever it makes a file.
func settleDisk(ctx context.Context) error {
	if err := exec.CommandContext(ctx, "sync").Run(); err != nil {
		return err
	}
	time.Sleep(6 * time.Second)
	return nil
}
