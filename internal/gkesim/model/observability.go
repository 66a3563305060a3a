package model

import (
	"cmp"
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

const (
	loggingService    = "logging.googleapis.com/kubernetes"
	monitoringService = "monitoring.googleapis.com/kubernetes"
	noService         = "none"
)

type (
	logComponent    = pb.LoggingComponentConfig_Component
	metricComponent = pb.MonitoringComponentConfig_Component
)

// prometheusComponents are collected by managed Prometheus, and need it.
var prometheusComponents = []metricComponent{
	pb.MonitoringComponentConfig_STORAGE, pb.MonitoringComponentConfig_HPA, pb.MonitoringComponentConfig_POD,
	pb.MonitoringComponentConfig_DAEMONSET, pb.MonitoringComponentConfig_DEPLOYMENT,
	pb.MonitoringComponentConfig_STATEFULSET, pb.MonitoringComponentConfig_CADVISOR,
}

func (c *Cluster) logComponents() []logComponent {
	return c.GetLoggingConfig().GetComponentConfig().GetEnableComponents()
}

func (c *Cluster) metricComponents() []metricComponent {
	return c.GetMonitoringConfig().GetComponentConfig().GetEnableComponents()
}

func (c *Cluster) systemLogs() bool {
	return slices.Contains(c.logComponents(), pb.LoggingComponentConfig_SYSTEM_COMPONENTS)
}

func (c *Cluster) systemMetrics() bool {
	return slices.Contains(c.metricComponents(), pb.MonitoringComponentConfig_SYSTEM_COMPONENTS)
}

func (c *Cluster) managedPrometheus() bool {
	return c.GetMonitoringConfig().GetManagedPrometheusConfig().GetEnabled()
}

func (c *Cluster) setLogs(components ...logComponent) {
	ensure(&ensure(&c.LoggingConfig).ComponentConfig).EnableComponents = components
	c.LoggingService = noService
	if c.systemLogs() {
		c.LoggingService = loggingService
	}
}

func (c *Cluster) setMetrics(components ...metricComponent) {
	ensure(&ensure(&c.MonitoringConfig).ComponentConfig).EnableComponents = components
	c.MonitoringService = noService
	if c.systemMetrics() {
		c.MonitoringService = monitoringService
	}
}

func (c *Cluster) defaultLogs() {
	c.setLogs(pb.LoggingComponentConfig_SYSTEM_COMPONENTS, pb.LoggingComponentConfig_WORKLOADS)
}

func (c *Cluster) defaultMetrics() {
	components := []metricComponent{pb.MonitoringComponentConfig_SYSTEM_COMPONENTS}
	if c.managedPrometheus() {
		rest := append(slices.Clone(prometheusComponents), pb.MonitoringComponentConfig_KUBELET)
		if c.since("1.32") {
			rest = append(rest, pb.MonitoringComponentConfig_DCGM, pb.MonitoringComponentConfig_JOBSET)
		}
		// The order differs from one cluster to the next.
		turn := hash(c.Id) % uint64(len(rest))
		components = slices.Concat(components, rest[turn:], rest[:turn])
	}
	c.setMetrics(components...)
}

func createObservability(_ Env, c *Cluster) error {
	logs, metrics := c.LoggingService, c.MonitoringService
	if err := cmp.Or(checkServicesOrConfigs(logs+metrics, c.LoggingConfig, c.MonitoringConfig), checkServices(logs, metrics)); err != nil {
		return err
	}
	sent := &pb.ClusterUpdate{DesiredLoggingConfig: c.LoggingConfig, DesiredMonitoringConfig: c.MonitoringConfig}
	c.LoggingConfig = nil
	c.MonitoringConfig = &pb.MonitoringConfig{
		ManagedPrometheusConfig: cmp.Or(c.GetMonitoringConfig().GetManagedPrometheusConfig(),
			&pb.ManagedPrometheusConfig{Enabled: true}),
		AdvancedDatapathObservabilityConfig: &pb.AdvancedDatapathObservabilityConfig{EnableMetrics: c.autopilot()},
	}
	c.defaultLogs()
	c.defaultMetrics()
	if logs == noService {
		c.setLogs()
	}
	if metrics == noService {
		c.setMetrics()
	}
	ensure(&ensure(&c.NotificationConfig).Pubsub)
	return c.applyComponents(sent)
}

func checkServicesOrConfigs(services string, logs *pb.LoggingConfig, metrics *pb.MonitoringConfig) error {
	if services != "" && (logs != nil || metrics != nil) {
		return observed("logmon-old-and-new",
			"Cannot specify logging_config or monitoring_config together with logging_service or monitoring_service.")
	}
	return nil
}

func checkServices(logs, metrics string) error {
	if !slices.Contains([]string{"", noService, loggingService}, logs) || !slices.Contains([]string{"", noService, monitoringService}, metrics) {
		return invented("logmon-service-default", "The logging service must be %q or %q, and the monitoring service %q or %[2]q.",
			loggingService, noService, monitoringService)
	}
	return nil
}

func updateServices(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	logs, metrics := u.DesiredLoggingService, u.DesiredMonitoringService
	if logs == "" || metrics == "" {
		return observed("logmon-services-paired", "The logging service and the monitoring service can only be set together.")
	}
	return c.setServices(logs, metrics)
}

// SetServices returns the change that sets either service by its own call; "" leaves one as it is.
func SetServices(logs, metrics string) Change {
	return clusterChange(func(_ Env, c *Cluster) error { return c.setServices(logs, metrics) })
}

func (c *Cluster) setServices(logs, metrics string) error {
	if logs == noService {
		c.setLogs()
	} else if logs != "" && !c.systemLogs() {
		c.defaultLogs()
	}
	if metrics == noService {
		// Odd, but recorded: switching monitoring off lists the control plane's components.
		c.setMetrics(pb.MonitoringComponentConfig_APISERVER, pb.MonitoringComponentConfig_SCHEDULER,
			pb.MonitoringComponentConfig_CONTROLLER_MANAGER)
	} else if metrics != "" && !c.systemMetrics() {
		c.defaultMetrics()
	}
	return checkServices(logs, metrics)
}

func updateComponents(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	// Recorded: after both services were set to "none", bringing monitoring back brings logging too.
	offByService := !c.systemLogs() && !c.systemMetrics() && len(c.metricComponents()) > 0
	if offByService && len(u.GetDesiredMonitoringConfig().GetComponentConfig().GetEnableComponents()) > 0 {
		c.defaultLogs()
	}
	return c.applyComponents(u)
}

// applyComponents replaces each part of the logging and monitoring configuration that was sent.
func (c *Cluster) applyComponents(u *pb.ClusterUpdate) error {
	if sent := u.GetDesiredLoggingConfig().GetComponentConfig(); sent != nil {
		c.LoggingConfig = u.DesiredLoggingConfig
		c.setLogs(sent.EnableComponents...)
		if len(sent.EnableComponents) > 0 && !c.systemLogs() {
			return invented("system-components-first", "Logging of any component requires SYSTEM_COMPONENTS.")
		}
	}
	mergeFields(ensure(&c.MonitoringConfig), u.DesiredMonitoringConfig)
	if sent := u.DesiredMonitoringConfig.GetComponentConfig(); sent != nil {
		c.setMetrics(sent.EnableComponents...)
		if len(sent.EnableComponents) > 0 && !c.systemMetrics() {
			return invented("system-components-first", "Monitoring of any component requires SYSTEM_COMPONENTS.")
		}
	}
	return nil
}

func checkMetrics(_ Env, c *Cluster) error {
	const workloads metricComponent = 2 // Gone from the v1 enum.
	for _, component := range c.metricComponents() {
		switch {
		case component == workloads:
			return observed("monitoring-workloads-gone", "Workload monitoring configuration is not supported for cluster version %s.", c.CurrentMasterVersion)
		case slices.Contains(prometheusComponents, component) && !c.managedPrometheus():
			return invented("components-need-prometheus", "Monitoring component %s requires managed Prometheus.", component)
		}
	}
	return nil
}

func checkNotifications(env Env, c *Cluster) error {
	pubsub := c.GetNotificationConfig().GetPubsub()
	_, exists := env.Topics[pubsub.GetTopic()]
	switch {
	case !pubsub.GetEnabled():
		return nil
	case !strings.HasPrefix(pubsub.Topic, "projects/"+c.Ref.Project+"/topics/"):
		return invented("topic-in-project", "Notification topic %q must have the form projects/%s/topics/TOPIC.", pubsub.Topic, c.Ref.Project)
	case !exists:
		return invented("topic-first", "Notification topic %q does not exist.", pubsub.Topic)
	}
	return nil
}

func updateUsageExport(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	c.ResourceUsageExportConfig = nil
	if u.DesiredResourceUsageExportConfig.GetBigqueryDestination().GetDatasetId() != "" {
		c.ResourceUsageExportConfig = u.DesiredResourceUsageExportConfig
	}
	return nil
}
