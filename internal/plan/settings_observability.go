package plan

import (
	"cmp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

const (
	monitoring       = "observability.monitoring"
	prometheus       = "observability.managedPrometheus"
	dataplaneMetrics = "observability.dataplaneMetrics"
	dataplaneRelay   = "observability.dataplaneRelay"

	defaultTopic = "gke-pubsub-notifications"
)

var defaultLogs = []slipwayv1.Logging_Component{slipwayv1.Logging_SYSTEM_COMPONENTS, slipwayv1.Logging_WORKLOADS}

// Logs and metrics are always written as components: GKE refuses those together
// with the older loggingService and monitoringService.
var observabilitySettings = []clusterSetting{
	{
		traits: traits{title: "the collection of metrics", noteOn: prometheus, note: "Turning it off also drops the components that need it, unless the spec lists them."},
		fields: []string{monitoring, prometheus, dataplaneMetrics, dataplaneRelay},
		enums:  func(c *containerpb.Cluster) []protoreflect.Enum { return asEnums(metricSources(c)) },
		read:   readMonitoring,
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			c.MonitoringConfig = monitoringConfig(s, nil)
		},
		adjustWant: adjustMonitoring,
		change: func(e *clusterEdit) {
			e.add(&containerpb.ClusterUpdate{DesiredMonitoringConfig: monitoringConfig(e.target, copyOf(e.gke.GetMonitoringConfig()))})
		},
	},
	{
		// A change to monitoring has been seen to turn logging back on.
		traits: traits{title: "the collection of logs", follows: children(field.Spec, []string{monitoring, prometheus, dataplaneMetrics, dataplaneRelay})},
		fields: []string{"observability.logging"},
		enums:  func(c *containerpb.Cluster) []protoreflect.Enum { return asEnums(logSources(c)) },
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			components := mapped(asEnums(logSources(c)), namesake[slipwayv1.Logging_Component])
			ensure(&s.Observability).Logging = &slipwayv1.Logging{Enabled: new(len(components) > 0), Components: components}
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			c.LoggingConfig = loggingConfig(s)
		},
		change: func(e *clusterEdit) {
			e.add(&containerpb.ClusterUpdate{DesiredLoggingConfig: loggingConfig(e.target)})
			ofControlPlane := func(s *slipwayv1.ClusterSpec) []slipwayv1.Logging_Component {
				l := s.GetObservability().GetLogging()
				return where(l.GetComponents(), func(c slipwayv1.Logging_Component) bool { return l.GetEnabled() && !slices.Contains(defaultLogs, c) })
			}
			if !slices.Equal(ofControlPlane(e.got), ofControlPlane(e.target)) {
				e.warn("spec.observability.logging", "GKE recreates the control plane to change its logs; in a zonal cluster the Kubernetes API is down meanwhile")
			}
		},
	},
	{
		traits: traits{title: "the export of usage"},
		fields: []string{"observability.usageExport"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			g := c.GetResourceUsageExportConfig()
			export := &slipwayv1.UsageExport{Dataset: g.GetBigqueryDestination().GetDatasetId()}
			if export.Enabled = new(export.GetDataset() != ""); export.GetEnabled() {
				export.NetworkEgress = new(g.GetEnableNetworkEgressMetering())
			}
			ensure(&s.Observability).UsageExport = export
		},
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			if s.GetObservability().GetUsageExport().GetEnabled() {
				c.ResourceUsageExportConfig = usageExport(s, nil)
			}
		},
		change: func(e *clusterEdit) {
			e.add(&containerpb.ClusterUpdate{DesiredResourceUsageExportConfig: usageExport(e.target, e.gke.GetResourceUsageExportConfig())})
		},
	},
	{
		traits: traits{title: "the notifications"},
		fields: []string{"observability.notifications"},
		read: func(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
			ensure(&s.Observability).Notifications = &slipwayv1.Notifications{Enabled: new(publishesTo(c) != ""), Topic: publishesTo(c)}
		},
		create: func(name spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			c.NotificationConfig = notifications(topicFor(name, s, nil), nil)
		},
		change: func(e *clusterEdit) {
			topic := topicFor(e.Name, e.target, e.gke)
			e.last = e.addTopic(topic)
			e.add(&containerpb.ClusterUpdate{DesiredNotificationConfig: notifications(topic, e.gke.GetNotificationConfig())})
		},
	},
	clusterFlag{
		traits: traits{title: "cost allocation"},
		field:  "observability.costAllocation",
		read:   func(c *containerpb.Cluster) bool { return c.GetCostManagementConfig().GetEnabled() },
		create: func(c *containerpb.Cluster, on bool) { ensure(&c.CostManagementConfig).Enabled = on },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredCostManagementConfig: &containerpb.CostManagementConfig{Enabled: on}}
		},
	}.setting(),
}

func asEnums[E protoreflect.Enum](values []E) []protoreflect.Enum {
	return mapped(values, func(e E) protoreflect.Enum { return e })
}

func logSources(c *containerpb.Cluster) []containerpb.LoggingComponentConfig_Component {
	return c.GetLoggingConfig().GetComponentConfig().GetEnableComponents()
}

func metricSources(c *containerpb.Cluster) []containerpb.MonitoringComponentConfig_Component {
	return c.GetMonitoringConfig().GetComponentConfig().GetEnableComponents()
}

func loggingConfig(s *slipwayv1.ClusterSpec) *containerpb.LoggingConfig {
	l := s.GetObservability().GetLogging()
	components := choose(len(l.GetComponents()) > 0, l.GetComponents(), defaultLogs)
	if l.Enabled != nil && !l.GetEnabled() {
		components = nil
	}
	return &containerpb.LoggingConfig{ComponentConfig: &containerpb.LoggingComponentConfig{
		EnableComponents: mapped(asEnums(components), namesake[containerpb.LoggingComponentConfig_Component]),
	}}
}

