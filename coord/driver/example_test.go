package driver_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/memfake"
)

// readOnly is a driver that refuses every commit.
type readOnly struct{ driver.Driver }

func (d readOnly) OpenSession(ctx context.Context, timeout time.Duration) (driver.Session, error) {
	s, err := d.Driver.OpenSession(ctx, timeout)
	if err != nil {
		return nil, err
	}
	return readOnlySession{s}, nil
}

type readOnlySession struct{ driver.Session }

func (readOnlySession) Commit(context.Context, []driver.Op) (int64, error) {
	return 0, &driver.Error{Code: driver.Denied, Err: errors.New("this driver only reads")}
}

// A driver classifies a failure, and package coord gives it a portable name.
func Example() {
	coord.Register(driver.Scheme{
		Name: "readonly",
		Open: func(context.Context, driver.Target) (driver.Driver, error) {
			return readOnly{memfake.New()}, nil
		},
	})

	ctx := context.Background()
	client, _ := coord.Open(ctx, "readonly:///myapp")
	defer client.Close()
	session, _ := client.NewSession(ctx)
	_, err := session.Commit(ctx, coord.Create("/a", nil))
	fmt.Println(errors.Is(err, coord.ErrDenied))
	// Output: true
}
