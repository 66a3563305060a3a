package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/migrations"
)

const databaseUsage = "PostgreSQL's URL, such as postgres://slipway@localhost/slipway"

// databaseFlag declares the flag, and makes the command need it.
func databaseFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "database-url", "", databaseUsage)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *url == "" {
			return errors.New("no database; pass --database-url or set SLIPWAY_DATABASE_URL, or try `server dev`")
		}
		return nil
	}
}

func migrateCommand() *cobra.Command {
	var url string
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the database to the current schema",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := migrations.Up(cmd.Context(), url); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "The schema is current.")
			return nil
		},
	}
	databaseFlag(cmd, &url)
	return cmd
}

func afterRestoreCommand() *cobra.Command {
	var url string
	cmd := &cobra.Command{
		Use:   "after-restore",
		Short: "Keep a restored backup from reverting the fleet",
		Long: "Run this after restoring the database, before starting any server. It aborts the open operations,\n" +
			"pauses the rollouts, signs the console out, and stops drift corrections and expiry until each cluster is reconciled.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := migrations.Up(cmd.Context(), url); err != nil {
				return err
			}
			db, err := store.Open(cmd.Context(), url, store.Options{Pooled: true}) // works with a pooler or without
			if err != nil {
				return err
			}
			defer db.Close()
			clusters, operations, err := reconcile.AfterRestore(cmd.Context(), db)
			if err != nil {
				return fmt.Errorf("%w; run this again before starting any server", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Operations aborted: %d\nClusters whose corrections and expiry wait for a reconcile: %d\nEvery open rollout is paused.\n", operations, clusters)
			return nil
		},
	}
	databaseFlag(cmd, &url)
	return cmd
}
