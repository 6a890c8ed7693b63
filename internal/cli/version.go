package cli

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// buildVersion relies on the go command, which records the module's version, or one
// made from the commit.
func buildVersion() version {
	v := version{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		v.Version = info.Main.Version
	}
	return v
}

func (a *app) versionCommand() *cobra.Command {
	return a.action(&cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  holdfast version --json",
	}, func(context.Context, []string) error {
		v := buildVersion()
		return a.report(v, func() { a.println("holdfast %s %s %s", v.Version, v.Go, v.Platform) })
	})
}
