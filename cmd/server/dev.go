package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli"
	"github.com/slipway/slipway/internal/demo"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/internal/server/localpg"
)

// dev is a whole Slipway on this machine: a database, a simulated GKE and the server.
type dev struct {
	config  server.Config
	simAddr string
	sim     gkesim.Options
	apply   string
	demo    bool
}

func devCommand() *cobra.Command {
	var (
		d    dev
		logs logFlags
	)
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run Slipway with a throwaway database and a simulated GKE",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if d.config.Log, err = logs.logger(); err != nil {
				return err
			}
			d.config.API, d.config.Worker, d.config.AllowAnonymous, d.config.InspectAll = true, true, true, true
			d.config.Reconcile.MaxCorrections = reconcile.DefaultMaxCorrections
			d.config.Reconcile.WritesPerMinute = reconcile.DefaultWritesPerMinute
			if err := d.check(); err != nil {
				return err
			}
			if err := d.run(cmd.Context(), cmd.OutOrStdout()); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	flags := cmd.Flags()
	commonFlags(flags, &d.config)
	logs.register(flags, "text", "warn")
	flags.StringVar(&d.simAddr, "sim-addr", "127.0.0.1:8085", "the address of the simulator")
	flags.DurationVar(&d.sim.OpTime, "op-time", 3*time.Second, "how long a simulated GKE operation takes")
	flags.BoolVar(&d.sim.AllowNoChannel, "allow-no-channel", false, "simulate an older customer, whose clusters may have no release channel")
	flags.StringVar(&d.apply, "apply", "", "a file or folder of clusters to create at the start")
	flags.BoolVar(&d.demo, "demo", false, "start with a fleet of 60 clusters, and a configuration of its own, to try rollouts on")
	cmd.MarkFlagsMutuallyExclusive("demo", "config")
	return cmd
}

// check refuses bad flags before the database takes its seconds to start.
func (d dev) check() error {
	if d.sim.OpTime < 0 {
		return fmt.Errorf("--op-time is %s; it must not be negative", d.sim.OpTime)
	}
	if d.apply != "" {
		if _, err := os.Stat(d.apply); err != nil {
			return fmt.Errorf("--apply: %w", err)
		}
	}
	return checkTuning(d.config.Reconcile)
}

// run serves until ctx ends. The server stops first, then what it depends on.
func (d dev) run(ctx context.Context, out io.Writer) (err error) {
	simListener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.simAddr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --sim-addr", err)
	}
	simCtx, stopSim := context.WithCancel(context.WithoutCancel(ctx))
	sim, simDone := gkesim.New(d.sim), make(chan error, 1)
	go func() { simDone <- sim.Serve(simCtx, simListener) }()
	defer func() { stopSim(); err = errors.Join(err, <-simDone) }()

	fmt.Fprintln(out, "Starting PostgreSQL. If none is installed, the first run downloads it.")
	database, err := localpg.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()

	if d.demo {
		if d.config.ConfigFile, err = demo.NewConfigFile(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(filepath.Dir(d.config.ConfigFile))) }()
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	d.config.DatabaseURL, d.config.GKE.Simulator = database.URL(), simListener.Addr().String()
	running, err := server.Start(ctx, d.config)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, banner, running.HTTPAddr(), running.GRPCAddr(), d.config.GKE.Simulator)

	if err := d.populate(ctx, running, sim, out); err != nil && ctx.Err() == nil {
		stop()
		return errors.Join(err, running.Wait())
	}
	if ctx.Err() == nil {
		if d.demo {
			fmt.Fprint(out, demo.Guide(running.GRPCAddr(), d.config.GKE.Simulator, d.config.ConfigFile))
		} else {
			fmt.Fprintf(out, nextSteps, running.HTTPAddr())
		}
		fmt.Fprintln(out, "\nCtrl-C stops everything.")
	}
	return running.Wait()
}

// populate creates the clusters that the flags ask for.
func (d dev) populate(ctx context.Context, running *server.Server, sim *gkesim.Sim, out io.Writer) error {
	if d.demo {
		fmt.Fprint(out, "Creating the demo's fleet.\n\n")
		if err := demo.Create(ctx, running.GRPCAddr(), sim, d.config.ConfigFile); err != nil {
			return fmt.Errorf("create the demo's fleet: %w", err)
		}
	}
	if d.apply != "" {
		args := []string{"apply", "--server", running.GRPCAddr(), "--file", d.apply, "--yes"}
		if cli.Run(ctx, args, strings.NewReader(""), out, os.Stderr) != 0 {
			return fmt.Errorf("%s could not be applied", d.apply)
		}
		fmt.Fprintln(out)
	}
	return nil
}

const banner = `
Slipway is running. Nothing here is real: GKE is simulated, and all is gone when this stops.

  Console and REST  http://%s
  gRPC              %s
  Simulator         %s

`

const nextSteps = `Open the console, or try this in another terminal:

  curl http://%s/v1/projects/-/locations/-/clusters
`
