package settings

import (
	"cmp"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	dns         = spec.ClusterField("networking.dns")
	dnsProvider = dns.Child("provider")
	dnsScope    = dns.Child("scope")
	dnsDomain   = dns.Child("domain")

	cloudDNS = spec.With(dnsProvider, slipwayv1.Dns_CLOUD_DNS)
	vpcScope = spec.With(dnsScope, slipwayv1.Dns_VPC)
)

const defaultDomain = "cluster.local"

var dnsSetting = &clusterSetting{
	Title: "the cluster's DNS", Fields: fields{dns},
	Rules: rules{
		{Field: dns, Note: "A change of domain, or to or from `VPC` scope, replaces the cluster. Pods switch provider when their pool changes version."},
		{Field: dnsProvider, Autopilot: spec.Always(slipwayv1.Dns_CLOUD_DNS)},
		{Field: dnsScope, Implies: cloudDNS, Autopilot: spec.Always(slipwayv1.Dns_CLUSTER), Conflicts: func(c spec.Checker) {
			if vpcScope.Holds(c.Cluster) && !dnsDomain.IsSet(c.Cluster) {
				c.With(dnsDomain).Warnf("GKE may refuse VPC scope without a `domain` that is unique in the network")
			}
		}},
		{
			Field: dnsDomain, Implies: cloudDNS, Autopilot: spec.Always(defaultDomain),
			Format: spec.NewFormat(domainName, "write a domain in lowercase, such as shop.internal"),
			Conflicts: func(c spec.Checker) {
				if vpcScope.Contradicted(c.Cluster) && dnsDomain.Text(c.Cluster) != defaultDomain {
					c.With(dnsScope).Warnf("GKE may refuse a domain of your own unless `scope` is VPC")
				}
			},
		},
	},
	Enums: func(c *containerpb.Cluster) []protoreflect.Enum {
		g := c.GetNetworkConfig().GetDnsConfig()
		return []protoreflect.Enum{g.GetClusterDns(), g.GetClusterDnsScope()}
	},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		read := &slipwayv1.Dns{Provider: slipwayv1.Dns_KUBE_DNS}
		if g := c.GetNetworkConfig().GetDnsConfig(); g.GetClusterDns() == containerpb.DNSConfig_CLOUD_DNS {
			read.Provider, read.Domain = slipwayv1.Dns_CLOUD_DNS, g.GetClusterDnsDomain()
			read.Scope = choose(g.GetClusterDnsScope() == containerpb.DNSConfig_VPC_SCOPE, slipwayv1.Dns_VPC, slipwayv1.Dns_CLUSTER)
		}
		ensure(&s.Networking).Dns = read
	},
	Create: func(c *clusterCreation) { ensure(&c.GKE.NetworkConfig).DnsConfig = dnsConfig(nil, c.Spec) },
	Carry: func(s *clusterInheritance) {
		s.DropWith(dns, dnsProvider)
		s.DropWith(dnsDomain, dnsScope)
	},
	AdjustWant: func(s *clusterSubject) {
		if dnsDomain.Text(s.Want) == defaultDomain && !dnsDomain.IsSet(s.Got) {
			s.Forget(dnsDomain)
		}
	},
	OneWay: func(s *clusterSubject) bool {
		newDomain := dnsDomain.IsSet(s.Want) && dnsDomain.Text(s.Want) != dnsDomain.Text(s.Got)
		return newDomain || vpcScope.Holds(s.Want) || vpcScope.Holds(s.Got)
	},
	Change: func(e *clusterEdit) {
		d := e.Add(&containerpb.ClusterUpdate{DesiredDnsConfig: dnsConfig(e.GKE.GetNetworkConfig().GetDnsConfig(), e.Target)})
		d.PendingEffect, d.NeedsNewVersion = "pods use "+dnsProvider.Text(e.Target)+" once their pool moves to another version or is replaced", true
	},
}

func dnsConfig(current *containerpb.DNSConfig, s *slipwayv1.ClusterSpec) *containerpb.DNSConfig {
	config := copyOf(current)
	config.ClusterDns = namesake[containerpb.DNSConfig_Provider](s.GetNetworking().GetDns().GetProvider())
	if cloudDNS.Holds(s) {
		config.ClusterDnsScope = choose(vpcScope.Holds(s), containerpb.DNSConfig_VPC_SCOPE, containerpb.DNSConfig_CLUSTER_SCOPE)
		config.ClusterDnsDomain = cmp.Or(dnsDomain.Text(s), config.GetClusterDnsDomain())
	}
	return config
}
