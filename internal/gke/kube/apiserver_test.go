//go:build kubernetes

package kube

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"sigs.k8s.io/yaml"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/inspect"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

var name = spec.Name{Project: "acme", Location: "europe-west1", Cluster: "shop"}

const pods = 2*pageSize + 100

func TestARealAPIServerGivesTheSameFindingsAsTheSimulator(t *testing.T) {
	server, objects := startAPIServer(t), someOfEveryKind(t)
	for _, object := range objects {
		server.create(object)
	}
	server.grant("")
	access, pages := server.accessAs("slipway"), map[string]int{}
	carrier := access.Transport
	access.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		pages[r.Method+" "+filepath.Base(r.URL.Path)]++
		return carrier.RoundTrip(r)
	})
	fromServer, _, err := Read(t.Context(), access, inspect.Kinds)
	must(t, err)
	if pages["GET pods"] != 3 || len(pages) != len(inspect.Kinds) {
		t.Errorf("got these pages: %v", pages)
	}

	sim := gkesim.New(gkesim.Options{})
	must(t, sim.PutCluster(name.String(), &containerpb.Cluster{}))
	must(t, sim.PutWorkloads(name.String(), gkesim.Workloads{Items: objects}))
	fromSim, _, err := Read(t.Context(), Access{URL: "http://simulator/kubernetes/" + name.String(), Transport: sim.Transport()}, inspect.Kinds)
	must(t, err)
	var all []*slipwayv1.Finding
	for _, change := range changes(t) {
		found := change.Judge(fromServer)
		if diff := cmp.Diff(change.Judge(fromSim), found, protocmp.Transform()); diff != "" {
			t.Errorf("the findings differ (-simulator +real):\n%s", diff)
		}
		all = append(all, found...)
	}
	for _, want := range []string{"only-the-database", fmt.Sprint(pods, " pods"), "keep-all", "shop/front", "PersistentVolume/orders", "tracer", "check-nodes", "amend-nodes"} {
		if !strings.Contains(fmt.Sprint(all), want) {
			t.Errorf("no finding has %q: %v", want, all)
		}
	}

	for _, kind := range inspect.Kinds {
		server.grant(kind.Permission)
		if found, _, err := Read(t.Context(), access, inspect.Kinds); found != nil || err == nil || !strings.Contains(err.Error(), "for lack of "+kind.Permission) {
			t.Errorf("without %s: got %v", kind.Permission, err)
		}
	}
	if _, _, err := Read(t.Context(), server.accessAs("nobody"), inspect.Kinds); err == nil || !strings.Contains(err.Error(), "credentials") {
		t.Errorf("with an unknown token: got %v", err)
	}
}

// changes are some that, together, concern every kind.
func changes(t *testing.T) []inspect.Change {
	read := func(text string) *slipwayv1.ClusterSpec {
		s := &slipwayv1.ClusterSpec{}
		_, err := document.Read("spec", strings.NewReader(text), s)
		must(t, err)
		return s
	}
	before := read(`{minVersion: "1.35.6-gke.1127000", nodeLocations: [europe-west1-b, europe-west1-c], networking: {dataplane: LEGACY}, nodePools: [{name: web, nodeCount: 1}]}`)
	live := settings.All.Projected(name, before)
	all := []inspect.Change{inspect.AsItIs(live), inspect.Deleting(live)}
	for _, patch := range []string{
		`networking: {networkPolicy: true}`, `networking: {dataplane: V2}`, `nodeLocations: [europe-west1-c]`,
		`minVersion: "1.35.6-gke.1250000"`, `nodePools: [{name: web, machineType: n2-standard-8}]`,
	} {
		in := plan.Input{Name: name, Applied: before, Want: field.Merge(before, read(patch)), Scope: field.Leaves(read(patch)), Live: live, AllowPreview: true}
		all = append(all, inspect.Of(in, settings.All.Plan(in), nil))
	}
	return all
}

func someOfEveryKind(t *testing.T) (objects []json.RawMessage) {
	text, err := os.ReadFile("testdata/objects.yaml")
	must(t, err)
	for i := range pods {
		text = fmt.Appendf(text, `- {apiVersion: v1, kind: Pod, metadata: {name: web-%04d, namespace: shop, labels: {tier: web}},
  spec: {nodeName: node-1, containers: [{name: web, image: web}]}, status: {phase: Running}}`+"\n", i)
	}
	must(t, yaml.Unmarshal(text, &objects))
	return objects
}

// An apiServer is kube-apiserver and etcd, on loopback. It knows the users admin and slipway, each by a token of that name.
type apiServer struct {
	*testing.T
	cluster *containerpb.Cluster
	admin   Access
}

