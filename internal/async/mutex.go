package async

import (
	"context"
	"errors"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Mutex is a mutex whose wait ends with a context. The zero value is ready.
type Mutex struct {
	init   sync.Once
	locked chan struct{}
}

// Lock takes the mutex, or returns the context's error.
func (m *Mutex) Lock(ctx context.Context) error {
	select {
	case m.slot() <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryLock takes the mutex if that needs no wait.
func (m *Mutex) TryLock() bool {
	select {
	case m.slot() <- struct{}{}:
		return true
	default:
		return false
	}
}

func (m *Mutex) slot() chan struct{} {
	m.init.Do(func() { m.locked = make(chan struct{}, 1) })
	return m.locked
}

// Unlock releases the mutex.
func (m *Mutex) Unlock() { <-m.locked }

// The weights of a lock on a semaphore that acts as a read-write mutex.
const (
	shared    = 1
	exclusive = math.MaxInt64
)

// KeyedMutex is a read-write mutex for each key. Its waits are fair, and end
// with a context. The zero value is ready.
type KeyedMutex[K comparable] struct {
	init sync.Once
	all  *semaphore.Weighted // shared by the holders of single keys

	mu   sync.Mutex
	keys map[K]*keyLock
}

type keyLock struct {
	*semaphore.Weighted
	users int // holders and waiters
}

// Lock takes a key for the caller alone.
func (m *KeyedMutex[K]) Lock(ctx context.Context, key K) (unlock func(), _ error) {
	return m.lockKey(key, exclusive, waitFor(ctx))
}

// TryLock is Lock if that needs no wait.
func (m *KeyedMutex[K]) TryLock(key K) (unlock func(), ok bool) {
	unlock, err := m.lockKey(key, exclusive, func(s *semaphore.Weighted, weight int64) error {
		if !s.TryAcquire(weight) {
			return errTaken
		}
		return nil
	})
	return unlock, err == nil
}

var errTaken = errors.New("the lock is taken")

// acquirer is a way to take a semaphore.
type acquirer func(_ *semaphore.Weighted, weight int64) error

func waitFor(ctx context.Context) acquirer {
	return func(s *semaphore.Weighted, weight int64) error { return s.Acquire(ctx, weight) }
}

// RLock takes a key together with other callers of RLock.
func (m *KeyedMutex[K]) RLock(ctx context.Context, key K) (unlock func(), _ error) {
	return m.lockKey(key, shared, waitFor(ctx))
}

// LockAll takes every key at once.
func (m *KeyedMutex[K]) LockAll(ctx context.Context) (unlock func(), _ error) {
	if err := m.acquireAll(exclusive, waitFor(ctx)); err != nil {
		return nil, err
	}
	return func() { m.all.Release(exclusive) }, nil
}

func (m *KeyedMutex[K]) acquireAll(weight int64, acquire acquirer) error {
	m.init.Do(func() { m.all, m.keys = semaphore.NewWeighted(exclusive), map[K]*keyLock{} })
	return acquire(m.all, weight)
}

func (m *KeyedMutex[K]) lockKey(key K, weight int64, acquire acquirer) (unlock func(), _ error) {
	if err := m.acquireAll(shared, acquire); err != nil {
		return nil, err
	}
	m.mu.Lock()
	l := m.keys[key]
	if l == nil {
		l = &keyLock{Weighted: semaphore.NewWeighted(exclusive)}
		m.keys[key] = l
	}
	l.users++
	m.mu.Unlock()
	leave := func() {
		m.mu.Lock()
		if l.users--; l.users == 0 {
			delete(m.keys, key)
		}
		m.mu.Unlock()
		m.all.Release(shared)
	}
	if err := acquire(l.Weighted, weight); err != nil {
		leave()
		return nil, err
	}
	return func() { l.Release(weight); leave() }, nil
}
