package admin

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/holdfast/holdfast/internal/flinkfmt"
	"github.com/holdfast/holdfast/internal/location"
)

// address is where the storage lies, in the terms of Flink's pointers.
type address struct {
	flinkfmt.Location
	// query is the URL's options, with their "?".
	query string
}

func parseAddress(url string) (address, error) {
	if url == "" {
		return address{}, nil
	}
	u, err := location.Parse(url)
	switch {
	case errors.Is(err, location.ErrNoScheme):
		path, err := location.ExpandHome(url)
		if err != nil {
			return address{}, err
		}
		return localAddress(path)
	case err != nil:
		return address{}, err
	case u.Scheme == "file" && (u.Host == "" || strings.EqualFold(u.Host, "localhost")):
		return localAddress(systemPath(u.Path))
	case u.Scheme == "file":
		return localAddress(u.Host + u.Path)
	}
	a := address{Location: flinkfmt.NewLocation(u.Scheme, u.Host, u.Path)}
	if _, options, ok := strings.Cut(url, "?"); ok {
		a.query = "?" + options
	}
	return a, nil
}

func localAddress(path string) (address, error) {
	path, err := filepath.Abs(path)
	return address{Location: flinkfmt.NewLocation("file", "", "/"+strings.TrimPrefix(filepath.ToSlash(path), "/"))}, err
}

// systemPath drops the slash before a drive letter.
func systemPath(path string) string {
	if rest := strings.TrimPrefix(path, "/"); runtime.GOOS == "windows" && filepath.VolumeName(rest) != "" {
		return rest
	}
	return path
}

// encoded returns the directory in which Flink keeps blobs. It differs from a if
// the path holds a character that a URI must quote.
func (a address) encoded() address {
	a.Path = flinkfmt.EncodePath(a.Path)
	return a
}

// url returns what blob.Open takes.
func (a address) url() string {
	if a.Scheme == "file" {
		return systemPath(a.Path)
	}
	return a.Scheme + "://" + a.Host + flinkfmt.EncodePath(a.Path) + a.query
}

// is tells whether dir is this directory, perhaps through a symbolic link.
func (a address) is(dir flinkfmt.Location) bool {
	if dir == a.Location {
		return true
	}
	if a.Scheme != "file" || dir.Scheme != "file" || dir.Host != "" || strings.HasPrefix(dir.Path, "//") {
		return false
	}
	ours, err := os.Stat(systemPath(a.Path))
	theirs, theirErr := os.Stat(systemPath(dir.Path))
	return err == nil && theirErr == nil && os.SameFile(ours, theirs)
}
