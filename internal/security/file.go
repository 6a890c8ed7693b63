package security

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
)

// maxFileSize is far above a bundle of every public authority.
const maxFileSize = 4 << 20

// readText reads the file that an option names, as UTF-8 without a byte order mark.
func readText(option, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", option, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", option, err)
	case len(content) > maxFileSize:
		return "", fmt.Errorf("%s %s is over %d MiB", option, path, maxFileSize>>20)
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		return decodeUTF16(content[2:], binary.LittleEndian), nil
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		return decodeUTF16(content[2:], binary.BigEndian), nil
	}
	return string(bytes.TrimPrefix(content, []byte("\xef\xbb\xbf"))), nil
}

func decodeUTF16(content []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(content)/2)
	for i := range units {
		units[i] = order.Uint16(content[2*i:])
	}
	return string(utf16.Decode(units))
}
