package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/server/doctor"
	"github.com/slipway/slipway/internal/spec"
)

var zonePattern = regexp.MustCompile(`^[a-z]+-[a-z]+[0-9]+-[a-z0-9]+$`)

func doctorCommand() *cobra.Command {
	var (
		given  serveFlags
		target doctor.Target
	)
	cmd := &cobra.Command{
		Use:   "doctor --project PROJECT",
		Short: "Say what the server lacks to manage a project's clusters",
		Long: "Give this the flags and the credentials of serve. It checks the configuration, the database, the\n" +
			"credentials, the APIs and each permission, and prints how to mend what is missing. It changes nothing.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := given.checked()
			switch {
			case err != nil:
				return err
			case !spec.ValidProject(target.Project):
				return fmt.Errorf("--project is %q; give the id of the clusters' project, such as acme-dev", target.Project)
			case !zonePattern.MatchString(target.Zone):
				return fmt.Errorf("--zone is %q; give a zone, such as europe-west1-b", target.Zone)
			}
			out, failed := screen.New(cmd.OutOrStdout()), false
			doctor.Run(cmd.Context(), config, target, func(f doctor.Finding) {
				failed = failed || f.Fails()
				show(out, f)
			})
			if failed {
				return errors.New("something that is needed is missing, or could not be checked")
			}
			out.Line("\nNo check failed.")
			return nil
		},
	}
	given.register(cmd)
	cmd.PreRunE = nil // having no database is a finding like any other
	flags := cmd.Flags()
	flags.StringVar(&target.Project, "project", "", "the project that is to hold clusters")
	flags.StringVar(&target.Zone, "zone", "us-central1-a", "a zone that the project may use, to try reads in")
	flags.StringSliceVar(&target.NodeAccounts, "node-account", nil, "a service account that nodes will run as; may be repeated")
	return cmd
}

var verdictStyles = map[doctor.Verdict]func(string) screen.Text{
	doctor.OK: screen.Green, doctor.Warning: screen.Yellow, doctor.Missing: screen.Red, doctor.Unknown: screen.Red,
}

func show(out *screen.Screen, f doctor.Finding) {
	const width = len("warning  ")
	out.Line("%s%s", verdictStyles[f.Verdict](fmt.Sprintf("%-*s", width, f.Verdict)), f.Subject)
	indent := strings.Repeat(" ", width)
	for _, detail := range f.Details {
		out.Line("%s%s", indent, screen.Faint(detail))
	}
	for _, command := range f.Commands {
		out.Line("%s$ %s", indent, screen.Bold(command))
	}
}
