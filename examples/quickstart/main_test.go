package main

import (
	"context"

	"github.com/holdfast/holdfast"
)

func Example() {
	config := holdfast.Config{Coord: holdfast.NewURL("mem://test/myapp"), Storage: holdfast.NewURL("mem://test")}
	for _, address := range []string{"first:7000", "second:7000"} {
		if err := serve(context.Background(), config, address); err != nil {
			panic(err)
		}
	}
	// Output:
	// going on from ""
	// going on from "how far it got"
}
