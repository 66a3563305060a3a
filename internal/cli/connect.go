package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/spf13/pflag"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli/version"
)

// Any call may be repeated, because each that changes something carries a request id.
const serviceConfig = `{"methodConfig": [{
	"name": [{}],
	"timeout": "120s",
	"retryPolicy": {
		"maxAttempts": 5, "initialBackoff": "0.2s", "maxBackoff": "2s", "backoffMultiplier": 2,
		"retryableStatusCodes": ["UNAVAILABLE"]
	}
}]}`

// maxResponse has room for a full page of large clusters.
const maxResponse = 256 << 20

// connection is the way to the server.
type connection struct {
	server, token, caFile string
	forceTLS              bool

	conn       *grpc.ClientConn
	clusters   slipwayv1.ClusterServiceClient
	operations longrunningpb.OperationsClient
	rollouts   slipwayv1.RolloutServiceClient
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.server, "server", "127.0.0.1:9090", "the server's gRPC `address`; TLS unless it is on loopback")
	flags.StringVar(&c.token, "token", "", "a JWT or static `token`; prefer SLIPWAY_TOKEN, which other users cannot see")
	flags.BoolVar(&c.forceTLS, "tls", false, "use TLS on loopback too")
	flags.StringVar(&c.caFile, "ca-file", "", "a PEM `file` of authorities to trust instead of the system's; implies --tls")
}

// connect prepares the clients. Nothing is dialled until one is used.
func (c *connection) connect() error {
	transport, err := c.transport()
	if err != nil {
		return err
	}
	c.conn, err = grpc.NewClient(c.server,
		grpc.WithTransportCredentials(transport),
		grpc.WithChainUnaryInterceptor(c.sendToken, keepToTheLimit),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)),
		grpc.WithUserAgent("slipway/"+version.String()),
	)
	if err != nil {
		return fmt.Errorf("--server: %w", err)
	}
	c.clusters, c.operations = slipwayv1.NewClusterServiceClient(c.conn), longrunningpb.NewOperationsClient(c.conn)
	c.rollouts = slipwayv1.NewRolloutServiceClient(c.conn)
	return nil
}

func (c *connection) disconnect() {
	if c.conn != nil {
		c.conn.Close()
	}
}

func (c *connection) transport() (credentials.TransportCredentials, error) {
	if c.server == "" || strings.Contains(c.server, "/") {
		return nil, fmt.Errorf("--server takes the gRPC address as HOST:PORT, such as 127.0.0.1:9090, not %q", c.server)
	}
	switch {
	case c.caFile != "":
		transport, err := credentials.NewClientTLSFromFile(c.caFile, "")
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		return transport, nil
	case isLoopback(c.server) && !c.forceTLS:
		return insecure.NewCredentials(), nil
	default:
		return credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12}), nil
	}
}

func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(host) // the zero address is not loopback
	return host == "" || host == "localhost" || ip.IsLoopback()
}

func (c *connection) sendToken(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	// A token read from a file often ends in a newline.
	if token := strings.TrimSpace(c.token); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

// keepToTheLimit repeats a call when the server says to, so that a limit on
// requests slows a large apply down instead of failing it half way.
func keepToTheLimit(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	for start := time.Now(); ; {
		err := invoke(ctx, method, request, reply, conn, options...)
		var delay time.Duration
		for _, detail := range status.Convert(err).Details() {
			if retry, ok := detail.(*errdetails.RetryInfo); ok {
				delay = retry.GetRetryDelay().AsDuration()
			}
		}
		if delay <= 0 || time.Since(start)+delay > maxOutage {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delay):
		}
	}
}
