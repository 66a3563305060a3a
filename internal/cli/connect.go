package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/client"
	signinv1 "github.com/slipway/slipway/gen/slipway/signin/v1"
	"github.com/slipway/slipway/internal/cli/login"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/cli/version"
	"github.com/slipway/slipway/internal/openid"
)

// connection is the way to the server.
type connection struct {
	server  string
	options client.Options
	api     *client.Client
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.server, "server", client.DefaultServer, "the server's gRPC `address`; TLS unless it is on loopback")
	flags.StringVar(&c.options.Token, "token", "", "a JWT or static `token`, in place of your login; prefer SLIPWAY_TOKEN, which other users cannot see")
	flags.BoolVar(&c.options.TLS, "tls", false, "use TLS on loopback too")
	flags.StringVar(&c.options.CAFile, "ca-file", "", "a PEM `file` of authorities to trust instead of the system's; implies --tls")
}

// connect prepares the client. Nothing is dialled until it is used.
func (a *app) connect() (err error) {
	a.options.UserAgent, a.options.OnOutage = "slipway/"+version.String(), a.noteOutage
	if file, err := login.FileFor(a.server); err == nil { // without a home folder there is no login
		a.options.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(sendLogin(file))}
	}
	if a.api, err = client.New(a.server, a.options); err != nil {
		return fmt.Errorf("--server or --ca-file: %w", err)
	}
	return nil
}

// sendLogin gives a call that has no token the one from `slipway login`. It looks for each call, so a long wait outlasts any one token.
func sendLogin(file login.File) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		// Signing in again must work whatever has become of the last login.
		if sent, _ := metadata.FromOutgoingContext(ctx); len(sent["authorization"]) > 0 || method == signinv1.SignInService_GetProvider_FullMethodName {
			return invoke(ctx, method, request, reply, conn, options...)
		}
		switch token, err := file.IDToken(ctx); {
		case err == nil:
			ctx = withToken(ctx, token)
		case errors.Is(err, openid.ErrEnded):
			return status.Error(codes.Unauthenticated, err.Error())
		case !errors.Is(err, login.ErrNone):
			return status.Errorf(codes.Unavailable, "your sign-in cannot be refreshed: %v; try again, or forget it with 'slipway logout'", err)
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
}

func withToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

func (c *connection) disconnect() {
	if c.api != nil {
		c.api.Close()
	}
}

func (a *app) noteOutage(err error) {
	out := a.errs
	if a.talk.Live() { // only that screen can keep its status lines below this
		out = a.talk
	}
	if e, ok := errors.AsType[*client.Error](err); ok {
		out.Line("%s the server does not answer, still trying: %s", screen.Yellow("Warning:"), e.Message)
	}
}
