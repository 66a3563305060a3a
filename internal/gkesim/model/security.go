//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/status"
)

func (c *Cluster) ownWorkloadPool() string { return c.Ref.Project + ".svc.id.goog" }

func (c *Cluster) workloadIdentity() bool {
	return c.GetWorkloadIdentityConfig().GetWorkloadPool() != ""
}

func createSecurity(env Env, c *Cluster) error {
	fill(&c.ShieldedNodes, &pb.ShieldedNodes{Enabled: true})
	posture := ensure(&c.SecurityPostureConfig)
	fill(&posture.Mode, pb.SecurityPostureConfig_BASIC.Enum())
	fill(&posture.VulnerabilityMode, pb.SecurityPostureConfig_VULNERABILITY_MODE_UNSPECIFIED.Enum())
	bindings := ensure(&c.RbacBindingConfig)
	fill(&bindings.EnableInsecureBindingSystemAuthenticated, new(true))
	fill(&bindings.EnableInsecureBindingSystemUnauthenticated, new(true))
	anonymous := pb.AnonymousAuthenticationConfig_ENABLED
	if c.since("1.35") {
		anonymous = pb.AnonymousAuthenticationConfig_LIMITED
	}
	fill(&ensure(&c.AnonymousAuthenticationConfig).Mode, anonymous)

	sent := &pb.ClusterUpdate{DesiredDatabaseEncryption: c.DatabaseEncryption, DesiredFleet: c.Fleet}
	c.DatabaseEncryption, c.Fleet = nil, nil
	if err := updateEncryption(env, c, sent); err != nil {
		return err
	}
	if err := updateFleet(env, c, sent); err != nil {
		return err
	}
	return c.issueCredentials()
}

// ErrBasicAuth answers every attempt to give a cluster a user name or password.
var ErrBasicAuth = invented("basic-auth-gone", "Basic authentication was removed in GKE 1.19.")

func (c *Cluster) issueCredentials() error {
	sent := c.MasterAuth
	if sent.GetUsername() != "" || sent.GetPassword() != "" {
		return ErrBasicAuth
	}
	pair, err := keyPair()
	if err != nil {
		return fmt.Errorf("making a certificate: %w", err)
	}
	c.MasterAuth = &pb.MasterAuth{ClusterCaCertificate: pair.certificate, ClientCertificateConfig: &pb.ClientCertificateConfig{}}
	if sent.GetClientCertificateConfig().GetIssueClientCertificate() {
		c.MasterAuth.ClientCertificate, c.MasterAuth.ClientKey = pair.certificate, pair.key
	}
	return nil
}

type encodedPair struct{ certificate, key string }

// keyPair is one certificate for all clusters: clients parse it, but nothing is there to trust it.
var keyPair = sync.OnceValues(func() (encodedPair, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return encodedPair{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "gkesim"},
		NotBefore: time.Now(), NotAfter: time.Now().AddDate(30, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return encodedPair{}, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	encode := func(kind string, der []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return encodedPair{encode("CERTIFICATE", certificate), encode("PRIVATE KEY", key)}, err
})

func checkIdentity(_ Env, c *Cluster) error {
	groups := c.GetAuthenticatorGroupsConfig()
	switch {
	case c.workloadIdentity() && c.WorkloadIdentityConfig.WorkloadPool != c.ownWorkloadPool():
		return invented("wi-own-project", "The workload pool of this cluster must be %q.", c.ownWorkloadPool())
	case groups.GetEnabled() && !strings.HasPrefix(groups.SecurityGroup, "gke-security-groups@"):
		return invented("security-group-name", "Security group %q must have the form gke-security-groups@DOMAIN.", groups.SecurityGroup)
	}
	return nil
}

func checkPoolIdentity(c *Cluster, p *pb.NodePool) error {
	usesIt := p.GetConfig().GetWorkloadMetadataConfig().GetMode() == pb.WorkloadMetadataConfig_GKE_METADATA
	if usesIt && !c.workloadIdentity() && !p.GetAutoscaling().GetAutoprovisioned() {
		return invented("wi-cluster-first", "Node pool %q uses GKE_METADATA, which requires Workload Identity on the cluster.", p.Name)
	}
	return nil
}

func encrypted(e *pb.DatabaseEncryption) bool {
	return e.GetState() == pb.DatabaseEncryption_ENCRYPTED || e.GetState() == pb.DatabaseEncryption_ALL_OBJECTS_ENCRYPTION_ENABLED
}

func updateEncryption(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	next := &pb.DatabaseEncryption{State: pb.DatabaseEncryption_DECRYPTED}
	current := pb.DatabaseEncryption_CURRENT_STATE_DECRYPTED
	if encrypted(u.DesiredDatabaseEncryption) {
		next.KeyName = u.DesiredDatabaseEncryption.KeyName
		next.State, current = pb.DatabaseEncryption_ENCRYPTED, pb.DatabaseEncryption_CURRENT_STATE_ENCRYPTED
		if c.since("1.35") { // kms-state-alias
			next.State = pb.DatabaseEncryption_ALL_OBJECTS_ENCRYPTION_ENABLED
			current = pb.DatabaseEncryption_CURRENT_STATE_ALL_OBJECTS_ENCRYPTION_ENABLED
		}
	}
	if old := c.GetDatabaseEncryption().GetKeyName(); old != "" && old != next.KeyName {
		next.DecryptionKeys = []string{old}
	}
	next.CurrentState = &current
	mergeUnknown(next, u.DesiredDatabaseEncryption)
	c.DatabaseEncryption = next
	return nil
}

// spoilEncryption leaves a failed change of encryption half done (kms-update-half-fails).
func spoilEncryption(wanted *pb.DatabaseEncryption) func(*Cluster, *status.Status) {
	return func(c *Cluster, failure *status.Status) {
		e := ensure(&c.DatabaseEncryption)
		e.CurrentState = pb.DatabaseEncryption_CURRENT_STATE_DECRYPTION_ERROR.Enum()
		if encrypted(wanted) {
			e.CurrentState = pb.DatabaseEncryption_CURRENT_STATE_ENCRYPTION_ERROR.Enum()
			if !slices.Contains(e.DecryptionKeys, wanted.KeyName) {
				e.DecryptionKeys = append(e.DecryptionKeys, wanted.KeyName)
			}
		}
		e.LastOperationErrors = []*pb.DatabaseEncryption_OperationError{{KeyName: wanted.KeyName, ErrorMessage: failure.Message()}}
	}
}

func checkEncryption(_ Env, c *Cluster) error {
	if !encrypted(c.DatabaseEncryption) {
		return nil
	}
	key := c.DatabaseEncryption.KeyName
	if _, ok := Match("projects/*/locations/"+c.Ref.region()+"/keyRings/*/cryptoKeys/*", key); !ok {
		return invented("kms-same-region", "Key %q must be a Cloud KMS key in the cluster's region %q.", key, c.Ref.region())
	}
	return nil
}

func updateFleet(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	from, to := c.GetFleet().GetProject(), u.GetDesiredFleet().GetProject()
	switch {
	case to == "":
		c.Fleet = nil
	case from != "" && from != to:
		return invented("fleet-leave-first", "The cluster must leave the fleet of project %q before it joins another.", from)
	default:
		c.Fleet = &pb.Fleet{
			Project: to, MembershipType: u.DesiredFleet.MembershipType,
			Membership: fmt.Sprintf("//gkehub.googleapis.com/projects/%s/locations/%s/memberships/%s", to, c.Ref.region(), c.Name),
		}
		mergeUnknown(c.Fleet, u.DesiredFleet)
	}
	return nil
}
