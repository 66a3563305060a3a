package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/go-jose/go-jose/v4"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/service/gateway"
)

// configured gives the server a configuration file, which it reloads promptly.
func configured(yaml string) option {
	return func(w *world) {
		w.config.ConfigFile, w.config.ReloadInterval = filepath.Join(w.TempDir(), "config.yaml"), 10*time.Millisecond
		w.rewriteConfig(yaml)
	}
}

func (w *world) rewriteConfig(yaml string) {
	w.Helper()
	w.must(os.WriteFile(w.config.ConfigFile+".new", []byte(yaml), 0o600))
	w.must(os.Rename(w.config.ConfigFile+".new", w.config.ConfigFile))
}

// as returns the same world, seen with a token.
func (w *world) as(token string) *world {
	seen := *w
	seen.token = token
	return &seen
}

// Context hides the test's own, to add the token.
func (w *world) Context() context.Context {
	if w.token == "" {
		return w.T.Context()
	}
	return metadata.AppendToOutgoingContext(w.T.Context(), "authorization", "Bearer "+w.token)
}

// A logBook keeps what the server logs.
type logBook struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (l *logBook) keep(w *world) {
	w.config.Log = slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.String()
}

// twoTeams has a static token for each kind of caller: NAME-secret.
var twoTeams = func() string {
	var tokens []string
	for _, name := range []string{"admin", "editor", "viewer", "rival", "stranger"} {
		tokens = append(tokens, fmt.Sprintf("{name: %s, sha256: %x}", name, sha256.Sum256([]byte(name+"-secret"))))
	}
	return `
auth: {admins: ["token:admin"], tokens: [` + strings.Join(tokens, ", ") + `]}
teams:
  - {name: shop, projects: [acme-dev, acme-prod], editors: ["token:editor"], viewers: ["token:viewer"]}
  - {name: rivals, projects: [acme-dev], editors: ["token:rival"]}
`
}()

// The least caller who may make each RPC about the shop team's cluster or operation.
// "member" is anyone in any team: these show each caller only their own.
var leastCaller = map[protoreflect.Name]string{
	"ListClusters": "member", "ListOperations": "member", "GetCatalog": "member", "ListClasses": "member", "ListTeams": "member", "ListChannels": "member",
	"ListEvents": "member", "SummarizeFleet": "member",

	"GetCluster": "viewer", "InspectCluster": "viewer", "PlanCluster": "viewer", "RefreshCluster": "viewer", "GetKubeconfig": "viewer",
	"ListClusterRevisions": "viewer", "ListClusterEvents": "viewer", "GetOperation": "viewer", "WaitOperation": "viewer",
	"ApproveOperation": "viewer", "RejectOperation": "viewer", // and then it must be one of the operation's approvers

	"CreateCluster": "editor", "UpdateCluster": "editor", "DeleteCluster": "editor", "ReconcileCluster": "editor",
	"RollbackCluster": "editor", "PauseCluster": "editor", "ResumeCluster": "editor", "CancelOperation": "editor",

	"AdoptCluster": "admin", "ListUnmanagedClusters": "admin", "DeleteOperation": "admin",
}

func TestEveryRPCAsEveryCaller(t *testing.T) {
	onBothTransports(t, func(w *world) {
		op := w.as("editor-secret").succeeds(w.as("editor-secret").tryCreate("shop", "deletionProtection: false"))
		w.as("admin-secret").putForeign("old")
		callers := []string{"nobody", "stranger", "rival", "viewer", "editor", "admin"}
		for _, service := range []protoreflect.ServiceDescriptor{
			slipwayv1.File_slipway_v1_cluster_service_proto.Services().Get(0), longrunningpb.File_google_longrunning_operations_proto.Services().Get(0),
		} {
			for i := range service.Methods().Len() {
				method := service.Methods().Get(i)
				least, stated := leastCaller[method.Name()]
				if !stated {
					w.Errorf("%s has no stated rule", method.Name())
				}
				if w.overREST && method.Name() == "DeleteOperation" {
					continue // it has no route
				}
				for rank, caller := range callers {
					want, seen := codes.PermissionDenied, w.as(caller+"-secret")
					switch {
					case caller == "nobody":
						want, seen = codes.Unauthenticated, w
					case rank < slices.Index(callers, strings.Replace(least, "member", "rival", 1)):
					case method.Name() == "DeleteOperation":
						want = codes.Unimplemented
					case method.Name() == "ApproveOperation", method.Name() == "RejectOperation":
						want = codes.FailedPrecondition // this one has none
					default:
						want = codes.OK
					}
					reply := newMessage(w, method.Output())
					err := w.transport.Invoke(seen.Context(), fmt.Sprintf("/%s/%s", service.FullName(), method.Name()), requestFor(w, method, op), reply)
					if status.Code(err) != want {
						w.Errorf("%s as %s: got %v, want %v", method.Name(), caller, err, want)
					}
					if caller == "rival" && strings.Contains(fmt.Sprint(reply), "clusters/shop") {
						w.Errorf("%s shows another team's cluster: %v", method.Name(), reply)
					}
				}
			}
		}
	}, configured(twoTeams))
}

