package spec

import (
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

const (
	rfc1035     = `[a-z]([a-z0-9-]{0,61}[a-z0-9])?`
	domainName  = `[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*`
	projectPath = `projects/[a-z0-9][a-z0-9.:-]*`

	// MaxLabels is GKE's limit. On a cluster, OwnerLabel takes one of them.
	MaxLabels = 64
)

var (
	labelKey       = newFormat(`[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}`, "use 1 to 63 lowercase letters, digits, `_` and `-`, starting with a letter")
	labelValue     = newFormat(`[\p{Ll}\p{Lo}\p{N}_-]{0,63}`, "use up to 63 lowercase letters, digits, `_` and `-`")
	computeName    = newFormat(rfc1035, "use up to 63 lowercase letters, digits and hyphens, starting with a letter")
	project        = format{projectID, projectRule}
	version        = format{versionPattern, `write a version such as "1.34", "1.34.2" or "1.34.2-gke.1200000"`}
	kmsKey         = newFormat(projectPath+`/locations/[a-z0-9-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+`, "write projects/P/locations/L/keyRings/R/cryptoKeys/K")
	groupEmail     = newFormat(`gke-security-groups@(?i:`+domainName+`)`, "GKE requires the name gke-security-groups@YOUR_DOMAIN")
	serviceAccount = newFormat(`default|[\w.+-]+@`+domainName, "write the service account's email")
	oauthScope     = newFormat(`https://[\w./-]+`, "write a scope's URL, or its last part, such as cloud-platform")
	dataset        = newFormat(`\w+`, "write the dataset's id alone: letters, digits and `_`")
	topic          = newFormat(projectPath+`/topics/[A-Za-z][\w.~+%-]{2,254}`, "a topic's name has 3 to 255 letters, digits and `-_.~+%`, starting with a letter")
)

func (c *checker) basics(s *slipwayv1.ClusterSpec) {
	const labels field.Path = "spec.labels"
	c.cloudLabels(labels, s.GetLabels(), MaxLabels-1)
	if _, ok := s.GetLabels()[OwnerLabel]; ok {
		c.refuse(labels.Key(OwnerLabel), "Slipway marks its clusters with this label: use another key")
	}
	const zones field.Path = "spec.nodeLocations"
	c.zones(zones, s.GetNodeLocations())
	if c.name.Zonal() && len(s.GetNodeLocations()) > 0 && !slices.Contains(s.GetNodeLocations(), c.name.Location) {
		c.refuse(zones, "a zonal cluster's zones must include its own: add %s", c.name.Location)
	}
	c.match("spec.minVersion", version, s.GetMinVersion())
	c.match("spec.fleet.project", project, s.GetFleet().GetProject())
}

func (c *checker) cloudLabels(at field.Path, labels map[string]string, most int) {
	c.entries(at, labels, labelKey, labelValue)
	if len(labels) > most {
		c.refuse(at, "there are %d labels: keep at most %d", len(labels), most)
	}
}

func (c *checker) zones(at field.Path, zones []string) {
	for _, zone := range zones {
		if region := c.name.Region(); regionOf(zone) != region || zone == region {
			c.refuse(at, "%q is not a zone of the cluster's region: use one such as %s-b", zone, region)
		}
	}
}

func (c *checker) addons(a *slipwayv1.Addons) {
	if a.GetIstio() {
		c.refuse("spec.addons.istio", "GKE has removed the Istio add-on: set it to false, and use Cloud Service Mesh")
	}
	if a.GetCloudRun() {
		c.warn("spec.addons.cloudRun", "Knative serving has superseded this add-on, and GKE may refuse it")
	}
	if a.GetTpu() {
		c.warn("spec.addons.tpu", "this TPU integration is deprecated, and GKE may refuse it; TPUs are now machine types of node pools")
	}
}

func (c *checker) security(s *slipwayv1.Security) {
	if s.GetPodSecurityPolicy() {
		c.refuse("spec.security.podSecurityPolicy", "Kubernetes 1.25 removed PodSecurityPolicy: set it to false, and use Pod Security Admission")
	}
	const email, key field.Path = "spec.security.securityGroup.email", "spec.security.secretsEncryption.key"
	c.detail(email, s.GetSecurityGroup().GetEnabled(), groupEmail, s.GetSecurityGroup().GetEmail())
	k := s.GetSecretsEncryption().GetKey()
	if c.detail(key, s.GetSecretsEncryption().GetEnabled(), kmsKey, k) && keyLocation(k) != c.name.Region() {
		c.refuse(key, "the key is in %s: use one in the cluster's region, %s", keyLocation(k), c.name.Region())
	}
}

// detail checks a field that its feature cannot do without, and reports whether it is set and valid.
func (c *checker) detail(at field.Path, enabled bool, f format, value string) bool {
	if enabled && value == "" {
		c.refuse(at, "it is required unless `enabled` is false: %s", f.advice)
	}
	return c.match(at, f, value) && value != ""
}

func keyLocation(validKey string) string { return strings.Split(validKey, "/")[3] }

func (c *checker) autoscaling(a *slipwayv1.Autoscaling) {
	const at field.Path = "spec.autoscaling.nodeAutoprovisioning.limits"
	limits := a.GetNodeAutoprovisioning().GetLimits()
	distinct(c, at, limits, "resource", (*slipwayv1.NodeAutoprovisioning_Limit).GetResource)
	for _, l := range limits {
		c.match(at, computeName, l.GetResource())
		if l.GetMin() < 0 || l.GetMax() < max(l.GetMin(), 1) {
			c.refuse(at, "%q has min %d and max %d: make max at least 1, and min between 0 and max", l.GetResource(), l.GetMin(), l.GetMax())
		}
	}
	if len(limits) > 0 && !hasBasicLimits(limits) {
		c.refuse(at, "%s", needsBasicLimits)
	}
	c.match("spec.autoscaling.autoCreatedNodes.serviceAccount", serviceAccount, a.GetAutoCreatedNodes().GetServiceAccount())
	c.match("spec.autoscaling.autoCreatedNodes.oauthScopes", oauthScope, a.GetAutoCreatedNodes().GetOauthScopes()...)
}

const needsBasicLimits = "node auto-provisioning needs limits for both `cpu` and `memory`: add them"

func hasBasicLimits(limits []*slipwayv1.NodeAutoprovisioning_Limit) bool {
	has := func(resource string) bool {
		return slices.ContainsFunc(limits, func(l *slipwayv1.NodeAutoprovisioning_Limit) bool { return l.GetResource() == resource })
	}
	return has("cpu") && has("memory")
}

func (c *checker) observability(o *slipwayv1.Observability) {
	const (
		logs, metrics field.Path = "spec.observability.logging.components", "spec.observability.monitoring.components"
		topicPath     field.Path = "spec.observability.notifications.topic"
		needsSystem              = "the other components need SYSTEM_COMPONENTS: add it"
	)
	if l := o.GetLogging().GetComponents(); len(l) > 0 && !slices.Contains(l, slipwayv1.Logging_SYSTEM_COMPONENTS) {
		c.refuse(logs, needsSystem)
	}
	m := o.GetMonitoring().GetComponents()
	if len(m) > 0 && !slices.Contains(m, slipwayv1.Monitoring_SYSTEM_COMPONENTS) {
		c.refuse(metrics, needsSystem)
	}
	if slices.Contains(m, slipwayv1.Monitoring_WORKLOADS) {
		c.refuse(metrics, "GKE 1.24 removed WORKLOADS: drop it, and set observability.managedPrometheus")
	}
	c.detail("spec.observability.usageExport.dataset", o.GetUsageExport().GetEnabled(), dataset, o.GetUsageExport().GetDataset())
	if t := o.GetNotifications().GetTopic(); t != "" && c.match(topicPath, topic, t) && projectOf(t) != c.name.Project {
		c.refuse(topicPath, "GKE publishes only within the cluster's project: use a topic in %s", c.name.Project)
	}
}
