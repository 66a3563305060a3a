package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway/slipway/internal/cli/version"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/internal/service"
)

func serveCommand() *cobra.Command {
	var (
		given      serveFlags
		cpuProfile string
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the API and run the workers",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := given.checked()
			if err != nil {
				return err
			}
			if cpuProfile != "" {
				stop, err := profileCPU(cpuProfile)
				if err != nil {
					return fmt.Errorf("--cpu-profile: %w", err)
				}
				defer stop()
			}
			running, err := server.Start(cmd.Context(), config)
			if errors.Is(err, context.Canceled) { // stopped while it waited for the database
				return nil
			} else if err != nil {
				return err
			}
			return running.Wait()
		},
	}
	given.register(cmd)
	cmd.Flags().StringVar(&cpuProfile, "cpu-profile", "", "a file in which to save a profile of the whole run, for go tool pprof")
	return cmd
}

func profileCPU(path string) (stop func(), err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() {
		pprof.StopCPUProfile()
		_ = file.Close()
	}, nil
}

// serveFlags are the flags of serve, which doctor takes too.
type serveFlags struct {
	config server.Config
	logs   logFlags
	roles  []string
}

func (f *serveFlags) checked() (config server.Config, err error) {
	config = f.config
	config.API, config.Worker = slices.Contains(f.roles, "api"), slices.Contains(f.roles, "worker")
	if len(f.roles) == 0 || slices.ContainsFunc(f.roles, func(role string) bool { return role != "api" && role != "worker" }) {
		return config, fmt.Errorf("--roles is %q; use api, worker or both", f.roles)
	}
	if config.Log, err = f.logs.logger(); err != nil {
		return config, err
	}
	if config.RequestsPerMinute < 0 || config.DatabaseWait < 0 {
		return config, errors.New("--requests-per-minute and --database-wait must not be negative")
	}
	if read, write := config.GKE.ReadTimeout, config.Reconcile.WriteTimeout; min(read, write) <= 0 || max(read, write) > time.Hour {
		return config, errors.New("--gke-read-timeout and --gke-write-timeout must be above zero, and at most 1h")
	}
	return config, checkTuning(config.Reconcile)
}

func (f *serveFlags) register(cmd *cobra.Command) {
	flags, config := cmd.Flags(), &f.config
	databaseFlag(cmd, &config.DatabaseURL)
	commonFlags(flags, config)
	f.logs.register(flags, "json", "info")
	flags.StringSliceVar(&f.roles, "roles", []string{"api", "worker"}, "what this process does: api, worker or both")
	flags.BoolVar(&config.NoMigrate, "no-migrate", false, "only check that the schema is current")
	flags.BoolVar(&config.Pooled, "pooled", false, "the database is behind a pooler in transaction mode, such as PgBouncer")
	flags.DurationVar(&config.DatabaseWait, "database-wait", 2*time.Minute, "how long to wait at the start for a database that is down")
	flags.StringVar(&config.PublicURL, "public-url", "", "where people reach the console, for links and signing in (default: the HTTP address)")
	flags.StringVar(&config.GKE.Simulator, "simulator", "", "HOST:PORT of a GKE simulator to use instead of Google Cloud")
	flags.BoolVar(&config.AllowAnonymous, "insecure-no-auth", false, "with no authentication configured, serve on loopback and treat every caller as an admin")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "a PEM file with the certificate chain to serve; reloaded when it changes")
	flags.StringVar(&config.TLSKey, "tls-key", "", "a PEM file with its private key")
	flags.IntVar(&config.RequestsPerMinute, "requests-per-minute", service.DefaultRequestsPerMinute, "the most that one caller may send to this process; 0 for no limit")
	flags.IntVar(&config.Reconcile.MaxCorrections, "max-corrections", reconcile.DefaultMaxCorrections, "the most drift corrections to begin across the fleet in ten minutes")
	flags.IntVar(&config.Reconcile.WritesPerMinute, "writes-per-minute", reconcile.DefaultWritesPerMinute, "the pace of writes to GKE in each project")
	flags.DurationVar(&config.GKE.ReadTimeout, "gke-read-timeout", gke.DefaultReadTimeout, "how long Google Cloud may take to answer a read")
	flags.DurationVar(&config.Reconcile.WriteTimeout, "gke-write-timeout", reconcile.DefaultWriteTimeout, "how long it may take to answer a write; the takeover of a killed worker's jobs grows with it")
}

// commonFlags declares the flags that every command that serves has.
func commonFlags(flags *pflag.FlagSet, config *server.Config) {
	config.Version = version.String()
	flags.StringVar(&config.ConfigFile, "config", "", "a file of tokens, teams, classes, policies and webhooks; reloaded when it changes")
	flags.StringVar(&config.HTTPAddr, "http-addr", "127.0.0.1:8080", "the address of REST, the console, the probes and /metrics")
	flags.StringVar(&config.GRPCAddr, "grpc-addr", "127.0.0.1:9090", "the address of gRPC")
	flags.DurationVar(&config.Reconcile.SweepInterval, "sweep-interval", reconcile.DefaultSweepInterval, "how often each project is checked for drift")
}

func checkTuning(o reconcile.Options) error {
	if o.SweepInterval <= 0 || o.MaxCorrections <= 0 || o.WritesPerMinute <= 0 {
		return errors.New("--sweep-interval, --max-corrections and --writes-per-minute must be above zero")
	}
	return nil
}

type logFlags struct{ format, level string }

func (l *logFlags) register(flags *pflag.FlagSet, format, level string) {
	flags.StringVar(&l.format, "log-format", format, "json or text")
	flags.StringVar(&l.level, "log-level", level, "debug (every request), info, warn or error")
}

func (l *logFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return nil, fmt.Errorf("--log-level is %q; use debug, info, warn or error", l.level)
	}
	switch options := (&slog.HandlerOptions{Level: level}); l.format {
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	default:
		return nil, fmt.Errorf("--log-format is %q; use json or text", l.format)
	}
}
