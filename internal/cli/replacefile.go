package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// replaceFile puts what fill writes at path, and leaves path as it was if fill
// fails. A new file is private to its owner, as the stored value is.
func replaceFile(ctx context.Context, path string, fill func(io.Writer) error) error {
	failure := func(err error) error { return fmt.Errorf("write %s: %w", path, withoutPath(err)) }
	old, err := os.Stat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		// A device or a pipe must not be replaced.
		file, err := await(ctx, func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY, 0) })
		if err != nil {
			return failure(err)
		}
		return errors.Join(fill(outputWriter{interruptibleWriter(ctx, file)}), file.Close())
	}
	target := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}
	file, err := os.CreateTemp(filepath.Dir(target), ".holdfast-get-*")
	if err != nil {
		return failure(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(outputWriter{file}); err != nil {
		return err
	}
	if exists {
		_ = file.Chmod(old.Mode().Perm()) // Some file systems have no modes.
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return failure(err)
	}
	if err := os.Rename(file.Name(), target); err != nil {
		return failure(err)
	}
	return nil
}
