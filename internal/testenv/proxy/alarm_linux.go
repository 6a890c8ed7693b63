package proxy

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// newAlarm returns a function that waits until a time or the link's end. Go's
// timers round up to a millisecond on Linux, which would double a short delay;
// a kernel timer does not.
func (l *link) newAlarm() func(due time.Time) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return l.sleepCoarsely
	}
	timer := os.NewFile(uintptr(fd), "timer")
	l.own(timer)
	raw, err := timer.SyscallConn()
	if err != nil {
		return l.sleepCoarsely
	}
	return func(due time.Time) {
		wait := time.Until(due)
		if wait <= 0 {
			return
		}
		var setErr error
		err := raw.Control(func(fd uintptr) {
			setErr = unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil)
		})
		if err == nil && setErr == nil {
			var expirations [8]byte
			_, _ = timer.Read(expirations[:]) // Fails only at the link's end.
		}
		l.sleepCoarsely(due)
	}
}
