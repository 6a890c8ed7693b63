package location

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
)

var hostListPattern = regexp.MustCompile(`^[^/]*[^/:]:\d+\s*(,[^/]*)?([/?].*)?$`)

// IsHostList tells whether raw has the form of a ZooKeeper connect string:
// host:port, any further hosts, and an optional path.
func IsHostList(raw string) bool {
	return hostListPattern.MatchString(strings.TrimSpace(raw))
}

var unitPattern = regexp.MustCompile(`[a-zµ]+`)

var unitWords = map[string]string{
	"milli": "ms", "millis": "ms", "millisecond": "ms", "milliseconds": "ms",
	"sec": "s", "secs": "s", "second": "s", "seconds": "s",
	"min": "m", "mins": "m", "minute": "m", "minutes": "m",
	"hr": "h", "hrs": "h", "hour": "h", "hours": "h",
}

var splitNumberPattern = regexp.MustCompile(`\d\s+\d`)

// ParseDuration reads a positive duration as people type it: "10s", "10 s",
// "10 Seconds". A bare number is refused, since its unit would be a guess.
func ParseDuration(text string) (time.Duration, error) {
	compact := strings.Join(strings.Fields(strings.ToLower(text)), "")
	d, err := time.ParseDuration(unitPattern.ReplaceAllStringFunc(compact, func(unit string) string {
		if short, ok := unitWords[unit]; ok {
			return short
		}
		return unit
	}))
	if err != nil || d <= 0 || splitNumberPattern.MatchString(text) {
		return 0, fmt.Errorf("%q is not a positive duration with a unit, such as 10s or 500ms", text)
	}
	return d, nil
}

// ExpandHome replaces a leading "~/" with the home directory, since no shell does
// that for a path in a URL or a configuration file.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("expand %q: %w", path, err)
	}
	return home + path[1:], nil
}
