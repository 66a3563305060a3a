package cli

import (
	"context"
	"errors"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	signinv1 "github.com/slipway/slipway/gen/slipway/signin/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/login"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/openid"
)

type loginFlags struct {
	device, noBrowser bool
	port              uint16
}

func (a *app) loginCommand() *cobra.Command {
	var flags loginFlags
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Sign in to the server through its OpenID provider",
		Long: `Sign in to the server through its OpenID provider. The tokens are kept in a file that
only you can read. Later commands send them to this server alone, unless given --token.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.login(cmd.Context(), flags) },
	}
	cmd.Flags().BoolVar(&flags.device, "device", false, "show a code to give in a browser on any machine")
	cmd.Flags().BoolVar(&flags.noBrowser, "no-browser", false, "print the provider's address without opening it")
	cmd.Flags().Uint16Var(&flags.port, "callback-port", 0, "the `port` on 127.0.0.1 that the browser comes back to (default: any free one)")
	return cmd
}

func (a *app) login(ctx context.Context, flags loginFlags) error {
	file, err := login.FileFor(a.server)
	if err != nil {
		return err
	}
	provider, err := a.api.SignIn.GetProvider(ctx, &signinv1.GetProviderRequest{})
	if status.Code(err) == codes.Unimplemented {
		return refusef("this server is too old to sign in to; give a token in SLIPWAY_TOKEN or with --token")
	} else if err != nil {
		return err
	}
	a.errs.Line("Signing in to %s through %s, as its client %s.", a.server, provider.GetIssuer(), provider.GetClientId())
	tokens, err := a.askProvider(ctx, &openid.Client{Issuer: provider.GetIssuer(), ID: provider.GetClientId(), Scopes: provider.GetScopes()}, flags)
	if err != nil {
		return err
	}

	teams, err := a.api.Clusters.ListTeams(withToken(ctx, tokens.ID), &slipwayv1.ListTeamsRequest{})
	hasNoRole := status.Code(err) == codes.PermissionDenied // an approver needs none
	if err != nil && !hasNoRole {
		return err
	}
	if err := file.Save(ctx, login.Login{Issuer: provider.GetIssuer(), ClientID: provider.GetClientId(), Tokens: tokens}); err != nil {
		return err
	}
	if hasNoRole {
		a.talk.Line("Signed in, though you are in no team.")
	} else {
		a.talk.Line("Signed in as %s.", teams.GetCaller())
	}
	if tokens.Refresh == "" {
		a.errs.Line("%s the provider gave no refresh token, so this lasts only until %s.", screen.Yellow("Warning:"), tokens.Expiry.Format("Jan 2 15:04"))
	}
	if a.options.Token != "" {
		a.errs.Line("%s commands use SLIPWAY_TOKEN or --token instead, while either is given.", screen.Yellow("Warning:"))
	}
	return nil
}

func (a *app) askProvider(ctx context.Context, client *openid.Client, flags loginFlags) (openid.Tokens, error) {
	if flags.device {
		return client.SignInByDevice(ctx, func(page, code string) {
			a.errs.Line("Open this page on any machine. The code is %s.", screen.Bold(code))
			a.errs.Line("  %s", page)
		})
	}
	return login.OnLoopback(ctx, client, flags.port, func(page string) {
		a.errs.Line("Open this page in a browser on this machine, or use --device:")
		a.errs.Line("  %s", page)
		if !flags.noBrowser {
			// This may not return until the browser quits. If it fails, the address is on the screen.
			go func() { _ = browser.OpenURL(page) }()
		}
	})
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "Delete the tokens that login got for the server, and revoke them",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.logout(cmd.Context()) },
	}
}

func (a *app) logout(ctx context.Context) error {
	file, err := login.FileFor(a.server)
	if err != nil {
		return err
	}
	removed, err := file.Remove(ctx)
	if errors.Is(err, login.ErrNone) {
		a.talk.Line("You are not signed in to %s.", a.server)
		return nil
	} else if err != nil {
		return err
	}
	if err := removed.Revoke(ctx); err != nil {
		a.errs.Line("%s the tokens are deleted here, but could not be revoked: %s", screen.Yellow("Warning:"), err.Error())
	}
	a.talk.Line("Signed out of %s.", a.server)
	return nil
}
