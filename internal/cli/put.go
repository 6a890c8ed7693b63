package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/cli/terminal"
)

func (a *app) putCommand() *cobra.Command {
	var allowStale bool
	var inlineBytes int
	command := a.action(&cobra.Command{
		Use:   "put NAME [FILE]",
		Short: "Store a file, or standard input, under a name",
		Long: `Store FILE under NAME, in place of any old value. Without FILE, or with "-", read
standard input.

The value is streamed, so it can be larger than memory. If put fails or is
interrupted, the old value stays. Of several puts at once, the last to finish wins.

With --inline-bytes, a value that is small enough needs no file. The first release of
holdfast cannot read such a value.`,
		Example: `  holdfast put notes README.md
  tar cz data | holdfast put backup`,
		SuggestFor:        []string{"add", "store", "write"},
		ValidArgsFunction: a.completeName,
	}, func(ctx context.Context, args []string) error { return a.put(ctx, args, allowStale, inlineBytes) })
	command.Flags().BoolVar(&allowStale, "allow-stale", false, allowStaleUsage)
	command.Flags().IntVar(&inlineBytes, "inline-bytes", 0, "keep a value of up to `N` bytes in the coordinator")
	return command
}

func (a *app) put(ctx context.Context, args []string, allowStale bool, inlineBytes int) error {
	if inlineBytes < 0 || inlineBytes > handlestore.MaxInlineBytes {
		return usagef("--inline-bytes must be from 0 to %d", handlestore.MaxInlineBytes)
	}
	name := args[0]
	s, err := a.settingsFor(name)
	if err != nil {
		return err
	}
	s.inlineBytes = inlineBytes
	if err := a.checkKeepsData(s); err != nil {
		return err
	}
	source := a.stdin
	if len(args) > 1 && args[1] != "-" {
		file, err := openInput(ctx, args[1])
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	return a.withValues(ctx, s, mayCreate, func(v values) error {
		if err := a.checkStorageFor(ctx, v, name, allowStale); err != nil {
			return err
		}
		if err := v.join(ctx); err != nil {
			return err
		}
		size, err := a.upload(ctx, v, name, source)
		if errors.Is(err, handlestore.ErrCorrupt) && !errors.Is(err, errors.ErrUnsupported) {
			return fmt.Errorf(`%w; "holdfast rm" removes a damaged entry`, err)
		}
		if err != nil {
			return err
		}
		return a.report(transferred{name, size}, func() {})
	})
}

// checkStorageFor keeps a put from quietly pointing an entry to where its other
// readers cannot follow.
func (a *app) checkStorageFor(ctx context.Context, v values, name string, allowStale bool) error {
	elsewhere, suspect := v.storedElsewhere(ctx, name), v.settings.storageIsSuspect()
	if elsewhere && !allowStale {
		if err := v.refuseStale(ctx); err != nil {
			return err
		}
	}
	switch {
	case elsewhere && suspect:
		return fmt.Errorf("refused: --storage is not set, and the present value of %q is not in %s: name the storage that its readers use", name, defaultStorage)
	case elsewhere:
		a.warn("the old value of %q is not in %s: readers that use other storage will not find the new one", name, v.settings.Storage)
	case suspect:
		a.warn("--storage is not set, so the value goes to %s and can be read only from this directory", defaultStorage)
	}
	return nil
}

func openInput(ctx context.Context, path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory: pack it first, as with tar", path)
	}
	file, err := await(ctx, func() (*os.File, error) { return os.Open(path) }) // It may be a FIFO.
	if err != nil {
		return nil, fmt.Errorf("%s: %w", withoutPassword(path), withoutPath(err))
	}
	return file, nil
}

func (a *app) upload(ctx context.Context, v values, name string, source io.Reader) (size int64, _ error) {
	meter := &terminal.Meter{Label: name}
	file, isFile := source.(*os.File)
	if isFile && terminal.Is(file) {
		a.say("reading the value from the terminal: end it with Ctrl-D, or give up with Ctrl-C")
	} else {
		if isFile {
			if info, err := file.Stat(); err == nil {
				meter.Total = info.Size()
			}
		}
		defer a.console.Progress(meter.Describe)()
	}
	_, err := v.PutAndLockFrom(ctx, name, io.TeeReader(&interruptibleReader{ctx: ctx, r: source}, meter))
	return meter.Done(), err
}
