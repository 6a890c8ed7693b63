package memfake

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
)

func init() {
	coord.Register(driver.Scheme{Name: "mem", Open: open})
}

var named = struct {
	sync.Mutex
	fakes map[string]*Fake
}{fakes: map[string]*Fake{}}

// Named returns the fake behind mem://name, which is made at first use and lasts
// as long as the process. The empty name gives a new fake each time.
func Named(name string) *Fake {
	if name == "" {
		return New()
	}
	named.Lock()
	defer named.Unlock()
	if named.fakes[name] == nil {
		named.fakes[name] = New()
	}
	return named.fakes[name]
}

func open(_ context.Context, target driver.Target) (driver.Driver, error) {
	if target.Username != "" || target.Password != "" {
		return nil, &driver.Error{Code: driver.Invalid, Err: errors.New("a mem:// URL takes no credentials")}
	}
	return Named(strings.Join(target.Hosts, ",")), nil
}
