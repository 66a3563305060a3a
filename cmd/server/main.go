// Command server runs Slipway.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/envflag"
	"github.com/slipway/slipway/internal/cli/version"
)

func main() {
	// The live heap is small and requests make much garbage, so at Go's default
	// the collector takes a quarter of the CPU to save a few megabytes.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(250)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process without draining
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "server",
		Short:             "Slipway gives out GKE clusters through an API",
		Long:              "Slipway gives out GKE clusters through an API.\n\nEvery flag is also a variable: --http-addr is SLIPWAY_HTTP_ADDR.",
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return envflag.Apply(cmd.Flags()) },
	}
	root.AddCommand(serveCommand(), devCommand(), doctorCommand(), checkConfigCommand(), migrateCommand(), afterRestoreCommand())
	return root
}
