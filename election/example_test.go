package election_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/election"
)

func ExampleRun() {
	ctx := context.Background()
	client, err := coord.NewClient(memfake.New())
	if err != nil {
		log.Fatal(err)
	}
	err = election.Run(ctx, client, "/billing", "10.0.0.1:7000", func(ctx context.Context, term *election.Term) error {
		// The guard refuses this write if another process has taken over.
		_, err := term.Session().Commit(ctx, term.Guard(), coord.Create("/invoices-sent", nil))
		return err
	})
	fmt.Println(errors.Join(err, client.Close()))
	// Output: <nil>
}

func ExampleCampaign() {
	ctx := context.Background()
	client := must(coord.NewClient(memfake.New()))
	defer client.Close()
	session := must(client.NewSession(ctx))

	term := must(election.Campaign(ctx, session, "/billing", "10.0.0.1:7000"))
	fmt.Println(must(election.Current(ctx, session, "/billing")).Address)

	_ = term.Resign(ctx)
	_, err := session.Commit(ctx, term.Guard(), coord.Create("/invoices-sent", nil))
	fmt.Println(errors.Is(err, coord.ErrFenced))
	// Output:
	// 10.0.0.1:7000
	// true
}
