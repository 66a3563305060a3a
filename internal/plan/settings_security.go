package plan

import (
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

var securitySettings = []clusterSetting{
	{
		traits: traits{title: "Workload Identity", note: "Pools in the spec follow, unless they set `workloadMetadata` themselves; that recreates their nodes."},
		fields: []string{workloadIdentity},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			ensure(&s.Security).WorkloadIdentity = new(c.GetWorkloadIdentityConfig().GetWorkloadPool() != "")
		},
		create: func(name spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			if s.GetSecurity().GetWorkloadIdentity() {
				c.WorkloadIdentityConfig = workloadPool(name)
			}
		},
		change: changeWorkloadIdentity,
	},
	clusterFlag{
		traits: traits{title: "shielded nodes", deferred: true, caution: "GKE recreates the control plane at once and the nodes later; new nodes may fail to register in between"},
		field:  "security.shieldedNodes",
		read:   func(c *containerpb.Cluster) bool { return c.GetShieldedNodes().GetEnabled() },
		create: func(c *containerpb.Cluster, on bool) { c.ShieldedNodes = &containerpb.ShieldedNodes{Enabled: on} },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredShieldedNodes: &containerpb.ShieldedNodes{Enabled: on}}
		},
	}.setting(),
	clusterFlag{
		traits: traits{title: "Binary Authorization"},
		field:  "security.binaryAuthorization",
		enums:  oneEnum(evaluationMode),
		read: func(c *containerpb.Cluster) bool {
			if evaluationMode(c) == containerpb.BinaryAuthorization_EVALUATION_MODE_UNSPECIFIED {
				return c.GetBinaryAuthorization().GetEnabled() //nolint:staticcheck // older clusters have only this
			}
			return evaluationMode(c) == containerpb.BinaryAuthorization_PROJECT_SINGLETON_POLICY_ENFORCE
		},
		create: func(c *containerpb.Cluster, on bool) { c.BinaryAuthorization = binaryAuthorization(on) },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredBinaryAuthorization: binaryAuthorization(on)}
		},
	}.setting(),
	{
		traits: traits{title: "the security group", caution: "this changes who has access to the cluster through groups"},
		fields: []string{"security.securityGroup"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			g := c.GetAuthenticatorGroupsConfig()
			ensure(&s.Security).SecurityGroup = &slipwayv1.SecurityGroup{Enabled: new(g.GetEnabled()), Email: choose(g.GetEnabled(), g.GetSecurityGroup(), "")}
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			c.AuthenticatorGroupsConfig = securityGroup(s)
		},
		change: func(e *clusterEdit) {
			e.add(&containerpb.ClusterUpdate{DesiredAuthenticatorGroupsConfig: securityGroup(e.target)})
		},
	},
	{
		traits: traits{
			title:   "the encryption of Secrets",
			caution: "GKE restarts the control plane and rewrites every Secret; keep any old key until that has finished, and do not undo it within four hours",
		},
		fields: []string{"security.secretsEncryption"},
		enums:  oneEnum(encryptionState),
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			on := encryptionState(c) == containerpb.DatabaseEncryption_ENCRYPTED || encryptionState(c) == containerpb.DatabaseEncryption_ALL_OBJECTS_ENCRYPTION_ENABLED
			ensure(&s.Security).SecretsEncryption = &slipwayv1.SecretsEncryption{Enabled: &on, Key: choose(on, c.GetDatabaseEncryption().GetKeyName(), "")}
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			c.DatabaseEncryption = encryption(s)
		},
		adjustWant: adjustEncryption,
		change: func(e *clusterEdit) {
			e.add(&containerpb.ClusterUpdate{DesiredDatabaseEncryption: encryption(e.target)})
		},
	},
	clusterFlag{
		traits: traits{title: "the auditing of workloads' configuration"},
		field:  "security.posture.configAuditing",
		enums:  oneEnum(postureMode),
		read:   func(c *containerpb.Cluster) bool { return postureMode(c) > containerpb.SecurityPostureConfig_DISABLED },
		create: func(c *containerpb.Cluster, on bool) { ensure(&c.SecurityPostureConfig).Mode = auditing(on) },
		update: func(c *containerpb.Cluster, on bool) proto.Message {
			config := copyOf(c.GetSecurityPostureConfig())
			config.Mode = auditing(on)
			return &containerpb.ClusterUpdate{DesiredSecurityPostureConfig: config}
		},
	}.setting(),
	clusterFlag{
		traits: traits{title: "vulnerability scanning"},
		field:  "security.posture.vulnerabilityScanning",
		enums:  oneEnum(vulnerabilityMode),
		read: func(c *containerpb.Cluster) bool {
			return vulnerabilityMode(c) > containerpb.SecurityPostureConfig_VULNERABILITY_DISABLED
		},
		create: func(c *containerpb.Cluster, on bool) {
			ensure(&c.SecurityPostureConfig).VulnerabilityMode = scanning(on)
		},
		update: func(c *containerpb.Cluster, on bool) proto.Message {
			config := copyOf(c.GetSecurityPostureConfig())
			config.VulnerabilityMode = scanning(on)
			return &containerpb.ClusterUpdate{DesiredSecurityPostureConfig: config}
		},
	}.setting(),
	retired("security.podSecurityPolicy"),
}

