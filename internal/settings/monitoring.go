package settings

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	monitoring        = spec.ClusterField("observability.monitoring")
	monitoringEnabled = monitoring.Child("enabled")
	metricComponents  = monitoring.Child("components")
	prometheus        = spec.ClusterField("observability.managedPrometheus")
	dataplaneMetrics  = spec.ClusterField("observability.dataplaneMetrics")
	dataplaneRelay    = spec.ClusterField("observability.dataplaneRelay")

	monitoringFields = fields{monitoring, prometheus, dataplaneMetrics, dataplaneRelay}
)

var monitoringSetting = &clusterSetting{
	Title: "the collection of metrics", Fields: monitoringFields,
	Rules: rules{
		{Field: monitoringEnabled, GKEDefault: spec.Const(true), Autopilot: spec.Always(true)},
		{Field: metricComponents, Check: checkMetrics, GKEDefault: defaultMetrics, Conflicts: func(c spec.Checker) {
			if i := slices.IndexFunc(metricsOf(c.Cluster), needsPrometheus); i >= 0 && prometheus.Off(c.Cluster) {
				c.With(prometheus).Refusef("%s needs managed Prometheus: list components that do not, such as SYSTEM_COMPONENTS, or set %s to true", metricsOf(c.Cluster)[i], prometheus)
			}
		}},
		{
			Field: prometheus, GKEDefault: spec.Const(true), Autopilot: spec.Always(true),
			Note: "Turning it off also drops the components that need it, unless the spec lists them.",
		},
		{Field: dataplaneMetrics, Needs: needs{needsDataplaneV2}},
		{Field: dataplaneRelay, Needs: needs{needsDataplaneV2}},
	},
	Enums:      func(c *containerpb.Cluster) []protoreflect.Enum { return asEnums(metricSources(c)) },
	Read:       readMonitoring,
	Create:     func(c *clusterCreation) { c.GKE.MonitoringConfig = monitoringConfig(c.Spec, nil) },
	AdjustWant: adjustMonitoring,
	Change: func(e *clusterEdit) {
		e.Add(&containerpb.ClusterUpdate{DesiredMonitoringConfig: monitoringConfig(e.Target, copyOf(e.GKE.GetMonitoringConfig()))})
	},
}

func metricsOf(s *slipwayv1.ClusterSpec) []slipwayv1.Monitoring_Component {
	return s.GetObservability().GetMonitoring().GetComponents()
}

func metricSources(c *containerpb.Cluster) []containerpb.MonitoringComponentConfig_Component {
	return c.GetMonitoringConfig().GetComponentConfig().GetEnableComponents()
}

// needsPrometheus reports whether managed Prometheus collects the component's metrics.
func needsPrometheus(c slipwayv1.Monitoring_Component) bool {
	return c >= slipwayv1.Monitoring_STORAGE && c <= slipwayv1.Monitoring_JOBSET
}

func checkMetrics(c spec.Checker) {
	if !slices.Contains(metricsOf(c.Cluster), slipwayv1.Monitoring_SYSTEM_COMPONENTS) {
		c.Refusef(needsSystemComponents)
	}
	if slices.Contains(metricsOf(c.Cluster), slipwayv1.Monitoring_WORKLOADS) {
		c.Refusef("GKE 1.24 removed WORKLOADS: drop it, and set %s", prometheus)
	}
}

// gkeChoosesMetrics reports whether a new cluster can be left GKE's own
// components, most of which need Prometheus.
func gkeChoosesMetrics(s *slipwayv1.ClusterSpec) bool {
	return !metricComponents.IsSet(s) && !monitoringEnabled.Off(s) && !prometheus.Off(s)
}

func defaultMetrics(p spec.Part, _ *spec.Field) {
	if !gkeChoosesMetrics(p.Cluster) {
		return
	}
	m := ensure(&ensure(&p.Cluster.Observability).Monitoring)
	m.Components = []slipwayv1.Monitoring_Component{slipwayv1.Monitoring_SYSTEM_COMPONENTS}
	for c := slipwayv1.Monitoring_STORAGE; needsPrometheus(c); c++ {
		m.Components = append(m.Components, c)
	}
}

func readMonitoring(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
	g, o := c.GetMonitoringConfig(), ensure(&s.Observability)
	components := mapped(asEnums(metricSources(c)), namesake[slipwayv1.Monitoring_Component])
	// Turned off the old way, GKE still lists the control plane's components.
	on := slices.Contains(components, slipwayv1.Monitoring_SYSTEM_COMPONENTS) || g.GetComponentConfig() == nil && namesService(c.GetMonitoringService())
	o.Monitoring = &slipwayv1.Monitoring{Enabled: &on, Components: choose(on, components, nil)}
	o.ManagedPrometheus = new(g.GetManagedPrometheusConfig().GetEnabled())
	flows := g.GetAdvancedDatapathObservabilityConfig()
	o.DataplaneMetrics, o.DataplaneRelay = new(flows.GetEnableMetrics()), new(flows.GetEnableRelay())
}

func adjustMonitoring(s *clusterSubject) {
	switch {
	case monitoringEnabled.Off(s.Want):
		s.Remove(metricComponents)
	case !metricComponents.IsSet(s.Want) && prometheus.InUse(s.Got) && !s.WillBe(prometheus) && monitoringEnabled.InUse(s.Got):
		s.Widen(monitoring)
		ensure(&s.Want.Observability.Monitoring).Components = slices.DeleteFunc(slices.Clone(metricsOf(s.Got)), needsPrometheus)
	}
}

// monitoringConfig returns every part that s or the current configuration has,
// as a part that is left out has been seen to be cleared.
func monitoringConfig(s *slipwayv1.ClusterSpec, current *containerpb.MonitoringConfig) *containerpb.MonitoringConfig {
	config, o := copyOf(current), s.GetObservability()
	if current != nil || !gkeChoosesMetrics(s) {
		components := metricsOf(s)
		if len(components) == 0 && !monitoringEnabled.Off(s) {
			components = []slipwayv1.Monitoring_Component{slipwayv1.Monitoring_SYSTEM_COMPONENTS}
		}
		config.ComponentConfig = &containerpb.MonitoringComponentConfig{
			EnableComponents: mapped(asEnums(components), namesake[containerpb.MonitoringComponentConfig_Component]),
		}
	}
	if prometheus.IsSet(s) {
		ensure(&config.ManagedPrometheusConfig).Enabled = o.GetManagedPrometheus()
	}
	config.AdvancedDatapathObservabilityConfig = nil
	if !needsDataplaneV2.Contradicted(s) && (dataplaneMetrics.IsSet(s) || dataplaneRelay.IsSet(s)) {
		config.AdvancedDatapathObservabilityConfig = &containerpb.AdvancedDatapathObservabilityConfig{EnableMetrics: o.GetDataplaneMetrics(), EnableRelay: o.DataplaneRelay}
	}
	return config
}