func newMessage(w *world, descriptor protoreflect.MessageDescriptor) proto.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	w.must(err)
	return kind.New().Interface()
}

// requestFor fills in a request by the names of its fields.
func requestFor(w *world, method protoreflect.MethodDescriptor, op *operation) proto.Message {
	request := newMessage(w, method.Input())
	set := func(name protoreflect.Name, value protoreflect.Value) {
		if fd := method.Input().Fields().ByName(name); fd != nil {
			request.ProtoReflect().Set(fd, value)
		}
	}
	target, rpc := named("shop"), string(method.Name())
	set("revision", protoreflect.ValueOfInt32(1))
	switch {
	case rpc == "ListOperations":
		target = ""
	case strings.HasSuffix(rpc, "Operation"):
		target = op.GetName()
	case rpc == "AdoptCluster":
		target = named("old")
	case rpc == "ListUnmanagedClusters":
		target = "projects/acme-dev"
	case rpc == "CreateCluster", rpc == "ListClusters", rpc == "ListChannels":
		target = parent
	}
	cluster := &slipwayv1.Cluster{Name: target, Team: "shop"}
	if rpc == "CreateCluster" {
		cluster.Name = named("new")
	}
	set("name", protoreflect.ValueOfString(target))
	set("parent", protoreflect.ValueOfString(target))
	set("cluster", protoreflect.ValueOfMessage(cluster.ProtoReflect()))
	set("validate_only", protoreflect.ValueOfBool(true))
	return request
}

func TestTeamsStayApart(t *testing.T) {
	w := newWorld(t, configured(twoTeams))
	admin, editor, rival := w.as("admin-secret"), w.as("editor-secret"), w.as("rival-secret")
	denied := func(p problem, parts ...string) {
		t.Helper()
		p.with(codes.PermissionDenied, "PERMISSION_DENIED", parts...)
	}
	create := &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: "shop", RequestId: "one"}
	op := editor.succeeds(w.api.CreateCluster(editor.Context(), create))
	equal(w, "the only possible team", editor.get("shop").GetTeam(), "shop")
	equal(w, "actor", w.metadata(op).GetActor(), "token:editor")
	w.contains("events", editor.events("shop"), "OPERATION_ACCEPTED token:editor")
	denied(w.refused(w.api.CreateCluster(rival.Context(), create))) // a request id is no key to another's operation
	equal(w, "operations that a filter can reach", len(rival.operations(`team = "shop" OR done OR NOT done`)), 0)

	denied(w.refused(w.api.CreateCluster(rival.Context(), &slipwayv1.CreateClusterRequest{Parent: "projects/acme-prod/locations/europe-west1", ClusterId: "x"})), "acme-prod")
	denied(w.refused(rival.tryCreate("x", `spec: {fleet: {project: acme-prod}}`)), "spec.fleet.project", "acme-prod")
	denied(w.refused(rival.tryCreate("x", `spec: {controlPlane: {peeringRoutes: {project: acme-prod, exportRoutes: true}}}`)), "peeringRoutes")
	denied(w.refused(rival.tryCreate("x", `spec: {controlPlane: {peeringRoutes: {exportRoutes: true}}, networking: {podRange: p, serviceRange: s,
    network: projects/acme-prod/global/networks/shared, subnetwork: gke}}`)), "peeringRoutes")
	w.refused(rival.tryCreate("x", `spec: {observability: {notifications: {topic: projects/acme-prod/topics/theirs}}}`)).
		with(codes.InvalidArgument, "INVALID_SPEC", "notifications.topic")
	denied(w.refused(w.api.DeleteCluster(editor.Context(), &slipwayv1.DeleteClusterRequest{Name: named("shop"), Abandon: true})), "admin")
	denied(w.refused(editor.update("shop", "team: rivals")), "admin")
	denied(w.refused(editor.update("shop", "{}", mask("team"))), "admin")
	w.refused(admin.update("shop", "team: rivlas")).with(codes.InvalidArgument, "INVALID_SPEC", "rivals")

	admin.succeeds(admin.update("shop", "team: rivals"))
	equal(w, "operations follow the cluster", [2]int{len(editor.operations("")), len(rival.operations(""))}, [2]int{0, 2})
	denied(w.refused(w.api.CreateCluster(editor.Context(), create)))

	// A team that loses a project loses its clusters there.
	w.rewriteConfig(strings.Replace(twoTeams, "projects: [acme-dev], editors", "projects: [acme-test], editors", 1))
	w.until("the change is in force", func() bool { return len(rival.operations("")) == 0 })
	page, err := w.api.ListClusters(rival.Context(), &slipwayv1.ListClustersRequest{Parent: "projects/-/locations/-"})
	w.must(err)
	equal(w, "clusters", len(page.GetClusters()), 0)
}

