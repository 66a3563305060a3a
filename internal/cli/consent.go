package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/document"
)

// consent holds the flags that say how far a command may go.
type consent struct {
	yes, noWait, wait            bool
	maxImpact                    impactFlag
	allowPreview, allowPolicyGap bool
	ignoreFreeze, acceptFindings bool
	notBefore                    timeFlag
	inWindow                     bool
}

func (c *consent) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&c.noWait, "no-wait", false, "return once the request is accepted")
	flags.BoolVar(&c.wait, "wait", false, "follow the change to its end even if it is held, instead of exiting with code 4")
	cmd.MarkFlagsMutuallyExclusive("wait", "no-wait")
}

func (c *consent) addTimeFlags(flags *pflag.FlagSet) {
	flags.Var(&c.notBefore, "not-before", "hold the change until a time with its zone, such as 2027-01-02T22:00:00+01:00")
	flags.BoolVar(&c.inWindow, "in-window", false, "hold the change until the cluster's maintenance window")
}

func (c *consent) addImpactFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	c.addFlags(cmd)
	c.addTimeFlags(flags)
	c.addDisruptionFlags(flags)
}

func (c *consent) addDisruptionFlags(flags *pflag.FlagSet) {
	flags.Var(&c.maxImpact, "max-impact", "the most disruption allowed: IN_PLACE (the default with --yes), RECREATE_NODES, DELETE_NODE_POOL or REPLACE_CLUSTER")
	flags.BoolVar(&c.ignoreFreeze, "ignore-freeze", false, "allow disruption during a maintenance exclusion")
	flags.BoolVar(&c.acceptFindings, "accept-findings", false, "go ahead even if inspecting the cluster finds that this breaks workloads, or fails")
	c.addPreviewFlag(flags)
}

func (c *consent) addPreviewFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&c.allowPreview, "allow-preview", false, "allow GKE features in Preview, such as migrating to Dataplane V2 in place")
	flags.BoolVar(&c.allowPolicyGap, "allow-policy-gap", false, "with --allow-preview, let that migration turn Calico off; NetworkPolicies are not enforced until it ends")
}

// dryRunImpact is what a dry run allows: everything, so that it shows what would
// need consent. But whoever asks to migrate is shown no replacement that they did not allow.
func (c consent) dryRunImpact() slipwayv1.Plan_Impact {
	if c.allowPreview {
		return max(c.maxImpact.Plan_Impact, slipwayv1.Plan_DELETE_NODE_POOL)
	}
	return slipwayv1.Plan_REPLACE_CLUSTER
}

const migrationAdvice = "GKE can migrate a cluster to Dataplane V2 in place, as a Preview. --allow-preview plans that, or says what the cluster lacks for it; " +
	"with Calico on, add --allow-policy-gap"

func changesField(step *slipwayv1.Step, field, from, to string) bool {
	return slices.ContainsFunc(step.GetFields(), func(f *slipwayv1.FieldChange) bool {
		return f.GetField() == field && f.GetOldValue() == from && f.GetNewValue() == to
	})
}

func givesDataplaneV2(step *slipwayv1.Step) bool {
	return changesField(step, "spec.networking.dataplane", "LEGACY", "V2")
}

// opensPolicyGap reports whether a plan turns Calico off to migrate.
func opensPolicyGap(plan *slipwayv1.Plan) bool {
	steps := plan.GetSteps()
	return slices.ContainsFunc(steps, givesDataplaneV2) && slices.ContainsFunc(steps, func(step *slipwayv1.Step) bool {
		return changesField(step, "spec.networking.networkPolicy", "true", "false")
	})
}

// couldMigrate reports whether a plan replaces a cluster to give it Dataplane V2,
// although no migration was asked for.
func (c consent) couldMigrate(plan *slipwayv1.Plan) bool {
	return !c.allowPreview && slices.ContainsFunc(plan.GetSteps(), func(step *slipwayv1.Step) bool {
		return step.GetImpact() == slipwayv1.Plan_REPLACE_CLUSTER && givesDataplaneV2(step)
	})
}

// impactFlag is the value of --max-impact.
type impactFlag struct{ slipwayv1.Plan_Impact }

