//go:build !linux

package proxy

import "time"

// newAlarm returns a function that waits until a time or the link's end.
func (l *link) newAlarm() func(due time.Time) { return l.sleepCoarsely }
