package settings

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// ScopePrefix begins the URL of every OAuth scope.
const ScopePrefix = "https://www.googleapis.com/auth/"

var (
	workloadIdentity = spec.ClusterField("security.workloadIdentity")
	workloadMetadata = spec.PoolField("workloadMetadata")

	needsWorkloadIdentity = on(workloadIdentity, "Workload Identity")

	serviceAccount = spec.NewFormat(`default|[\w.+-]+@`+domainName, "write the service account's email")
	oauthScope     = spec.NewFormat(`https://[\w./-]+`, "write a scope's URL, or its last part, such as cloud-platform")
)

var workloadIdentitySetting = &clusterSetting{
	Title: "Workload Identity", Fields: fields{workloadIdentity},
	Rules: rules{{
		Field: workloadIdentity, Default: spec.Const(true), Autopilot: spec.Always(true),
		Note: "Pools in the spec follow, unless they set `workloadMetadata` themselves; that recreates their nodes.",
	}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		ensure(&s.Security).WorkloadIdentity = new(c.GetWorkloadIdentityConfig().GetWorkloadPool() != "")
	},
	Create: func(c *clusterCreation) {
		if workloadIdentity.InUse(c.Spec) {
			c.GKE.WorkloadIdentityConfig = workloadPool(c.Name)
		}
	},
	Change: changeWorkloadIdentity,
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
	if workloadIdentity.InUse(e.Target) {
		e.Add(&containerpb.ClusterUpdate{DesiredWorkloadIdentityConfig: workloadPool(e.Name)})
		for _, g := range e.Staying() {
			if !e.Ours(g.GetName()) {
				e.Warnf(workloadIdentity.Path(), "pool %s is not in the spec, so its pods keep the node's identity", g.GetName())
			}
		}
		return
	}
	d := e.Add(&containerpb.ClusterUpdate{DesiredWorkloadIdentityConfig: &containerpb.WorkloadIdentityConfig{}})
	for _, g := range e.Live.Pools() {
		d.Follows = append(d.Follows, choose(e.ComesOrGoes(g.GetName()), field.Pool(g.GetName()), workloadMetadata.In(g.GetName())))
	}
	e.Warnf(workloadIdentity.Path(), "pods lose their own IAM identities, and act as their nodes' service account")
}

var workloadMetadataSetting = &poolSetting{
	Title: "the metadata server", Fields: fields{workloadMetadata}, Impact: recreateNodes, UnsettledBy: fields{workloadIdentity},
	Rules: rules{{Field: workloadMetadata, Conflicts: func(c spec.Checker) {
		if c.Pool.GetWorkloadMetadata() == slipwayv1.NodePool_GKE_METADATA && workloadIdentity.Off(c.Cluster) {
			c.With(workloadIdentity).Refusef("GKE_METADATA needs Workload Identity: set this pool's workloadMetadata to GCE_METADATA, or %s to true", workloadIdentity)
		}
	}}},
	Enums: oneEnum(metadataMode),
	Read: func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		s.WorkloadMetadata = metadataFor(metadataMode(g) == containerpb.WorkloadMetadataConfig_GKE_METADATA)
	},
	Derive: func(d *poolDerivation) {
		switch identity := workloadIdentity.InUse(d.ClusterSpec); {
		case !workloadIdentity.IsSet(d.ClusterSpec):
		case d.Spec.GetWorkloadMetadata() == metadataFor(identity):
			d.Drop(workloadMetadata)
		case !identity:
			spec.Clear(d.ClusterSpec, workloadIdentity) // half turned off, which a spec cannot ask for
		}
	},
	AlwaysCreated: true,
	Create: func(c *poolCreation) {
		identity := workloadIdentity.InUse(c.ClusterSpec)
		c.GKE.Config.WorkloadMetadataConfig = metadataConfig(cmp.Or(c.Spec.GetWorkloadMetadata(), metadataFor(identity)))
		if identity && !c.WithCluster {
			c.Step.Follows = append(c.Step.Follows, workloadIdentity.Path())
		}
	},
	AdjustWant: func(s *poolSubject) {
		if on, ok := inherited(s, workloadMetadata, workloadIdentity); ok {
			s.Want.WorkloadMetadata = metadataFor(on)
		}
	},
	Change: func(e *poolEdit) {
		d := e.Add(&containerpb.UpdateNodePoolRequest{WorkloadMetadataConfig: metadataConfig(e.Target.GetWorkloadMetadata())})
		follow(e, d, workloadMetadata, workloadIdentity)
		if e.Target.GetWorkloadMetadata() == slipwayv1.NodePool_GKE_METADATA {
			d.Follows = append(d.Follows, workloadIdentity.Path())
		}
	},
}

func metadataFor(workloadIdentity bool) slipwayv1.NodePool_WorkloadMetadata {
	return choose(workloadIdentity, slipwayv1.NodePool_GKE_METADATA, slipwayv1.NodePool_GCE_METADATA)
}

func metadataMode(g *containerpb.NodePool) containerpb.WorkloadMetadataConfig_Mode {
	return g.GetConfig().GetWorkloadMetadataConfig().GetMode()
}

func metadataConfig(mode slipwayv1.NodePool_WorkloadMetadata) *containerpb.WorkloadMetadataConfig {
	return &containerpb.WorkloadMetadataConfig{Mode: namesake[containerpb.WorkloadMetadataConfig_Mode](mode)}
}

var serviceAccountSetting = poolValue[string]{
	Rule:   spec.Rule{Field: spec.PoolField("serviceAccount"), Format: serviceAccount},
	Read:   func(g *containerpb.NodePool) string { return cmp.Or(g.GetConfig().GetServiceAccount(), "default") },
	Create: func(g *containerpb.NodePool, email string) { g.Config.ServiceAccount = email },
}.setting()

var scopesSetting = poolValue[[]string]{
	Rule: spec.Rule{
		Field: spec.PoolField("oauthScopes"), Spelling: scopeURL, Format: oauthScope,
		// These let nodes pull images and report logs and metrics. Left to itself, GKE may grant only the last two.
		Default: func(p spec.Part, _ *spec.Field) {
			p.Pool.OauthScopes = mapped(strings.Fields("devstorage.read_only logging.write monitoring service.management.readonly servicecontrol trace.append"), scopeURL)
		},
	},
	Read:   func(g *containerpb.NodePool) []string { return g.GetConfig().GetOauthScopes() },
	Create: func(g *containerpb.NodePool, scopes []string) { g.Config.OauthScopes = scopes },
	Same:   sameScopes,
}.setting()

func scopeURL(scope string) string { return qualify(ScopePrefix, scope) }

// sameScopes allows for the scopes that GKE adds for logs and metrics.
func sameScopes(want, got []string) bool {
	const monitoring, monitoringWrite = ScopePrefix + "monitoring", ScopePrefix + "monitoring.write"
	missing := minus(want, got)
	if slices.Contains(got, monitoring) {
		missing = minus(missing, []string{monitoringWrite})
	}
	return len(missing) == 0 && len(minus(minus(got, want), []string{ScopePrefix + "logging.write", monitoring, monitoringWrite})) == 0
}
