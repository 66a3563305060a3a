package settings

import (
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	securityGroup = spec.ClusterField("security.securityGroup")
	encryption    = spec.ClusterField("security.secretsEncryption")
	encryptionKey = encryption.Child("key")
	scanning      = spec.ClusterField("security.posture.vulnerabilityScanning")
)

var shieldedNodesSetting = clusterFlag{
	Title: "shielded nodes", Deferred: true, Caution: "GKE recreates the control plane at once and the nodes later; new nodes may fail to register in between",
	Rule:   spec.Rule{Field: spec.ClusterField("security.shieldedNodes"), Default: spec.Const(true), Autopilot: spec.Always(true)},
	Read:   func(c *containerpb.Cluster) bool { return c.GetShieldedNodes().GetEnabled() },
	Create: func(c *containerpb.Cluster, on bool) { c.ShieldedNodes = &containerpb.ShieldedNodes{Enabled: on} },
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredShieldedNodes: &containerpb.ShieldedNodes{Enabled: on}}
	},
}.setting()

var binaryAuthorizationSetting = clusterFlag{
	Title: "Binary Authorization",
	Rule:  spec.Rule{Field: spec.ClusterField("security.binaryAuthorization")},
	Enums: oneEnum(evaluationMode),
	Read: func(c *containerpb.Cluster) bool {
		if evaluationMode(c) == containerpb.BinaryAuthorization_EVALUATION_MODE_UNSPECIFIED {
			return c.GetBinaryAuthorization().GetEnabled() //nolint:staticcheck // older clusters have only this
		}
		return evaluationMode(c) == containerpb.BinaryAuthorization_PROJECT_SINGLETON_POLICY_ENFORCE
	},
	Create: func(c *containerpb.Cluster, on bool) { c.BinaryAuthorization = binaryAuthorization(on) },
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredBinaryAuthorization: binaryAuthorization(on)}
	},
}.setting()

func evaluationMode(c *containerpb.Cluster) containerpb.BinaryAuthorization_EvaluationMode {
	return c.GetBinaryAuthorization().GetEvaluationMode()
}

func binaryAuthorization(on bool) *containerpb.BinaryAuthorization {
	return &containerpb.BinaryAuthorization{
		EvaluationMode: choose(on, containerpb.BinaryAuthorization_PROJECT_SINGLETON_POLICY_ENFORCE, containerpb.BinaryAuthorization_DISABLED),
	}
}

var securityGroupSetting = &clusterSetting{
	Title: "the security group", Fields: fields{securityGroup}, Caution: "this changes who has access to the cluster through groups",
	Rules: rules{{
		Field: securityGroup.Child("email"), Required: true,
		Format: spec.NewFormat(`gke-security-groups@(?i:`+domainName+`)`, "GKE requires the name gke-security-groups@YOUR_DOMAIN"),
	}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		g := c.GetAuthenticatorGroupsConfig()
		ensure(&s.Security).SecurityGroup = &slipwayv1.SecurityGroup{Enabled: new(g.GetEnabled()), Email: choose(g.GetEnabled(), g.GetSecurityGroup(), "")}
	},
	Create: func(c *clusterCreation) { c.GKE.AuthenticatorGroupsConfig = groupsConfig(c.Spec) },
	Change: func(e *clusterEdit) {
		e.Add(&containerpb.ClusterUpdate{DesiredAuthenticatorGroupsConfig: groupsConfig(e.Target)})
	},
}

func groupsConfig(s *slipwayv1.ClusterSpec) *containerpb.AuthenticatorGroupsConfig {
	g := s.GetSecurity().GetSecurityGroup()
	return &containerpb.AuthenticatorGroupsConfig{Enabled: g.GetEnabled(), SecurityGroup: choose(g.GetEnabled(), g.GetEmail(), "")}
}

var encryptionSetting = &clusterSetting{
	Title: "the encryption of Secrets", Fields: fields{encryption},
	Caution: "GKE restarts the control plane and rewrites every Secret; keep any old key until that has finished, and do not undo it within four hours",
	Rules: rules{{Field: encryptionKey, Required: true, Format: kmsKey, Check: func(c spec.Checker) {
		if place := locationOf(encryptionKey.Text(c.Cluster)); place != c.Name.Region() {
			c.Refusef("the key is in %s: use one in the cluster's region, %s", place, c.Name.Region())
		}
	}}},
	Enums: oneEnum(encryptionState),
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		on := encryptionState(c) == containerpb.DatabaseEncryption_ENCRYPTED || encryptionState(c) == containerpb.DatabaseEncryption_ALL_OBJECTS_ENCRYPTION_ENABLED
		ensure(&s.Security).SecretsEncryption = &slipwayv1.SecretsEncryption{Enabled: &on, Key: choose(on, c.GetDatabaseEncryption().GetKeyName(), "")}
	},
	Derive: func(d *clusterDerivation) {
		if encryptionFailed(d.GKE) {
			d.Drop(encryption)
		}
	},
	Create:     func(c *clusterCreation) { c.GKE.DatabaseEncryption = databaseEncryption(c.Spec, nil) },
	AdjustWant: adjustEncryption,
	Change: func(e *clusterEdit) {
		e.Add(&containerpb.ClusterUpdate{DesiredDatabaseEncryption: databaseEncryption(e.Target, e.GKE)})
	},
}

