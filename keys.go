package holdfast

import (
	"encoding"
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/internal/yamlfile"
)

// field is one field of a Config under its key.
type field struct {
	key   string
	value encoding.TextUnmarshaler
}

func (c *Config) fields() []field {
	return []field{
		{"coord", &c.Coord},
		{"storage", &c.Storage},
		{"cluster-id", (*plainText)(&c.ClusterID)},
		{"session-timeout", &c.SessionTimeout},
		{"connect-timeout", &c.ConnectTimeout},
		{"username", (*plainText)(&c.Username)},
		{"password", &c.Password},
		{"password-file", (*plainText)(&c.PasswordFile)},
		{"password-env", (*plainText)(&c.PasswordEnv)},
		{"acl", (*plainText)(&c.ACL)},
		{"tls", (*yesOrNo)(&c.TLS)},
		{"tls-ca", (*plainText)(&c.TLSCA)},
		{"tls-cert", (*plainText)(&c.TLSCert)},
		{"tls-key", (*plainText)(&c.TLSKey)},
		{"tls-server-name", (*plainText)(&c.TLSServerName)},
	}
}

func (f field) variable() string {
	return "HOLDFAST_" + strings.ToUpper(strings.ReplaceAll(f.key, "-", "_"))
}

// choosesPlace tells whether the field says where data goes. Left empty, as by a
// template that lacked a value, it would fall back to some other place.
func (f field) choosesPlace() bool {
	return f.key == "coord" || f.key == "storage" || f.key == "cluster-id"
}

func (f field) set(text string) error {
	if f.key == "password" {
		text = strings.TrimRight(text, "\r\n") // Spaces may be part of it.
	} else {
		text = yamlfile.Trim(text)
	}
	switch {
	case text == "" && f.choosesPlace():
		return errors.New("it has no value")
	case strings.ContainsAny(text, "\r\n"):
		return errors.New("the value has several lines")
	}
	return f.value.UnmarshalText([]byte(text))
}

var keySeparators = strings.NewReplacer("-", "", "_", "", " ", "", ".", "")

// foldKey makes cluster-id, cluster_id and ClusterID one key.
func foldKey(key string) string { return strings.ToLower(keySeparators.Replace(key)) }

type plainText string

func (t *plainText) UnmarshalText(text []byte) error {
	*t = plainText(text)
	return nil
}

type yesOrNo bool

func (b *yesOrNo) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case "true", "yes", "on", "1":
		*b = true
	case "false", "no", "off", "0", "":
		*b = false
	default:
		return fmt.Errorf("%q is neither true nor false", text)
	}
	return nil
}
