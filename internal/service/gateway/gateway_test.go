package gateway_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/emptypb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/service/gateway"
)

const (
	name    = "projects/p/locations/l/clusters/c"
	cluster = "/v1/" + name
)

// backend is a gRPC server behind a gateway. It records the call that arrives.
type backend struct {
	handler http.Handler
	reply   proto.Message
	err     error

	method   string
	request  proto.Message
	metadata metadata.MD
}

func newBackend(t *testing.T) *backend {
	b := &backend{reply: &emptypb.Empty{}}
	server := grpc.NewServer(grpc.UnaryInterceptor(
		func(ctx context.Context, request any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
			b.method = info.FullMethod[strings.LastIndex(info.FullMethod, "/")+1:]
			b.request = request.(proto.Message)
			b.metadata, _ = metadata.FromIncomingContext(ctx)
			return b.reply, b.err
		}))
	slipwayv1.RegisterClusterServiceServer(server, slipwayv1.UnimplementedClusterServiceServer{})
	slipwayv1.RegisterRolloutServiceServer(server, slipwayv1.UnimplementedRolloutServiceServer{})
	longrunningpb.RegisterOperationsServer(server, &longrunningpb.UnimplementedOperationsServer{})
	listener := bufconn.Listen(1 << 16)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	conn, err := grpc.NewClient("passthrough:backend", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	if b.handler, err = gateway.New(conn); err != nil {
		t.Fatal(err)
	}
	return b
}

// call sends a request such as "GET /v1/classes", as `curl -d` would.
func (b *backend) call(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, target, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		key, value, _ := strings.Cut(header, ": ")
		request.Header.Set(key, value)
	}
	b.method = ""
	response := httptest.NewRecorder()
	b.handler.ServeHTTP(response, request)
	return response
}

func TestRequestsArriveWhole(t *testing.T) {
	b := newBackend(t)
	for _, test := range []struct{ line, body, method, want string }{
		{
			"POST /v1/projects/p/locations/l/clusters?clusterId=c&validate_only=true&requestId=",
			`{"team": "", "deletionProtection": false, "spec": {"mode": "", "networking": {}, "minVersion": 1.30}}`,
			"CreateCluster",
			`parent: "projects/p/locations/l" cluster_id: "c" validate_only: true cluster {deletion_protection: false spec {min_version: "1.30"}}`,
		},
		{"POST /v1/projects/p/locations/l/clusters", "", "CreateCluster", `parent: "projects/p/locations/l" cluster {}`},
		{"PATCH " + cluster, `{"spec": {}, "etag": "e"}`, "UpdateCluster", `cluster {name: "` + name + `" etag: "e"}`},
		{
			"PATCH " + cluster + "?updateMask=*&maxImpact=recreate_nodes", "name: " + name + "\nttl: 1h",
			"UpdateCluster", `cluster {name: "` + name + `" ttl {seconds: 3600}} update_mask {paths: "*"} max_impact: RECREATE_NODES`,
		},
		{
			"POST " + cluster + ":plan?updateMask=spec.nodePools,spec.min_version&updateMask=spec.labels.Cost_Center", "{}",
			"PlanCluster", `cluster {name: "` + name + `"} update_mask {paths: ["spec.nodePools", "spec.min_version", "spec.labels.Cost_Center"]}`,
		},
		{"GET /v1/projects/-/locations/-/clusters?filter=&pageSize=&orderBy=team+desc", "", "ListClusters", `parent: "projects/-/locations/-" order_by: "team desc"`},
		{"DELETE " + cluster + "?abandon=true", "{}", "DeleteCluster", `name: "` + name + `" abandon: true`},
		{"POST " + cluster + ":reconcile?requestId=", `{"validateOnly": "true"}`, "ReconcileCluster", `name: "` + name + `" validate_only: true`},
		{"POST " + cluster + ":resume", "", "ResumeCluster", `name: "` + name + `"`},
		{"GET " + cluster + ":kubeconfig", "", "GetKubeconfig", `name: "` + name + `"`},
		{"GET /v1/operations?filter=done%3Dfalse", "", "ListOperations", `filter: "done=false"`},
		{"GET /v1/operations/1", "", "GetOperation", `name: "operations/1"`},
		{"POST /v1/operations/1:wait", `{"timeout": "1m"}`, "WaitOperation", `name: "operations/1" timeout {seconds: 60}`},
		{"POST /v1/operations/1:cancel", "", "CancelOperation", `name: "operations/1"`},
	} {
		if response := b.call(test.line, test.body); response.Code != http.StatusOK || b.method != test.method {
			t.Errorf("%s reached %q and gave %d %s", test.line, b.method, response.Code, response.Body)
			continue
		}
		want := b.request.ProtoReflect().New().Interface()
		if err := prototext.Unmarshal([]byte(test.want), want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, b.request, protocmp.Transform()); diff != "" {
			t.Errorf("%s:\n%s", test.line, diff)
		}
	}
}

