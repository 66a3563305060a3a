package cli

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/document"
)

// rolloutFile holds the flags that say which rollout to plan or start.
type rolloutFile struct{ path, id string }

func (f *rolloutFile) addFlags(cmd *cobra.Command) {
	cmd.Flags().VarP(&onceFlag{&f.path}, "file", "f", "a YAML or JSON `file` with one rollout, or - for standard input")
	cmd.Flags().StringVar(&f.id, "id", "", "the rollout's id (default: the file's name field, or else one that is made up)")
	_ = cmd.MarkFlagRequired("file") // the flag exists
}

// onceFlag is a flag that must not be repeated. Apply takes several files, so dropping all but the last would mislead.
type onceFlag struct{ value *string }

func (*onceFlag) Type() string     { return "string" }
func (f *onceFlag) String() string { return *f.value }

func (f *onceFlag) Set(text string) error {
	if *f.value != "" {
		return errors.New("it can be given only once")
	}
	*f.value = text
	return nil
}

func (a *app) planRolloutCommand() *cobra.Command {
	var file rolloutFile
	cmd := &cobra.Command{
		Use:     "plan -f FILE",
		Short:   "Show what a rollout would do; exit code 2 if anything, 3 if it would be refused",
		Example: "  slipway rollout plan -f upgrade.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := a.proposeFile(cmd.Context(), file)
			if err != nil {
				return err
			}
			if err = a.showProposal(p); err == nil && changesAnything(p.rollout) {
				err = exitChanges
			}
			return cmp.Or(a.printRollout(p.rollout), err)
		},
	}
	file.addFlags(cmd)
	return cmd
}

func (a *app) startRolloutCommand() *cobra.Command {
	var (
		file rolloutFile
		c    consent
	)
	cmd := &cobra.Command{
		Use:   "start -f FILE",
		Short: "Show what a rollout would do, ask, start it and watch it",
		Long: `Show what a rollout would do, ask, start it and watch it.

The file holds the consents, such as maxImpact. Watching ends at a gate or an
approval, unless --wait is given. Ctrl-C detaches; the rollout goes on.

` + rolloutExitCodes,
		Example: "  slipway rollout start -f upgrade.yaml\n  slipway rollout start -f upgrade.yaml --id upgrade-1-35 --yes --no-wait",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := a.proposeFile(cmd.Context(), file)
			if err != nil {
				return err
			}
			if c.yes { // otherwise disruption is agreed to by name, as in apply
				c.maxImpact.Plan_Impact = p.rollout.GetMaxImpact()
			}
			return a.startRollout(cmd.Context(), p, c)
		},
	}
	file.addFlags(cmd)
	c.addFlags(cmd)
	return cmd
}

func (a *app) revertRolloutCommand() *cobra.Command {
	var (
		request slipwayv1.RevertRolloutRequest
		c       consent
	)
	cmd := a.onRollout(&cobra.Command{
		Use:   "revert ROLLOUT",
		Short: "Cancel a rollout, and put back what it changed with a new one",
		Long: `Cancel a rollout, and put back what it changed with a new one, last wave first.

It shows the plans, asks, and watches as start does. It takes no consent from the
rollout that it reverts. It skips what was changed since and what cannot go back,
such as a version, and warns of both.

` + rolloutExitCodes,
		Example: "  slipway rollout revert machine-type\n  slipway rollout revert machine-type --yes --max-impact RECREATE_NODES",
	}, func(ctx context.Context, name string) error {
		request.Name, request.AllowPreview, request.AllowPolicyGap, request.IgnoreFreeze = name, c.allowPreview, c.allowPolicyGap, c.ignoreFreeze
		request.ValidateOnly, request.MaxImpact, request.AcceptFindings = true, max(c.maxImpact.Plan_Impact, slipwayv1.Plan_DELETE_NODE_POOL), c.acceptFindings
		preview, err := a.api.Rollouts.RevertRollout(ctx, &request)
		if err != nil {
			return err
		}
		// The dry run allowed all but a replacement, which would stand in for skipping what cannot go back.
		// The revert allows only what the flag does, or what is shown and agreed to.
		preview.MaxImpact = c.maxImpact.Plan_Impact
		preview.MaxImpact = max(preview.GetMaxImpact(), worstPlan(preview).GetImpact())
		request.ValidateOnly, request.MaxImpact = false, preview.GetMaxImpact()
		return a.startRollout(ctx, proposal{rollout: preview, send: func(ctx context.Context) (*slipwayv1.Rollout, error) {
			return a.api.Rollouts.RevertRollout(ctx, &request)
		}}, c)
	})
	flags := cmd.Flags()
	c.addFlags(cmd)
	c.addDisruptionFlags(flags)
	flags.StringVar(&request.RolloutId, "id", "", "the new rollout's id (default: this one's, followed by -revert)")
	flags.Int32Var(&request.MaxFailures, "max-failures", 0, "how many clusters may fail before it halts")
	flags.BoolVar(&request.IgnoreWindows, "ignore-windows", false, "do not wait for maintenance windows in the waves that did")
	return cmd
}

