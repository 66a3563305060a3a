package e2e

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cli"
)

const allClusters = "projects/-/locations/-"

func repeated(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func TestWhatIsTooLargeIsRefused(t *testing.T) {
	w := newWorld(t)
	create, list := "/v1/"+parent+"/clusters?clusterId=new", "/v1/"+allClusters+"/clusters?"
	aliases := "spec:\n  nodePools: [&pool {oauthScopes: [" + repeated(2000, "s%d") + "]}" + strings.Repeat(", *pool", 2000) + "]"
	for _, c := range []struct {
		method, target, body string
		status               int
		mentions             string
	}{
		{"POST", create, `{"team": "` + strings.Repeat("x", 1<<20) + `"}`, 413, "larger than 1 MiB"},
		{"POST", create, strings.Repeat("[", 100_000), 400, "64 levels"},
		{"POST", create, aliases, 400, "aliases"},
		{"POST", create, `{"spec": {"nodePools": [` + repeated(101, `{"name": "p%d"}`) + `]}}`, 400, "100"},
		{"POST", create, `{"annotations": {` + repeated(65, `"a%d": "x"`) + `}}`, 400, "64"},
		{"POST", create + "&requestId=" + strings.Repeat("x", 129), `{}`, 400, "128 bytes"},
		{"GET", list + "filter=" + url.QueryEscape(`team = "`+strings.Repeat("x", 16384)+`"`), ``, 400, "16384"},
		{"GET", list + "filter=" + strings.Repeat("(", 11) + "drifted" + strings.Repeat(")", 11), ``, 400, "10"},
		{"GET", list + strings.Repeat("a&", 101), ``, 400, "100 parameters"},
		{"GET", list + "filter=" + strings.Repeat("x", 70<<10), ``, 431, "Too Large"},
	} {
		if status, content := w.curl(c.method, c.target, c.body); status != c.status || !strings.Contains(content, c.mentions) {
			t.Errorf("%s %.80s %.80s:\ngot %d %.300s\nwant %d and %q", c.method, c.target, c.body, status, content, c.status, c.mentions)
		}
	}
	huge := &slipwayv1.Cluster{Team: strings.Repeat("x", 1<<20)}
	w.refused(w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: "new", Cluster: huge})).
		with(codes.ResourceExhausted, "", "larger than max", "1048576")
	equal(w, "operations", len(w.operations("")), 0)
}

func TestAClustersQueueIsLimitedButADeleteStillGetsIn(t *testing.T) {
	w := newWorld(t, withoutWorker)
	w.accepted(w.tryCreate("shop", "deletionProtection: false"))
	for i := range 24 {
		w.accepted(w.update("shop", fmt.Sprintf("spec: {labels: {n: v%d}}", i)))
	}
	w.refused(w.update("shop", "spec: {labels: {n: last}}")).with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "25 operations")
	w.accepted(w.delete("shop"))
}

func TestOneCallersFloodLeavesTheOthersAlone(t *testing.T) {
	onBothTransports(t, func(w *world) {
		list := func(token string) (err error) {
			ctx := metadata.AppendToOutgoingContext(w.Context(), "authorization", "Bearer "+token)
			_, err = w.api.ListClusters(ctx, &slipwayv1.ListClustersRequest{Parent: allClusters})
			return err
		}
		w.must(list("a"))
		err := list("a")
		problem{w, err}.with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "token:a", "try again in")
		hint := status.Convert(err).Details()[1].(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
		equal(w, "a hint of up to a minute", hint > 0 && hint <= time.Minute, true)
		w.must(list("b"))

		reply := w.exchange("GET /v1/operations HTTP/1.0\r\nAuthorization: Bearer a\r\n\r\n")
		w.contains("the reply", reply, "429 Too Many Requests", "Retry-After: ")
	}, func(w *world) {
		w.config.RequestsPerMinute, w.config.ConfigFile = 1, filepath.Join(w.TempDir(), "config.yaml")
		w.must(os.WriteFile(w.config.ConfigFile, []byte(`auth: {admins: ["token:a", "token:b"], tokens: [
  {name: a, sha256: ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb},
  {name: b, sha256: 3e23e8160039594a33894f6564e1b1348bbd7a0088d42c4acb73eeaed59c009d}]}`), 0o600))
	})
}

func TestTheClientWaitsOutTheLimit(t *testing.T) {
	w := newWorld(t, func(w *world) { w.config.RequestsPerMinute = 20 })
	for err := error(nil); status.Code(err) != codes.ResourceExhausted; {
		_, err = w.api.GetCluster(w.Context(), &slipwayv1.GetClusterRequest{})
	}
	equal(w, "exit code", cli.Run(w.Context(), []string{"list", "--server", w.server.GRPCAddr()}, strings.NewReader(""), w.Output(), w.Output()), 0)
}

func (w *world) dial(addr string) net.Conn {
	w.Helper()
	conn, err := net.Dial("tcp", addr)
	w.must(err)
	w.Cleanup(func() { _ = conn.Close() })
	w.must(conn.SetDeadline(time.Now().Add(hangTimeout)))
	return conn
}

// exchange sends some bytes to the HTTP address, and returns all that comes back until the server hangs up.
func (w *world) exchange(request string) string {
	w.Helper()
	conn := w.dial(w.server.HTTPAddr())
	_, err := io.WriteString(conn, request)
	w.must(err)
	reply, err := io.ReadAll(conn)
	w.must(err)
	return string(reply)
}

const shortClientTimeout = 3 * time.Second

func impatient(w *world) { w.config.ClientTimeout = shortClientTimeout }

func TestSlowClientsAreCutOff(t *testing.T) {
	t.Parallel()
	for name, stall := range map[string]func(*world){
		"HTTP headers": func(w *world) { w.exchange("GET /v1/operations HTTP/1.1\r\nHost: localhost\r\n") },
		"HTTP body": func(w *world) {
			reply := w.exchange("POST /v1/" + parent + "/clusters?clusterId=new HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{}")
			w.contains("the reply", reply, "408 Request Timeout", "did not arrive in time")
			equal(w, "a record from half a request", w.exists("new"), false)
		},
		"HTTP reply": func(w *world) {
			var err error
			for conn := w.dial(w.server.HTTPAddr()); err == nil; {
				_, err = io.WriteString(conn, "GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n")
			}
			equal(w, "we gave up first", os.IsTimeout(err), false)
		},
		"gRPC handshake": func(w *world) {
			_, err := io.ReadAll(w.dial(w.server.GRPCAddr()))
			w.must(err)
		},
		"gRPC request": func(w *world) {
			stream, err := w.transport.NewStream(w.Context(), &grpc.StreamDesc{ClientStreams: true}, slipwayv1.ClusterService_GetCluster_FullMethodName)
			w.must(err)
			equal(w, "code", status.Code(stream.RecvMsg(&slipwayv1.Cluster{})), codes.DeadlineExceeded)
		},
	} {
		t.Run(name, func(t *testing.T) { stall(newWorld(t, impatient, withoutWorker)) })
	}
}

func TestALongWaitIsNotASlowClient(t *testing.T) {
	onBothTransports(t, func(w *world) {
		op, err := w.ops.WaitOperation(w.Context(), &longrunningpb.WaitOperationRequest{
			Name: w.accepted(w.tryCreate("shop", "{}")).GetName(), Timeout: durationpb.New(shortClientTimeout + time.Second),
		})
		w.must(err)
		equal(w, "done", op.GetDone(), false)
	}, impatient, withoutWorker)
}
