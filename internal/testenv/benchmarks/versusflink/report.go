package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

const (
	flinkName   = "flink"
	oursName    = "holdfast sync=false"
	durableName = "holdfast durable"
)

// targets are the least ratios that we hold ourselves to, route by route.
var targets = []struct {
	operation string
	ratios    [2]float64
	against   string // the contender whose time is ours
}{
	{"Checkpoint", [2]float64{3.0, 5.5}, oursName},
	{"AddInline", [2]float64{1.7, 2.0}, durableName},
	{"GetAllAndLockRetrieve", [2]float64{20, 100}, oursName},
	{"ReleaseAll", [2]float64{25, 100}, oursName},
	{"AddAndLock", [2]float64{1.0, 1.8}, oursName},
	{"Replace", [2]float64{1.2, 2.4}, oursName},
	{"CheckpointCycle", [2]float64{1.2, 1.9}, oursName},
	{"GetAllAndLock", [2]float64{0.9, 0.9}, oursName},
	{"GetAndLock", [2]float64{0.9, 0.9}, oursName},
	{"Exists", [2]float64{0.9, 0.9}, oursName},
	{"ReleaseAndTryRemove", [2]float64{0.9, 0.9}, oursName},
}

type series struct{ contender, route, operation string }

type results map[series][]time.Duration

func (r results) add(contender, route string, s sample) {
	for operation, total := range s {
		key := series{contender, route, operation}
		r[key] = append(r[key], total.elapsed/time.Duration(total.calls))
	}
}

func (r results) median(contender, route, operation string) time.Duration {
	sorted := slices.Sorted(slices.Values(r[series{contender, route, operation}]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r results) print(w io.Writer, routes []route) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "ms per call\tRTT\t%s\t%s\t%s\tratio\tdurable ratio\ttarget\n", flinkName, oursName, durableName)
	ratioLines := "\n"
	for _, target := range targets {
		for i, route := range routes {
			ms := func(contender string) float64 {
				return r.median(contender, route.name, target.operation).Seconds() * 1000
			}
			// Rounded down, so that a near miss never prints as a hit.
			ratio := math.Floor(100*ms(flinkName)/ms(target.against)) / 100
			verdict := "met"
			if ratio < target.ratios[i] {
				verdict = "MISSED"
			}
			fmt.Fprintf(table, "%s\t%s\t%.3f\t%.3f\t%.3f\t%.2f\t%.2f\t%g %s\n", target.operation, route.name,
				ms(flinkName), ms(oursName), ms(durableName), ratio, ms(flinkName)/ms(durableName), target.ratios[i], verdict)
			ratioLines += fmt.Sprintf("ratio %s %s %.2f\n", target.operation, route.name, ratio)
		}
	}
	fmt.Fprint(table, ratioLines)
	return table.Flush()
}