type envelope struct {
	Error struct {
		Code            int
		Message, Status string
		Details         []struct {
			Reason, Domain  string
			FieldViolations []struct{ Field string }
		}
	}
}

func errorOf(t *testing.T, response *httptest.ResponseRecorder) envelope {
	t.Helper()
	var e envelope
	if err := json.Unmarshal(response.Body.Bytes(), &e); err != nil || e.Error.Code != response.Code || response.Header().Get("Content-Type") != "application/json" {
		t.Fatalf("not an error envelope: %d %s", response.Code, response.Body)
	}
	return e
}

func TestRefusalsNeverReachTheService(t *testing.T) {
	b := newBackend(t)
	for _, test := range []struct {
		line, body string
		code       int
		want       string
	}{
		{"PATCH " + cluster, `{"spec": {"mode": "AUTOPILT"}}`, 400, `did you mean "AUTOPILOT"?`},
		{"PATCH " + cluster, `{"spec": `, 400, "the request's body: line 1: not valid JSON"},
		{"PATCH " + cluster, `{"name": "projects/p/locations/l/clusters/other"}`, 400, "make them agree"},
		{"PATCH " + cluster, strings.Repeat(" ", 1<<20+1), 413, "larger than 1 MiB"},
		{"PATCH " + cluster + "?validateOnly", "{}", 400, "write validateOnly=true"},
		{"PATCH " + cluster + "?validateOnly=ture", "{}", 400, "validateOnly: must be true or false"},
		{"PATCH " + cluster + "?validateOnly=true&validate_only=false", "{}", 400, "given more than once"},
		{"PATCH " + cluster + "?validateOnly=true&validateOnly=false", "{}", 400, "given more than once"},
		{"PATCH " + cluster + "?requestId=a;validateOnly=true", "{}", 400, "the query is malformed"},
		{"PATCH " + cluster + "?requestId=%ff", "{}", 400, "requestId: must be text"},
		{"PATCH " + cluster + "?maxImpact=ALL", "{}", 400, "maxImpact: must be one of IN_PLACE"},
		{"PATCH " + cluster + "?cluster.team=a", "{}", 400, "unknown query parameter"},
		{"POST " + cluster + ":reconcile?validateOnly=true", "{}", 400, "reads it from the body"},
		{"DELETE " + cluster + "?abandonn=true", "", 400, `abandonn: unknown query parameter; did you mean "abandon"?`},
		{"DELETE " + cluster, `{"abandon": true}`, 400, "takes no body"},
		{"GET " + cluster + "?name=other", "", 400, "unknown query parameter"},
		{"GET " + cluster + "%ff", "", 400, "name: must be text"},
		{"GET /v1/clusters", "", 404, "nothing is served"},
		{"POST " + cluster, "team=a", 405, "POST is not served"},
		{"DELETE /v1/operations/1", "", 405, "DELETE is not served"},
	} {
		response := b.call(test.line, test.body, "X-HTTP-Method-Override: DELETE")
		if b.method != "" {
			t.Errorf("%s reached %s", test.line, b.method)
		} else if got := errorOf(t, response).Error; got.Code != test.code || !strings.Contains(got.Message, test.want) {
			t.Errorf("%s gave %d %q, want %d %q", test.line, got.Code, got.Message, test.code, test.want)
		}
	}
}

