// Command withpg runs a command with DATABASE_URL naming a PostgreSQL server,
// which it starts unless the variable is already set.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/slipway/slipway/internal/server/localpg"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: withpg COMMAND [ARG...]")
		os.Exit(2)
	}
	if err := run(exec.Command(os.Args[1], os.Args[2:]...)); err != nil {
		fmt.Fprintln(os.Stderr, "withpg:", err)
		os.Exit(1)
	}
}

func run(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if os.Getenv("DATABASE_URL") != "" {
		return cmd.Run()
	}
	server, err := localpg.Start(context.Background())
	if err != nil {
		return err
	}
	cmd.Env = append(os.Environ(), "DATABASE_URL="+server.URL())
	return errors.Join(cmd.Run(), server.Close())
}