func (*impactFlag) Type() string { return "impact" }

func (f *impactFlag) String() string {
	if f.Plan_Impact == 0 {
		return ""
	}
	return f.Plan_Impact.String()
}

func (f *impactFlag) Set(text string) error {
	var plan slipwayv1.Plan
	err := document.SetText(plan.ProtoReflect(), plan.ProtoReflect().Descriptor().Fields().ByName("impact"), text)
	f.Plan_Impact = plan.GetImpact()
	return err
}

// timeFlag is the value of --not-before.
type timeFlag struct{ at *timestamppb.Timestamp }

func (*timeFlag) Type() string   { return "time" }
func (*timeFlag) String() string { return "" }

func (f *timeFlag) Set(text string) error {
	var hold slipwayv1.Hold
	err := flagFor(&hold, "not_before").Set(text)
	f.at = hold.GetNotBefore()
	return err
}

// agree gets consent for the worst of the plans. A plain "yes" covers only
// changes in place: disruption is agreed to by name.
func (a *app) agree(ctx context.Context, changes []*change, c consent) error {
	var worst *change
	for _, ch := range changes {
		if err := c.checkFindings(ch); err != nil {
			return err
		}
		if ch.send != nil && (worst == nil || disturbsMore(ch.plan, worst.plan)) {
			worst = ch
		}
	}
	if worst == nil {
		return nil
	}
	effect := fmt.Sprintf("plan for %s %s", shortName(worst.name), disruption(worst.plan.GetImpact(), worst.plan.GetEvictsPods()))
	if i := slices.IndexFunc(changes, func(ch *change) bool { return opensPolicyGap(ch.plan) }); i >= 0 {
		effect += fmt.Sprintf(", and %s will enforce no NetworkPolicy until it has migrated", shortName(changes[i].name))
	}
	return a.agreeTo(ctx, worst.plan, effect, c)
}

// agreeTo gets consent for a plan. What it does is said by "The", followed by effect.
func (a *app) agreeTo(ctx context.Context, plan *slipwayv1.Plan, effect string, c consent) error {
	impact, evicts := plan.GetImpact(), plan.GetEvictsPods()
	switch allowed := impact <= max(c.maxImpact.Plan_Impact, slipwayv1.Plan_IN_PLACE); {
	case allowed && evicts:
		return a.ask(ctx, c, "The "+effect+". Go ahead?", "yes")
	case allowed:
		return a.ask(ctx, c, "Go ahead?", "yes")
	case !c.yes && c.maxImpact.Plan_Impact == 0:
		return a.ask(ctx, c, "The "+effect+".", impact.String())
	}
	refusal := fmt.Sprintf("IMPACT_EXCEEDED: the %s, so nothing was changed. To allow that, pass --max-impact %s", effect, impact)
	if c.couldMigrate(plan) {
		refusal += ". " + migrationAdvice
	}
	return refusef("%s", refusal)
}

func disturbsMore(a, b *slipwayv1.Plan) bool {
	if a.GetImpact() != b.GetImpact() {
		return a.GetImpact() > b.GetImpact()
	}
	return a.GetEvictsPods() && !b.GetEvictsPods()
}

// ask returns nil if --yes was given or the user types word.
func (a *app) ask(ctx context.Context, c consent, question, word string) error {
	if c.yes {
		return nil
	}
	if a.stdin == nil {
		return refusef("standard input held the file, so there is no way to ask; pass --yes")
	}
	a.errs.Prompt("\n%s Type %s to agree: ", question, screen.Bold(word))
	answers := make(chan string, 1)
	go func() {
		line, _ := a.stdin.ReadString('\n') // at the end of input the answer is what came before it
		answers <- line
	}()
	select {
	case <-ctx.Done():
		a.errs.Line("\nNothing was changed.")
		return exitInterrupted
	case answer := <-answers:
		a.errs.Line("")
		switch {
		case strings.EqualFold(strings.TrimSpace(answer), word):
			return nil
		case answer == "":
			return refusef("no answer, so nothing was changed; in a script, pass --yes")
		default:
			return refusef("the answer was not %q, so nothing was changed", word)
		}
	}
}