func TestAllViolationsComeAtOnce(t *testing.T) {
	got := errorOf(t, newBackend(t).call("PATCH "+cluster+"?x=1", `{"teem": "a", "spec": {"mode": "b"}}`)).Error
	var fields []string
	for _, violation := range got.Details[1].FieldViolations {
		fields = append(fields, violation.Field)
	}
	if info := got.Details[0]; got.Status != "INVALID_ARGUMENT" || info.Reason != "INVALID_SPEC" || info.Domain != "slipway" ||
		!cmp.Equal(fields, []string{"teem", "spec.mode", "x"}) {
		t.Errorf("%+v", got)
	}
}

func TestServiceErrorsKeepTheirDetails(t *testing.T) {
	b := newBackend(t)
	b.err = fault.New(fault.EtagMismatch, "etag", "stale")
	if got := errorOf(t, b.call("PATCH "+cluster, "{}")).Error; got.Code != 409 || got.Status != "ABORTED" || got.Details[0].Reason != "ETAG_MISMATCH" {
		t.Errorf("%+v", got)
	}
	b.err = status.Error(codes.Unauthenticated, "who?")
	if response := b.call("GET "+cluster, ""); errorOf(t, response).Error.Code != 401 || response.Header().Get("WWW-Authenticate") != "Bearer" {
		t.Errorf("%d %v", response.Code, response.Header())
	}
}

func TestOnlyCredentialsBecomeMetadata(t *testing.T) {
	b := newBackend(t)
	b.call("GET "+cluster, "", "Authorization: Bearer a", "X-Goog-IAP-JWT-Assertion: b", "Grpc-Metadata-Actor: c", "Cookie: d")
	got := [][]string{b.metadata["authorization"], b.metadata[gateway.ProxyJWTKey], b.metadata["actor"], b.metadata["grpcgateway-cookie"]}
	if diff := cmp.Diff([][]string{{"Bearer a"}, {"b"}, nil, nil}, got); diff != "" {
		t.Error(diff)
	}
}

func TestKubeconfigIsServedAsItself(t *testing.T) {
	b := newBackend(t)
	b.reply = &httpbody.HttpBody{ContentType: "application/yaml", Data: []byte("kind: Config\n")}
	if response := b.call("GET "+cluster+":kubeconfig", ""); response.Body.String() != "kind: Config\n" || response.Header().Get("Content-Type") != "application/yaml" {
		t.Errorf("%v %s", response.Header(), response.Body)
	}
}

func TestEveryDocumentedRouteReachesItsRPC(t *testing.T) {
	b := newBackend(t)
	for _, path := range []string{"/openapi.json", "/openapi/v3.json"} {
		t.Run(path, func(t *testing.T) { reachesEveryRoute(t, b, path) })
	}
}

func reachesEveryRoute(t *testing.T, b *backend, documentPath string) {
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	if err := json.Unmarshal(b.call("GET "+documentPath, "").Body.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	count := 0
	for path, methods := range document.Paths {
		for method, operation := range methods {
			count++
			line := strings.ToUpper(method) + " " + regexp.MustCompile(`\{.*?\}`).ReplaceAllString(path, "x")
			if response := b.call(line, ""); b.method != operation.OperationID {
				t.Errorf("%s reached %q, not %s: %s", line, b.method, operation.OperationID, response.Body)
			}
		}
	}
	if want := len(slipwayv1.ClusterService_ServiceDesc.Methods) + len(slipwayv1.RolloutService_ServiceDesc.Methods) + 4; count != want {
		t.Errorf("%d routes are documented, want %d", count, want)
	}
}
