// Command versusflink times Flink's ZooKeeper stores, and packages handlestore
// and ha, on the same ZooKeeper and the same work, and prints their ratios.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"time"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/testenv/proxy"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

const (
	payloadBytes = 1024
	callsPerTurn = 50
	warmUpBatch  = 100
)

var (
	entries = flag.Int("entries", 1000, "entries in a round")
	rounds  = flag.Int("rounds", 3, "rounds to take the median of")
	warmUp  = flag.Int("warmup", 2000, "entries that each store takes through every operation first")
	profile = flag.String("cpuprofile", "", "write a CPU profile of the rounds to this `file`")
)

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

	spreadSubdirectories(dir)
	r := race{dir: dir, contenders: []contender{
		{flinkName, peer.sample},
		{oursName, ours{blob.DirOptions{NoSync: true}}.sample},
		{durableName, ours{}.sample},
	}}
	for done := 0; done < *warmUp; done += warmUpBatch {
		if _, err := r.round(ctx, server.Addr(), warmUpBatch); err != nil {
			return fmt.Errorf("warm up: %w", err)
		}
	}
	return measure(ctx, r, []route{{"0ms", server.Addr()}, {"2ms", distant.Addr()}})
}

func measure(ctx context.Context, r race, routes []route) error {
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
		for _, route := range routes {
			fmt.Fprintf(os.Stderr, "round %d of %d, %s\n", round+1, *rounds, route.name)
			samples, err := r.round(ctx, route.addr, *entries)
			if err != nil {
				return err
			}
			for contender, sample := range samples {
				measured.add(contender, route.name, sample)
			}
		}
	}
	return measured.print(os.Stdout, routes)
}
