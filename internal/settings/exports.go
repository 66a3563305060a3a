package settings

import (
	"cmp"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	usageExport   = spec.ClusterField("observability.usageExport")
	usageEnabled  = usageExport.Child("enabled")
	usageDataset  = usageExport.Child("dataset")
	networkEgress = usageExport.Child("networkEgress")
	notifications = spec.ClusterField("observability.notifications")
	topic         = notifications.Child("topic")
)

const defaultTopic = "gke-pubsub-notifications"

var usageExportSetting = &clusterSetting{
	Title: "the export of usage", Fields: fields{usageExport},
	Rules: rules{
		{Field: usageDataset, Required: true, Format: spec.NewFormat(`\w+`, "write the dataset's id alone: letters, digits and `_`")},
		{Field: networkEgress},
	},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		g := c.GetResourceUsageExportConfig()
		export := &slipwayv1.UsageExport{Dataset: g.GetBigqueryDestination().GetDatasetId()}
		if export.Enabled = new(export.GetDataset() != ""); export.GetEnabled() {
			export.NetworkEgress = new(g.GetEnableNetworkEgressMetering())
		}
		ensure(&s.Observability).UsageExport = export
	},
	Create: func(c *clusterCreation) {
		if usageEnabled.InUse(c.Spec) {
			c.GKE.ResourceUsageExportConfig = usageExportConfig(c.Spec, nil)
		}
	},
	AdjustWant: func(s *clusterSubject) {
		if !usageEnabled.InUse(s.Want) && !usageEnabled.InUse(s.Got) {
			s.Forget(networkEgress) // it can only be false, and nothing is metered
		}
	},
	Change: func(e *clusterEdit) {
		e.Add(&containerpb.ClusterUpdate{DesiredResourceUsageExportConfig: usageExportConfig(e.Target, e.GKE.GetResourceUsageExportConfig())})
	},
}

func usageExportConfig(s *slipwayv1.ClusterSpec, current *containerpb.ResourceUsageExportConfig) *containerpb.ResourceUsageExportConfig {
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

var notificationsSetting = &clusterSetting{
	Title: "the notifications", Fields: fields{notifications},
	Rules: rules{{
		Field:   topic,
		Resolve: func(p spec.Part) { spec.Put(p.Cluster, topic, topicPath(p.Name, topic.Text(p.Cluster))) },
		Format:  spec.NewFormat(projectPath+`/topics/[A-Za-z][\w.~+%-]{2,254}`, "a topic's name has 3 to 255 letters, digits and `-_.~+%`, starting with a letter"),
		Check: func(c spec.Checker) {
			if spec.ProjectOf(topic.Text(c.Cluster)) != c.Name.Project {
				c.Refusef("GKE publishes only within the cluster's project: use a topic in %s", c.Name.Project)
			}
		},
	}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		ensure(&s.Observability).Notifications = &slipwayv1.Notifications{Enabled: new(publishesTo(c) != ""), Topic: publishesTo(c)}
	},
	Create: func(c *clusterCreation) {
		name := topicFor(c.Name, c.Spec, nil)
		c.GKE.NotificationConfig = notificationConfig(name, nil)
		// Only a declared topic is looked for. One that the old cluster published to is there.
		if name == topicFor(c.Name, c.Declared, c.Live.Cluster) {
			c.Step.Behind = addTopic(c.Planner, name)
		}
	},
	Change: func(e *clusterEdit) {
		name := topicFor(e.Name, e.Target, e.GKE)
		e.Last = addTopic(e.Planner, name)
		e.Add(&containerpb.ClusterUpdate{DesiredNotificationConfig: notificationConfig(name, e.GKE.GetNotificationConfig())})
	},
}

func topicPath(name spec.Name, topic string) string {
	return qualify("projects/"+name.Project+"/topics/", topic)
}

func publishesTo(c *containerpb.Cluster) string {
	pubsub := c.GetNotificationConfig().GetPubsub()
	return choose(pubsub.GetEnabled(), pubsub.GetTopic(), "")
}

// topicFor returns the topic that the cluster must start publishing to, if any.
func topicFor(name spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) string {
	n := s.GetObservability().GetNotifications()
	topic := cmp.Or(n.GetTopic(), publishesTo(c), topicPath(name, defaultTopic))
	return choose(n.GetEnabled() && topic != publishesTo(c), topic, "")
}

// addTopic adds the step that makes a topic, if one is needed. Clusters share
// topics, so none is ever deleted.
func addTopic(p *plan.Planner, topic string) *plan.Draft {
	if topic == "" || p.Live.TopicExists {
		return nil
	}
	return p.Draft(plan.Step{Key: "topic", Description: "Create the Pub/Sub topic " + topic, Impact: inPlace, Request: plan.Request{Topic: &plan.CreateTopic{Name: topic}}})
}

func notificationConfig(topic string, current *containerpb.NotificationConfig) *containerpb.NotificationConfig {
	pubsub := &containerpb.NotificationConfig_PubSub{}
	if topic != "" {
		pubsub.Enabled, pubsub.Topic, pubsub.Filter = true, topic, current.GetPubsub().GetFilter()
	}
	return &containerpb.NotificationConfig{Pubsub: pubsub}
}

var costAllocationSetting = clusterFlag{
	Title:  "cost allocation",
	Rule:   spec.Rule{Field: spec.ClusterField("observability.costAllocation")},
	Read:   func(c *containerpb.Cluster) bool { return c.GetCostManagementConfig().GetEnabled() },
	Create: func(c *containerpb.Cluster, on bool) { ensure(&c.CostManagementConfig).Enabled = on },
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredCostManagementConfig: &containerpb.CostManagementConfig{Enabled: on}}
	},
}.setting()
