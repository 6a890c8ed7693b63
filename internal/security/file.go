package security

import (
	"fmt"

	"github.com/holdfast/holdfast/internal/textfile"
)

// readText reads the file that an option names.
func readText(option, path string) (string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", option, err)
	}
	return text, nil
}
