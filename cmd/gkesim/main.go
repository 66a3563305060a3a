// Command gkesim runs the GKE simulator on its own. See docs/simulator.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/gkesim"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Getenv, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "gkesim:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, getenv func(string) string, log io.Writer) error {
	flags := flag.NewFlagSet("gkesim", flag.ContinueOnError)
	flags.SetOutput(log)
	addr := flags.String("addr", "127.0.0.1:8085", "`host:port` for gRPC and HTTP (SLIPWAY_ADDR)")
	opTime := flags.Duration("op-time", 3*time.Second, "how long an operation takes (SLIPWAY_OP_TIME)")
	noChannel := flags.Bool("allow-no-channel", false, "be an older customer, whose clusters may have no release channel (SLIPWAY_ALLOW_NO_CHANNEL)")
	if err := parse(flags, args, getenv); err != nil {
		return err
	}
	if *opTime < 0 {
		return fmt.Errorf("--op-time %s must not be negative", *opTime)
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
	_, _ = fmt.Fprintf(log, "Simulating GKE on %s. Nothing here is real.\n", listener.Addr())
	return gkesim.New(gkesim.Options{OpTime: *opTime, AllowNoChannel: *noChannel}).Serve(ctx, listener)
}

// parse reads each flag from its SLIPWAY_* variable, and then from the arguments, which win.
func parse(flags *flag.FlagSet, args []string, getenv func(string) string) (err error) {
	flags.VisitAll(func(f *flag.Flag) {
		name := "SLIPWAY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := getenv(name); value != "" && f.Value.Set(value) != nil {
			err = fmt.Errorf("%s=%q is not valid: give a value like %s", name, value, f.DefValue)
		}
	})
	if err != nil {
		return err
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: there are only the flags --addr, --op-time and --allow-no-channel", flags.Arg(0))
	}
	return nil
}
