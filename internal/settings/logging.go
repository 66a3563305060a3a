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
	logging        = spec.ClusterField("observability.logging")
	loggingEnabled = logging.Child("enabled")
	logComponents  = logging.Child("components")

	defaultLogs = []slipwayv1.Logging_Component{slipwayv1.Logging_SYSTEM_COMPONENTS, slipwayv1.Logging_WORKLOADS}
)

const needsSystemComponents = "the other components need SYSTEM_COMPONENTS: add it"

// Logs and metrics are always written as components: GKE refuses those together
// with the older loggingService and monitoringService.
var loggingSetting = &clusterSetting{
	Title: "the collection of logs", Fields: fields{logging},
	UnsettledBy: monitoringFields, // a change to monitoring has been seen to turn logging back on
	Rules: rules{
		{Field: loggingEnabled, GKEDefault: spec.Const(true), Autopilot: spec.Always(true)},
		{
			Field: logComponents,
			Check: func(c spec.Checker) {
				if !slices.Contains(logsOf(c.Cluster), slipwayv1.Logging_SYSTEM_COMPONENTS) {
					c.Refusef(needsSystemComponents)
				}
			},
			Conflicts: func(c spec.Checker) {
				if c.Autopilot() && !slices.Contains(logsOf(c.Cluster), slipwayv1.Logging_WORKLOADS) {
					c.With(spec.Mode).Warnf("on Autopilot, GKE may insist on WORKLOADS")
				}
			},
		},
	},
	Enums: func(c *containerpb.Cluster) []protoreflect.Enum { return asEnums(logSources(c)) },
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		components := mapped(asEnums(logSources(c)), namesake[slipwayv1.Logging_Component])
		on := len(components) > 0 || c.GetLoggingConfig().GetComponentConfig() == nil && namesService(c.GetLoggingService())
		ensure(&s.Observability).Logging = &slipwayv1.Logging{Enabled: &on, Components: components}
	},
	Create: func(c *clusterCreation) { c.GKE.LoggingConfig = loggingConfig(c.Spec) },
	Change: func(e *clusterEdit) {
		e.Add(&containerpb.ClusterUpdate{DesiredLoggingConfig: loggingConfig(e.Target)})
		ofControlPlane := func(s *slipwayv1.ClusterSpec) []slipwayv1.Logging_Component {
			return where(logsOf(s), func(c slipwayv1.Logging_Component) bool {
				return loggingEnabled.InUse(s) && !slices.Contains(defaultLogs, c)
			})
		}
		if !slices.Equal(ofControlPlane(e.Got), ofControlPlane(e.Target)) {
			e.Warnf(logging.Path(), "GKE recreates the control plane to change its logs; in a zonal cluster the Kubernetes API is down meanwhile")
		}
	},
}

// namesService reports whether loggingService or monitoringService is on. Old clusters have only those.
func namesService(service string) bool { return service != "" && service != "none" }

func logsOf(s *slipwayv1.ClusterSpec) []slipwayv1.Logging_Component {
	return s.GetObservability().GetLogging().GetComponents()
}

func logSources(c *containerpb.Cluster) []containerpb.LoggingComponentConfig_Component {
	return c.GetLoggingConfig().GetComponentConfig().GetEnableComponents()
}

func loggingConfig(s *slipwayv1.ClusterSpec) *containerpb.LoggingConfig {
	components := choose(logComponents.IsSet(s), logsOf(s), defaultLogs)
	if loggingEnabled.Off(s) {
		components = nil
	}
	return &containerpb.LoggingConfig{ComponentConfig: &containerpb.LoggingComponentConfig{
		EnableComponents: mapped(asEnums(components), namesake[containerpb.LoggingComponentConfig_Component]),
	}}
}