// workloadPool returns the project's pool, which for example.com:shop is shop.example.com.svc.id.goog.
func workloadPool(name spec.Name) *containerpb.WorkloadIdentityConfig {
	project := name.Project
	if domain, id, scoped := strings.Cut(project, ":"); scoped {
		project = id + "." + domain
	}
	return &containerpb.WorkloadIdentityConfig{WorkloadPool: project + ".svc.id.goog"}
}

// changeWorkloadIdentity turns it on before any pool uses it, and off after the last.
func changeWorkloadIdentity(e *clusterEdit) {
	if e.target.GetSecurity().GetWorkloadIdentity() {
		e.add(&containerpb.ClusterUpdate{DesiredWorkloadIdentityConfig: workloadPool(e.Name)})
		for _, g := range e.staying() {
			if !e.ours(g.GetName()) {
				e.warn(workloadIdentityPath, "pool %s is not in the spec, so its pods keep the node's identity", g.GetName())
			}
		}
		return
	}
	d := e.add(&containerpb.ClusterUpdate{DesiredWorkloadIdentityConfig: &containerpb.WorkloadIdentityConfig{}})
	for _, g := range visiblePools(e.gke) {
		at := field.Pool(g.GetName())
		d.after = append(d.after, choose(len(e.wholePools[g.GetName()]) > 0, at, at.Child("workloadMetadata")))
	}
	e.warn(workloadIdentityPath, "pods lose their own IAM identities, and act as their nodes' service account")
}

func metadataFor(workloadIdentity bool) slipwayv1.NodePool_WorkloadMetadata {
	return choose(workloadIdentity, slipwayv1.NodePool_GKE_METADATA, slipwayv1.NodePool_GCE_METADATA)
}

func evaluationMode(c *containerpb.Cluster) containerpb.BinaryAuthorization_EvaluationMode {
	return c.GetBinaryAuthorization().GetEvaluationMode()
}

func binaryAuthorization(on bool) *containerpb.BinaryAuthorization {
	return &containerpb.BinaryAuthorization{
		EvaluationMode: choose(on, containerpb.BinaryAuthorization_PROJECT_SINGLETON_POLICY_ENFORCE, containerpb.BinaryAuthorization_DISABLED),
	}
}

func securityGroup(s *slipwayv1.ClusterSpec) *containerpb.AuthenticatorGroupsConfig {
	g := s.GetSecurity().GetSecurityGroup()
	return &containerpb.AuthenticatorGroupsConfig{Enabled: g.GetEnabled(), SecurityGroup: choose(g.GetEnabled(), g.GetEmail(), "")}
}

func encryptionState(c *containerpb.Cluster) containerpb.DatabaseEncryption_State {
	return c.GetDatabaseEncryption().GetState()
}

func encryption(s *slipwayv1.ClusterSpec) *containerpb.DatabaseEncryption {
	if e := s.GetSecurity().GetSecretsEncryption(); e.GetEnabled() {
		return &containerpb.DatabaseEncryption{State: containerpb.DatabaseEncryption_ENCRYPTED, KeyName: e.GetKey()}
	}
	return &containerpb.DatabaseEncryption{State: containerpb.DatabaseEncryption_DECRYPTED}
}

func encryptionFailed(c *containerpb.Cluster) bool {
	return strings.HasSuffix(c.GetDatabaseEncryption().GetCurrentState().String(), "_ERROR")
}

// adjustEncryption looks past `state`, which shows what was asked for even if GKE
// is still at it, or failed half-way. The cure for that is to ask again.
func adjustEncryption(s *clusterSubject) {
	want := s.want.GetSecurity().GetSecretsEncryption()
	switch {
	case want == nil || !s.Scope.Overlaps("spec.security.secretsEncryption"):
	case encryptionFailed(s.gke):
		s.got.Security.SecretsEncryption = &slipwayv1.SecretsEncryption{Enabled: new(!want.GetEnabled())}
	case strings.HasSuffix(s.gke.GetDatabaseEncryption().GetCurrentState().String(), "_PENDING"):
		s.settle("GKE is rewriting the cluster's Secrets")
	}
}

func postureMode(c *containerpb.Cluster) containerpb.SecurityPostureConfig_Mode {
	return c.GetSecurityPostureConfig().GetMode()
}

func vulnerabilityMode(c *containerpb.Cluster) containerpb.SecurityPostureConfig_VulnerabilityMode {
	return c.GetSecurityPostureConfig().GetVulnerabilityMode()
}

func auditing(on bool) *containerpb.SecurityPostureConfig_Mode {
	return new(choose(on, containerpb.SecurityPostureConfig_BASIC, containerpb.SecurityPostureConfig_DISABLED))
}

// scanning asks for the one tier that is not deprecated.
func scanning(on bool) *containerpb.SecurityPostureConfig_VulnerabilityMode {
	return new(choose(on, containerpb.SecurityPostureConfig_VULNERABILITY_ENTERPRISE, containerpb.SecurityPostureConfig_VULNERABILITY_DISABLED))
}