func encryptionState(c *containerpb.Cluster) containerpb.DatabaseEncryption_State {
	return c.GetDatabaseEncryption().GetState()
}

func databaseEncryption(s *slipwayv1.ClusterSpec, current *containerpb.Cluster) *containerpb.DatabaseEncryption {
	switch e := s.GetSecurity().GetSecretsEncryption(); {
	case !e.GetEnabled():
		return &containerpb.DatabaseEncryption{State: containerpb.DatabaseEncryption_DECRYPTED}
	case encryptionState(current) == containerpb.DatabaseEncryption_ALL_OBJECTS_ENCRYPTION_ENABLED: // a new key must not decrypt the other objects
		return &containerpb.DatabaseEncryption{State: encryptionState(current), KeyName: e.GetKey()}
	default:
		return &containerpb.DatabaseEncryption{State: containerpb.DatabaseEncryption_ENCRYPTED, KeyName: e.GetKey()}
	}
}

func encryptionFailed(c *containerpb.Cluster) bool {
	return strings.HasSuffix(c.GetDatabaseEncryption().GetCurrentState().String(), "_ERROR")
}

// adjustEncryption looks past `state`, which shows what was asked for even if GKE
// is still at it, or failed half-way. The cure for that is to ask again.
func adjustEncryption(s *clusterSubject) {
	want := s.Want.GetSecurity().GetSecretsEncryption()
	switch {
	case want == nil || !s.InScope(encryption):
	case encryptionFailed(s.GKE):
		s.Got.Security.SecretsEncryption = &slipwayv1.SecretsEncryption{Enabled: new(!want.GetEnabled())}
	case strings.HasSuffix(s.GKE.GetDatabaseEncryption().GetCurrentState().String(), "_PENDING"):
		s.Settlef("GKE is rewriting the cluster's Secrets")
	}
}

var auditingSetting = clusterFlag{
	Title:  "the auditing of workloads' configuration",
	Rule:   spec.Rule{Field: spec.ClusterField("security.posture.configAuditing"), GKEDefault: spec.Const(true)},
	Enums:  oneEnum(postureMode),
	Read:   func(c *containerpb.Cluster) bool { return postureMode(c) > containerpb.SecurityPostureConfig_DISABLED },
	Create: func(c *containerpb.Cluster, on bool) { ensure(&c.SecurityPostureConfig).Mode = auditingMode(on) },
	Update: func(c *containerpb.Cluster, on bool) proto.Message {
		config := copyOf(c.GetSecurityPostureConfig())
		config.Mode = auditingMode(on)
		return &containerpb.ClusterUpdate{DesiredSecurityPostureConfig: config}
	},
}.setting()

func postureMode(c *containerpb.Cluster) containerpb.SecurityPostureConfig_Mode {
	return c.GetSecurityPostureConfig().GetMode()
}

func auditingMode(on bool) *containerpb.SecurityPostureConfig_Mode {
	return new(choose(on, containerpb.SecurityPostureConfig_BASIC, containerpb.SecurityPostureConfig_DISABLED))
}

var scanningSetting = clusterFlag{
	Title: "vulnerability scanning",
	// How the API answers is not known, so GKE decides.
	Rule: spec.Rule{Field: scanning, Check: warnIfOn(scanning,
		"Google has shut this scanning down, so nothing is scanned, and GKE may refuse it or turn it off again: set it to false, and use Artifact Analysis")},
	Enums: oneEnum(vulnerabilityMode),
	Read: func(c *containerpb.Cluster) bool {
		return vulnerabilityMode(c) > containerpb.SecurityPostureConfig_VULNERABILITY_DISABLED
	},
	Derive: func(d *clusterDerivation) {
		if scanning.InUse(d.Spec) {
			d.Drop(scanning) // GKE turning it off is no drift
		}
	},
	Create: func(c *containerpb.Cluster, on bool) {
		ensure(&c.SecurityPostureConfig).VulnerabilityMode = scanningMode(on)
	},
	Update: func(c *containerpb.Cluster, on bool) proto.Message {
		config := copyOf(c.GetSecurityPostureConfig())
		config.VulnerabilityMode = scanningMode(on)
		return &containerpb.ClusterUpdate{DesiredSecurityPostureConfig: config}
	},
}.setting()

func vulnerabilityMode(c *containerpb.Cluster) containerpb.SecurityPostureConfig_VulnerabilityMode {
	return c.GetSecurityPostureConfig().GetVulnerabilityMode()
}

// scanningMode asks for the tier that was the last to go.
func scanningMode(on bool) *containerpb.SecurityPostureConfig_VulnerabilityMode {
	return new(choose(on, containerpb.SecurityPostureConfig_VULNERABILITY_ENTERPRISE, containerpb.SecurityPostureConfig_VULNERABILITY_DISABLED))
}

var podSecurityPolicySetting = retired(spec.ClusterField("security.podSecurityPolicy"),
	"Kubernetes 1.25 removed PodSecurityPolicy: set it to false, and use Pod Security Admission")