func readMonitoring(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
	g, o := c.GetMonitoringConfig(), ensure(&s.Observability)
	components := mapped(asEnums(metricSources(c)), namesake[slipwayv1.Monitoring_Component])
	// Turned off the old way, GKE still lists the control plane's components.
	on := slices.Contains(components, slipwayv1.Monitoring_SYSTEM_COMPONENTS)
	o.Monitoring = &slipwayv1.Monitoring{Enabled: &on, Components: choose(on, components, nil)}
	o.ManagedPrometheus = new(g.GetManagedPrometheusConfig().GetEnabled())
	flows := g.GetAdvancedDatapathObservabilityConfig()
	o.DataplaneMetrics, o.DataplaneRelay = new(flows.GetEnableMetrics()), new(flows.GetEnableRelay())
}

func adjustMonitoring(s *clusterSubject) {
	want, got := s.want.GetObservability(), s.got.GetObservability()
	switch m := want.GetMonitoring(); {
	case m != nil && m.Enabled != nil && !m.GetEnabled():
		s.remove(monitoring + ".components")
	case len(m.GetComponents()) == 0 && got.GetManagedPrometheus() && !s.willBe(prometheus) && got.GetMonitoring().GetEnabled():
		s.Scope.Add(s.at.Child(monitoring))
		ensure(&want.Monitoring).Components = slices.DeleteFunc(slices.Clone(got.GetMonitoring().GetComponents()), spec.NeedsPrometheus)
	}
}

// gkeChoosesMetrics reports whether a new cluster can be left GKE's own
// components, most of which need Prometheus.
func gkeChoosesMetrics(s *slipwayv1.ClusterSpec) bool {
	off := func(name string) bool { return has(s, name) && !get[bool](s, name) }
	return !has(s, monitoring+".components") && !off(monitoring+".enabled") && !off(prometheus)
}

// monitoringConfig returns every part that s or the current configuration has,
// as a part that is left out has been seen to be cleared.
func monitoringConfig(s *slipwayv1.ClusterSpec, current *containerpb.MonitoringConfig) *containerpb.MonitoringConfig {
	config, o := copyOf(current), s.GetObservability()
	if m := o.GetMonitoring(); current != nil || !gkeChoosesMetrics(s) {
		components := m.GetComponents()
		if len(components) == 0 && (m == nil || m.GetEnabled()) {
			components = []slipwayv1.Monitoring_Component{slipwayv1.Monitoring_SYSTEM_COMPONENTS}
		}
		config.ComponentConfig = &containerpb.MonitoringComponentConfig{
			EnableComponents: mapped(asEnums(components), namesake[containerpb.MonitoringComponentConfig_Component]),
		}
	}
	if o.ManagedPrometheus != nil {
		ensure(&config.ManagedPrometheusConfig).Enabled = o.GetManagedPrometheus()
	}
	config.AdvancedDatapathObservabilityConfig = nil
	if s.GetNetworking().GetDataplane() != slipwayv1.Networking_LEGACY && (o.DataplaneMetrics != nil || o.DataplaneRelay != nil) {
		config.AdvancedDatapathObservabilityConfig = &containerpb.AdvancedDatapathObservabilityConfig{EnableMetrics: o.GetDataplaneMetrics(), EnableRelay: o.DataplaneRelay}
	}
	return config
}

func usageExport(s *slipwayv1.ClusterSpec, current *containerpb.ResourceUsageExportConfig) *containerpb.ResourceUsageExportConfig {
	export := s.GetObservability().GetUsageExport()
	if !export.GetEnabled() {
		return &containerpb.ResourceUsageExportConfig{}
	}
	return &containerpb.ResourceUsageExportConfig{
		BigqueryDestination:         &containerpb.ResourceUsageExportConfig_BigQueryDestination{DatasetId: export.GetDataset()},
		EnableNetworkEgressMetering: export.GetNetworkEgress(),
		ConsumptionMeteringConfig:   cmp.Or(current.GetConsumptionMeteringConfig(), &containerpb.ResourceUsageExportConfig_ConsumptionMeteringConfig{Enabled: true}),
	}
}

func publishesTo(c *containerpb.Cluster) string {
	pubsub := c.GetNotificationConfig().GetPubsub()
	return choose(pubsub.GetEnabled(), pubsub.GetTopic(), "")
}

// topicFor returns the topic that the cluster must start publishing to, if any.
func topicFor(name spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) string {
	n := s.GetObservability().GetNotifications()
	topic := cmp.Or(n.GetTopic(), publishesTo(c), "projects/"+name.Project+"/topics/"+defaultTopic)
	return choose(n.GetEnabled() && topic != publishesTo(c), topic, "")
}

// addTopic adds the step that makes a topic, if one is needed. Clusters share
// topics, so none is ever deleted.
func (p *planner) addTopic(topic string) *draft {
	if topic == "" || p.Live.TopicExists {
		return nil
	}
	return p.draft(Step{Key: "topic", Description: "Create the Pub/Sub topic " + topic, Impact: inPlace, Request: Request{Topic: &CreateTopic{Name: topic}}})
}

func notifications(topic string, current *containerpb.NotificationConfig) *containerpb.NotificationConfig {
	pubsub := &containerpb.NotificationConfig_PubSub{}
	if topic != "" {
		pubsub.Enabled, pubsub.Topic, pubsub.Filter = true, topic, current.GetPubsub().GetFilter()
	}
	return &containerpb.NotificationConfig{Pubsub: pubsub}
}
