package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/cli/screen"
	"github.com/slipway/slipway/internal/cli/version"
)

// connection is the way to the server.
type connection struct {
	server  string
	options client.Options
	api     *client.Client
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.server, "server", client.DefaultServer, "the server's gRPC `address`; TLS unless it is on loopback")
	flags.StringVar(&c.options.Token, "token", "", "a JWT or static `token`; prefer SLIPWAY_TOKEN, which other users cannot see")
	flags.BoolVar(&c.options.TLS, "tls", false, "use TLS on loopback too")
	flags.StringVar(&c.options.CAFile, "ca-file", "", "a PEM `file` of authorities to trust instead of the system's; implies --tls")
}

// connect prepares the client. Nothing is dialled until it is used.
func (a *app) connect() (err error) {
	a.options.UserAgent, a.options.OnOutage = "slipway/"+version.String(), a.noteOutage
	if a.api, err = client.New(a.server, a.options); err != nil {
		return fmt.Errorf("--server or --ca-file: %w", err)
	}
	return nil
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