// A proposal is a rollout that has been previewed, and not started.
type proposal struct {
	rollout *slipwayv1.Rollout
	source  *document.Source // nil for a revert
	send    func(context.Context) (*slipwayv1.Rollout, error)
}

func (a *app) proposeFile(ctx context.Context, file rolloutFile) (proposal, error) {
	declared := new(slipwayv1.Rollout)
	source, err := readFile(a, file.path, func(name string, r io.Reader) (*document.Source, error) { return document.Read(name, r, declared) })
	if err != nil {
		return proposal{}, refusalError{err}
	}
	if name := cmp.Or(file.id, declared.GetName()); name != "" {
		declared.Name = rolloutName(name)
	}
	create := func(ctx context.Context, request *slipwayv1.CreateRolloutRequest) (*slipwayv1.Rollout, error) {
		r, err := a.api.Rollouts.CreateRollout(ctx, request)
		if err == nil || ctx.Err() != nil {
			return r, err
		}
		a.report("", source, err)
		if status.Code(err) == codes.AlreadyExists {
			a.errs.Line("  --id gives this one another id. 'slipway rollout get %s' shows the one that exists.", rolloutID(declared.GetName()))
		}
		return nil, exitCodeOf(err)
	}
	preview, err := create(ctx, &slipwayv1.CreateRolloutRequest{Rollout: declared, ValidateOnly: true})
	return proposal{rollout: preview, source: source, send: func(ctx context.Context) (*slipwayv1.Rollout, error) {
		return create(ctx, &slipwayv1.CreateRolloutRequest{Rollout: declared})
	}}, err
}

// startRollout shows a proposal, asks, starts it and watches it.
func (a *app) startRollout(ctx context.Context, p proposal, c consent) error {
	// A revert that puts nothing back still cancels its rollout, so it is sent.
	if err := a.showProposal(p); err != nil || p.rollout.GetReverts() == "" && !changesAnything(p.rollout) {
		return cmp.Or(a.printRollout(p.rollout), err)
	}
	if err := a.agreeTo(ctx, worstPlan(p.rollout), effectOf(p.rollout), c); err != nil {
		return errors.Join(err, a.printRollout(p.rollout))
	}
	// Ctrl-C waits for the answer, which names the rollout to reattach to.
	r, err := p.send(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	a.talk.Line("Started %s on %s.", screen.Bold(r.GetName()), clustersText(int(r.GetCounts().GetTotal())))
	if c.noWait {
		a.sayHowToWatch(r)
		return a.printRollout(r)
	}
	return a.watchRollout(ctx, r, !c.wait)
}

// printRollout writes a rollout for programs. People have been told already.
func (a *app) printRollout(r *slipwayv1.Rollout) error { return a.print(r, func() {}) }
