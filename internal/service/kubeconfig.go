package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/api/httpbody"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
)

// The name is the one that gcloud gives, so either can replace the other's entry.
const kubeconfig = `apiVersion: v1
kind: Config
current-context: %[1]q
clusters:
  - name: %[1]q
    cluster:
      server: %[2]q%[3]s
contexts:
  - name: %[1]q
    context:
      cluster: %[1]q
      user: %[1]q
users:
  - name: %[1]q
    user:
      exec:
        apiVersion: client.authentication.k8s.io/v1beta1
        command: gke-gcloud-auth-plugin
        installHint: Install it with "gcloud components install gke-gcloud-auth-plugin".
        provideClusterInfo: true
`

// GetKubeconfig implements slipwayv1.ClusterServiceServer.
func (s *Service) GetKubeconfig(ctx context.Context, r *slipwayv1.GetKubeconfigRequest) (*httpbody.HttpBody, error) {
	c, err := s.view(ctx, r.GetName())
	if err != nil {
		return nil, err
	}
	host, certificate := apiServerOf(c.GetStatus())
	if host == "" {
		return nil, fault.New(fault.WrongState, "", "the cluster is %s and has no endpoint; try again when it is ACTIVE", c.GetState())
	}
	var authority string
	if certificate != "" {
		authority = fmt.Sprintf("\n      certificate-authority-data: %q", certificate)
	}
	parts := strings.Split(c.GetName(), "/")
	name := strings.Join([]string{"gke", parts[1], parts[3], parts[5]}, "_")
	return &httpbody.HttpBody{ContentType: "application/yaml", Data: fmt.Appendf(nil, kubeconfig, name, "https://"+host, authority)}, nil
}

// apiServerOf returns where to reach a cluster's Kubernetes API, and the certificate
// to trust there. The DNS name comes first, since the address may be a private one.
// It needs no certificate, as its own is signed by a public authority.
func apiServerOf(status *slipwayv1.ClusterStatus) (host, certificate string) {
	host = cmp.Or(status.GetDnsName(), status.GetEndpoint())
	if strings.HasSuffix(host, ".gke.goog") {
		return host, ""
	}
	return host, status.GetCaCertificate()
}