func TestJWTs(t *testing.T) {
	t.Parallel()
	for name, transport := range map[string]option{"gRPC": func(*world) {}, "REST": overREST} {
		t.Run(name, func(t *testing.T) {
			var logs logBook
			sso, ci, unknown := newIssuer(t), newIssuer(t), newIssuer(t)
			w := newWorld(t, transport, logs.keep, configured(`
auth:
  issuers:
    - {url: "`+sso.url+`", audience: slipway, userClaim: email, groupsClaim: groups}
    - {url: "`+ci.url+`", jwksUrl: "`+ci.url+`/keys", audience: slipway, groupsClaim: groups, prefix: "ci/"}
teams: [{name: shop, projects: [acme-dev], editors: ["group:shop", "user:ci/main"]}]`))
			var sent []string
			who := func(token string) (*slipwayv1.ListTeamsResponse, error) {
				sent = append(sent, token)
				return w.api.ListTeams(w.as(token).Context(), &slipwayv1.ListTeamsRequest{})
			}
			is := func(token, want string) {
				t.Helper()
				reply, err := who(token)
				w.must(err)
				equal(w, "caller", reply.GetCaller(), want)
			}
			is(sso.token(nil), "user:dev@example.com")
			is(ci.token(claims{"sub": "main"}), "user:ci/main")
			w.refused(who(ci.token(claims{"sub": "fork"}))).with(codes.PermissionDenied, "PERMISSION_DENIED", "user:ci/fork") // its group is ci/shop
			_, err := w.api.ListTeams(metadata.AppendToOutgoingContext(t.Context(), gateway.ProxyJWTKey, sso.token(nil)), &slipwayv1.ListTeamsRequest{})
			w.must(err)

			old := sso.token(nil)
			sso.key.Store(newKey(t))
			is(sso.token(nil), "user:dev@example.com")

			forged := newKey(t)
			forged.KeyID = sso.key.Load().KeyID
			good := strings.Split(sso.token(nil), ".")
			for _, bad := range [][2]string{
				{sso.token(claims{"exp": time.Now().Add(-time.Minute).Unix()}), "expired"},
				{sso.token(claims{"exp": nil}), "claims"},
				{sso.token(claims{"aud": "another"}), "audience"},
				{sso.token(claims{"email": nil}), "email"},
				{sso.token(claims{"email_verified": false}), "not verified"},
				{sso.signedWith(forged, nil), "signature"},
				{ci.token(claims{"iss": sso.url}), "signature"},
				{old, "signature"},
				{unknown.token(nil), "not trusted"},
				{base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + good[1] + ".", "algorithm"},
				{sso.signedWith(&jose.JSONWebKey{Key: bytes.Repeat([]byte("k"), 32), Algorithm: string(jose.HS256)}, nil), "algorithm"},
				{"guess-work", "neither"},
			} {
				w.refused(who(bad[0])).with(codes.Unauthenticated, "UNAUTHENTICATED", bad[1])
			}

			const flood = 100
			for range flood {
				w.refused(who(sso.signedWith(newKey(t), nil))).with(codes.Unauthenticated, "UNAUTHENTICATED")
			}
			equal(w, "fetches are limited", sso.fetches.Load() < flood/5, true)
			equal(w, "fetches from an issuer that is not trusted", unknown.fetches.Load(), 0)
			w.contains("the log", logs.String(), "code=Unauthenticated", "caller=user:ci/fork")
			for _, token := range sent {
				equal(w, "a token in the log", strings.Contains(logs.String(), token), false)
			}
		})
	}
}

func TestAReloadKeepsTheKeysOfAnIssuerThatIsDown(t *testing.T) {
	sso := newIssuer(t)
	config := `auth: {admins: ["user:dev@example.com"], issuers: [{url: "` + sso.url + `", audience: slipway, userClaim: email}]}`
	w := newWorld(t, built, configured(config)).as(sso.token(nil))
	classes := func() int {
		reply, err := w.api.ListClasses(w.Context(), &slipwayv1.ListClassesRequest{})
		w.must(err)
		return len(reply.GetClasses())
	}
	equal(w, "classes", classes(), 0)
	sso.stop()
	w.rewriteConfig(config + "\nclasses: [{name: web}]")
	w.until("the new file is in force", func() bool { return classes() == 1 })
}
