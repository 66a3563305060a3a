// Package cli is the slipway command: a thin layer over the public API.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/envflag"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/cli/version"
)

// app is one run of the program.
type app struct {
	connection
	output format

	stdin   *bufio.Reader // nil once it has been read as a file
	data    *screen.Screen
	errs    *screen.Screen
	talk    *screen.Screen // for people: data, or errs if programs read data
	diff    bool           // changed fields have their sign in the first column, where Markdown colours by it
	started bool           // the command line was understood
}

// Run runs the program and returns its exit code. Ending ctx detaches from
// operations; it does not cancel them.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{output: formatTable, stdin: bufio.NewReader(stdin), data: screen.New(stdout), errs: screen.New(stderr)}
	defer a.disconnect()
	root := a.command()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return int(exitInterrupted)
	case !a.started:
		a.report("", nil, err)
		a.errs.Line("Run '%s --help' for usage.", cmd.CommandPath())
		return int(exitRefused)
	default:
		a.report("", nil, err)
		return int(exitCodeOf(err))
	}
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "Plan, apply and inspect GKE clusters through a Slipway server",
		Long: `Plan, apply and inspect GKE clusters through a Slipway server.

A CLUSTER is projects/P/locations/L/clusters/NAME, or P/L/NAME, or just NAME if
only one cluster has it. Every flag is also a variable: --server is SLIPWAY_SERVER.

Exit codes: 0 done, 1 failed, 2 there are changes (plan, drift) or findings (inspect),
3 refused with nothing changed, 4 held for approval or for its time, 130 interrupted.
'slipway rollout --help' has those of rollouts.`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(envflag.Apply(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), a.connect()); err != nil {
				return err
			}
			if command := onlyFor[a.output]; command != "" && cmd.Annotations[string(a.output)] == "" {
				return fmt.Errorf("only %s has %s: use --output table, json or yaml", command, a.output)
			}
			a.started, a.talk = true, a.data
			if a.output != formatTable {
				a.talk = a.errs
			}
			return nil
		},
	}
	a.addFlags(root.PersistentFlags())
	root.PersistentFlags().VarP(&a.output, "output", "o", "table, json or yaml; for list also csv, for plan also markdown")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Change:", []*cobra.Command{
			a.planCommand(), a.applyCommand(), a.rollbackCommand(), a.takeClassCommand(), a.reconcileCommand(), a.adoptCommand(), a.deleteCommand(),
			a.protectCommand(true), a.protectCommand(false), a.pauseCommand(), a.resumeCommand(), a.rolloutCommand(),
		}},
		{"Look:", []*cobra.Command{
			a.fleetCommand(), a.listCommand(), a.getCommand(), a.driftCommand(), a.inspectCommand(), a.eventsCommand(), a.historyCommand(), a.operationsCommand(),
			a.exportCommand(), a.kubeconfigCommand(),
		}},
		{"Sign in:", []*cobra.Command{a.loginCommand(), a.logoutCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the client's version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { a.data.Line("slipway %s", version.String()) },
	})
	return root
}