func startAPIServer(t *testing.T) apiServer {
	dir := t.TempDir()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	must(t, os.WriteFile(dir+"/key.pem", pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600))
	must(t, os.WriteFile(dir+"/tokens.csv", []byte("admin,admin,1,system:masters\nslipway,slipway,2\n"), 0o600))

	etcd, peer, endpoint := "http://"+freeAddress(t), "http://"+freeAddress(t), freeAddress(t)
	start(t, "etcd", "--data-dir", dir+"/etcd", "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	start(t, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", strings.TrimPrefix(endpoint, "127.0.0.1:"), "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--token-auth-file", dir+"/tokens.csv", "--authorization-mode", "RBAC", "--disable-admission-plugins", "ServiceAccount",
		"--service-account-issuer", "https://127.0.0.1", "--service-account-key-file", dir+"/key.pem", "--service-account-signing-key-file", dir+"/key.pem")

	s := apiServer{T: t, cluster: &containerpb.Cluster{Endpoint: endpoint, MasterAuth: &containerpb.MasterAuth{}}}
	s.until("the API server is ready", func() bool {
		certificates, _ := os.ReadFile(dir + "/apiserver.crt") // it makes them as it starts
		s.cluster.MasterAuth.ClusterCaCertificate = base64.StdEncoding.EncodeToString(certificates)
		if s.admin, err = AccessTo(s.cluster, "admin"); err != nil {
			return false
		}
		_, err := s.send(http.MethodGet, "/readyz", nil)
		return err == nil
	})
	return s
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func start(t *testing.T, program string, args ...string) {
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &output, &output, []string{} // no proxy
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; conda-forge has it in kubernetes-server or etcd", err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s:\n%s", program, output.Bytes()[max(output.Len()-3000, 0):])
		}
	})
}

// until looks, as neither program gives a signal.
func (s apiServer) until(what string, happened func() bool) {
	ctx, cancel := context.WithTimeout(s.Context(), 3*time.Minute)
	defer cancel()
	for looks := time.Tick(50 * time.Millisecond); !happened(); {
		select {
		case <-looks:
		case <-ctx.Done():
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s apiServer) accessAs(user string) Access {
	access, err := AccessTo(s.cluster, user)
	must(s.T, err)
	return access
}

func (s apiServer) send(method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(s.Context(), method, s.admin.URL+path, bytes.NewReader(body))
	must(s.T, err)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	reply, err := s.admin.client().Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s", method, path, text)
	}
	return text, err
}

// create applies an object, and then its status.
func (s apiServer) create(object json.RawMessage) {
	var o struct {
		APIVersion, Kind string
		Metadata         struct{ Name, Namespace string }
		Status           json.RawMessage
	}
	must(s.T, json.Unmarshal(object, &o))
	path := "/apis/" + o.APIVersion
	if o.APIVersion == "v1" {
		path = "/api/v1"
	}
	if o.Metadata.Namespace != "" {
		path += "/namespaces/" + o.Metadata.Namespace
	}
	path += "/" + strings.Replace(strings.ToLower(o.Kind), "networkpolicy", "networkpolicie", 1) + "s/" + o.Metadata.Name
	_, err := s.send(http.MethodPatch, path+"?fieldManager=test&force=true", object)
	if must(s.T, err); o.Status != nil {
		_, err = s.send(http.MethodPatch, path+"/status?fieldManager=test&force=true", object)
		must(s.T, err)
	}
}

// grant lets slipway make the lists that the role in deploy/iam grants, but for one if that is named, and nothing else.
func (s apiServer) grant(except string) {
	role, err := os.ReadFile("../../../deploy/iam/inspection.yaml")
	must(s.T, err)
	var resources []string
	for _, permission := range regexp.MustCompile(`container\.(\w+)\.list`).FindAllStringSubmatch(string(role), -1) {
		if permission[0] != except {
			resources = append(resources, strings.ToLower(permission[1]))
		}
	}
	const rbac = `"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "slipway"}`
	s.create(fmt.Appendf(nil, `{%s, "kind": "ClusterRole", "rules": [{"apiGroups": ["*"], "verbs": ["list"], "resources": ["%s"]}]}`, rbac, strings.Join(resources, `", "`)))
	s.create(fmt.Appendf(nil, `{%s, "kind": "ClusterRoleBinding", "subjects": [{"kind": "User", "name": "slipway", "apiGroup": "rbac.authorization.k8s.io"}],
		"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "slipway"}}`, rbac))
	s.until("the role is in force", func() bool {
		return !slices.ContainsFunc(inspect.Kinds, func(kind inspect.Kind) bool {
			review, err := s.send(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", fmt.Appendf(nil,
				`{"spec": {"user": "slipway", "resourceAttributes": {"verb": "list", "group": %q, "resource": %q}}}`, kind.Resource.Group, kind.Resource.Resource))
			must(s.T, err)
			return bytes.Contains(review, []byte(`"allowed":true`)) != slices.Contains(resources, kind.Resource.Resource)
		})
	})
}
