package memfake_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/memfake"
)

func Example() {
	ctx := context.Background()
	fake := memfake.New()
	client, err := coord.NewClient(fake)
	if err != nil {
		panic(err)
	}
	defer client.Close()
	session, err := client.NewSession(ctx)
	if err != nil {
		panic(err)
	}

	if err := fake.Expire(session.ID()); err != nil {
		panic(err)
	}
	<-session.Done()
	fmt.Println(errors.Is(session.Err(), coord.ErrSessionEnded))
	// Output: true
}
