//go:build linux

// Command bench measures whole Slipway processes against their targets, beside
// Terraform and pgbench, on one simulator. Run it with `make bench`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/test/isolate"
)

var (
	serverPath = flag.String("server", "bin/server", "the program to measure")
	only       = flag.String("only", "create,accept,size,idle,long,fleet,rollout", "the parts to run")
	fleetSize  = flag.Int("clusters", mediumFleet, "the size of the large fleet, in projects of 100")
	profiles   = flag.String("profiles", "", "a folder in which to save a CPU profile of each server")
)

func main() {
	flag.Parse()
	// PostgreSQL does not run as the stand-in root of a user namespace.
	isolation := errors.New("only root can isolate it")
	if os.Geteuid() == 0 {
		isolation = isolate.Enter()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Hour)
	err := run(ctx, isolation)
	cancel()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, isolation error) error {
	for _, part := range []struct {
		name string
		run  func(*rig, context.Context) error
	}{
		{"create", (*rig).createAndCheck},
		{"accept", (*rig).accept},
		{"size", (*rig).size},
		{"idle", (*rig).idle},
		{"long", (*rig).long},
		{"fleet", (*rig).fleet},
		{"rollout", (*rig).rollout},
	} {
		if !slices.Contains(strings.Split(*only, ","), part.name) {
			continue
		}
		fmt.Printf("\n== %s\n", part.name)
		r := &rig{part: part.name, isolation: isolation}
		err := r.start(ctx, part.name == "create")
		if err == nil {
			err = part.run(r, ctx)
		}
		if r.close(); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

// report prints a figure beside its target.
func report(met bool, target, format string, args ...any) {
	verdict := map[bool]string{true: "met ", false: "MISS"}[met]
	fmt.Printf("%s  %-52s %s\n", verdict, target, fmt.Sprintf(format, args...))
}

func percentile(samples []time.Duration, p int) time.Duration {
	slices.Sort(samples)
	return samples[(len(samples)*p+99)/100-1].Round(100 * time.Microsecond)
}

// await polls until done, often enough not to blur what is being timed.
func await(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
