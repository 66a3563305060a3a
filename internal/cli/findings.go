package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/inspect/breaks"
)

func (a *app) inspectCommand() *cobra.Command {
	return a.onCluster(&cobra.Command{
		Use:   "inspect CLUSTER",
		Short: "Show what is amiss inside a cluster, such as NetworkPolicies that nothing enforces; exit code 2 if anything",
	}, func(ctx context.Context, name string) error {
		found, err := a.api.Clusters.InspectCluster(ctx, &slipwayv1.InspectClusterRequest{Name: name})
		if err != nil {
			return err
		}
		inspection, title := found.GetInspection(), screen.Bold(shortName(name))
		err = a.print(found, func() {
			switch {
			case inspection.GetState() != slipwayv1.Inspection_DONE:
			case len(found.GetFindings()) == 0:
				a.talk.Line("%s has nothing amiss (%s).", title, inspection.GetMessage())
			default:
				a.talk.Line("%s (%s):", title, inspection.GetMessage())
				a.showFindings(found)
			}
		})
		switch {
		case err != nil:
			return err
		case inspection.GetState() == slipwayv1.Inspection_OFF:
			return refusef("%s is not inspected: %s", shortName(name), inspection.GetMessage())
		case inspection.GetState() == slipwayv1.Inspection_FAILED:
			a.errs.Line("%s %s could not be inspected: %s", screen.Red("Error:"), title, inspection.GetMessage())
			return exitFailed
		case len(found.GetFindings()) > 0:
			return exitChanges
		default:
			return nil
		}
	})
}

// inspected is a plan, an operation's metadata, or the reply to :inspect.
type inspected interface {
	GetFindings() []*slipwayv1.Finding
	GetInspection() *slipwayv1.Inspection
}

func notInspected(found inspected) bool {
	return found.GetInspection().GetState() == slipwayv1.Inspection_FAILED
}

func (a *app) showFindings(found inspected) {
	if notInspected(found) {
		a.talk.Line("  %s %s", screen.Red("Not inspected:"), found.GetInspection().GetMessage())
	}
	for _, f := range found.GetFindings() {
		label := screen.Yellow("Risk")
		if f.GetSeverity() == slipwayv1.Finding_BREAKS {
			label = screen.Red("Breaks")
		}
		lines := strings.Split(f.GetMessage(), "\n") // the others are YAML to add
		a.talk.Line("  %s (%s): %s", label, f.GetRule(), lines[0])
		for _, line := range lines[1:] {
			a.talk.Line("      %s", line)
		}
	}
}

// checkFindings refuses what the worker would refuse, which spares the cluster a revision that is never applied.
func (c consent) checkFindings(ch *change) error {
	const advice = "so nothing was changed. Mend that, or pass --accept-findings to go ahead all the same"
	switch {
	case c.acceptFindings || ch.send == nil:
		return nil
	case notInspected(ch.plan):
		return refusef("WORKLOADS_AT_RISK: %s could not be inspected, %s", shortName(ch.name), advice)
	case len(breaks.Among(ch.plan.GetFindings())) > 0:
		return refusef("WORKLOADS_AT_RISK: the plan for %s breaks workloads, %s", shortName(ch.name), advice)
	default:
		return nil
	}
}
