package holdfast

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/internal/location"
)

// coordURL folds the other settings into the coordinator's URL, so that its scheme
// reads and checks them in one place. The result may hold a password.
func (c Config) coordURL() (string, error) {
	raw := c.Coord.text.reveal()
	u, err := location.Parse(raw)
	if errors.Is(err, location.ErrNoScheme) && location.IsHostList(raw) {
		u, err = location.Parse("zk://" + raw)
	}
	if errors.Is(err, location.ErrNoScheme) {
		err = fmt.Errorf("%w, as in zk://host:2181/myapp", err)
	}
	if err != nil {
		return "", fmt.Errorf("coord: %w", err)
	}

	var conflicts []string
	merge := func(key, inURL, setting string) string {
		if inURL != "" && setting != "" && !sameSetting(key, inURL, setting) {
			conflicts = append(conflicts, key)
		}
		return cmp.Or(inURL, setting)
	}
	u.Username = merge("username", u.Username, c.Username)
	u.Password = merge("password", u.Password, c.Password.text.reveal())
	for key, setting := range c.urlOptions() {
		if setting != "" {
			u.Options[key] = merge(key, u.Options[key], setting)
		}
	}
	switch {
	case conflicts != nil:
		return "", fmt.Errorf("%s has one value in the coord URL and another outside it: keep one", slices.Min(conflicts))
	case u.Username == "" && (!c.Password.IsZero() || c.PasswordFile+c.PasswordEnv != ""):
		return "", errors.New("there is a password but no username")
	}
	return formatURL(u), nil
}

func (c Config) urlOptions() map[string]string {
	options := map[string]string{
		"password-file":   c.PasswordFile,
		"password-env":    c.PasswordEnv,
		"acl":             c.ACL,
		"tls-ca":          c.TLSCA,
		"tls-cert":        c.TLSCert,
		"tls-key":         c.TLSKey,
		"tls-server-name": c.TLSServerName,
	}
	if c.TLS {
		options["tls"] = strconv.FormatBool(c.TLS)
	}
	if c.SessionTimeout != 0 {
		options["session-timeout"] = c.SessionTimeout.String()
	}
	if c.ConnectTimeout != 0 {
		options["connect-timeout"] = c.ConnectTimeout.String()
	}
	return options
}

func sameSetting(key, inURL, setting string) bool {
	if d, err := location.ParseDuration(inURL); err == nil && strings.HasSuffix(key, "-timeout") {
		inURL = d.String()
	}
	return inURL == setting
}

func formatURL(u location.URL) string {
	text := u.Scheme + "://"
	if u.Username+u.Password != "" {
		text += escape(u.Username) + ":" + escape(u.Password) + "@"
	}
	text += escape(u.Host) + strings.ReplaceAll(escape(u.Path), "%2F", "/") + "?"
	for _, name := range slices.Sorted(maps.Keys(u.Options)) {
		text += escape(name) + "=" + escape(u.Options[name]) + "&"
	}
	return text
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
