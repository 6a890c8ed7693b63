package etcd_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/etcd"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
	"github.com/holdfast/holdfast/internal/testenv/etcdtest"
)

func TestMain(m *testing.M) {
	etcdtest.ServeIfMember()
	goleak.VerifyTestMain(m)
}

// generous bounds every wait for something that must happen.
const generous = time.Minute

func testContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), generous)
	t.Cleanup(cancel)
	return ctx
}

// startServer returns the address of a new etcd.
func startServer(t *testing.T) string {
	t.Helper()
	address, err := embedded.StartTest(t).Listen("127.0.0.1:0")
	require.NoError(t, err)
	return address
}

// openSession opens a session that lives out the test with no keep-alive, and
// closes the driver afterwards.
func openSession(t *testing.T, d driver.Driver) driver.Session {
	t.Helper()
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	var s driver.Session
	require.NoError(t, retry(testContext(t), func(ctx context.Context) (err error) {
		s, err = d.OpenSession(ctx, 10*time.Minute)
		return err
	}))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_ = s.Close(ctx) // The test may have taken the server away.
	})
	return s
}

// retry repeats try as package coord would.
func retry(ctx context.Context, try func(context.Context) error) error {
	for {
		err := try(ctx)
		if code := driver.CodeOf(err); err == nil || ctx.Err() != nil || (code != driver.Unknown && code != driver.Unavailable) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// bareClient reads and writes keys behind the driver's back.
func bareClient(t testing.TB, address string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{address}, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func create(path, data string) driver.Op {
	return driver.Op{Kind: driver.Create, Path: path, Data: []byte(data)}
}

func ephemeral(path string) driver.Op { return driver.Op{Kind: driver.CreateEphemeral, Path: path} }

func set(path, data string, version int64) driver.Op {
	return driver.Op{Kind: driver.Set, Path: path, Data: []byte(data), Version: version}
}

func remove(path string) driver.Op {
	return driver.Op{Kind: driver.Delete, Path: path, Version: driver.AnyVersion}
}

func check(path string, version int64) driver.Op {
	return driver.Op{Kind: driver.Check, Path: path, Version: version}
}

func commit(t *testing.T, s driver.Session, ops ...driver.Op) {
	t.Helper()
	_, err := s.Commit(testContext(t), ops)
	require.NoError(t, err)
}

func requireCode(t *testing.T, want driver.Code, err error) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, want, driver.CodeOf(err), "%v", err)
}

// receive waits for a value or for the channel to close, and tells which.
func receive(t *testing.T, c <-chan struct{}) (open bool) {
	t.Helper()
	select {
	case _, open = <-c:
	case <-time.After(generous):
		require.FailNow(t, "nothing came")
	}
	return open
}

func driverFor(servers ...string) driver.Driver { return etcd.New(etcd.Config{Servers: servers}) }

// openCoord opens a session through package coord.
func openCoord(t testing.TB, url string, options ...coord.Option) *coord.Session {
	t.Helper()
	s, err := tryCoord(t, url, options...)
	require.NoError(t, err)
	return s
}

func tryCoord(t testing.TB, url string, options ...coord.Option) (*coord.Session, error) {
	t.Helper()
	defaults := []coord.Option{coord.WithConnectTimeout(generous), coord.WithSessionTimeout(generous)}
	client, err := coord.Open(testContext(t), url, append(defaults, options...)...)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = client.Close() }) // The test may have taken the server away.
	return client.NewSession(testContext(t))
}

func errorOf[T any](_ T, err error) error { return err }
