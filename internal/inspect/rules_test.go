package inspect_test

import (
	"slices"
	"strings"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/inspect"
)

// A situation is a change, and objects that a rule must find fault with.
type situation struct {
	name, rule  string
	from, patch string // as for changeOf; or the patch is inspected or deleted
	beside      []string
	// faulty must give one finding, whose objects are want. Each look-alike takes its place, and must give none.
	faulty     string
	want       string
	lookAlikes []string
}

const (
	inspected = "inspected"
	deleted   = "deleted"

	port53       = `ports: [{protocol: UDP, port: 53}, {port: 53}]`
	inKubeSystem = `namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}`
	toKubeDNS    = `{to: [{` + inKubeSystem + `, podSelector: {matchLabels: {k8s-app: kube-dns}}}], ` + port53 + `}`
	toCache      = `{to: [{` + inKubeSystem + `, podSelector: {matchLabels: {k8s-app: node-local-dns}}}], ` + port53 + `}`
	dnsAnywhere  = `{` + port53 + `}`

	outAndWeb = "NetworkPolicy/shop/out Pod/shop/web"
	inAndWeb  = "NetworkPolicy/shop/in Pod/shop/web"
)

func toBlock(cidr, ports string) string {
	return "{to: [{ipBlock: {cidr: " + cidr + "}}], " + ports + "}"
}

func list(objects ...string) []string { return objects }

var (
	kubeDNSPod = object("Pod", "kube-system/kube-dns, labels: {k8s-app: kube-dns}",
		`spec: {dnsPolicy: Default, containers: [{ports: [{name: dns, containerPort: 53, protocol: UDP}, {name: dns-tcp, containerPort: 53}]}]},
		status: {podIP: 10.64.0.9, podIPs: [{ip: 10.64.0.9}, {ip: "fd00::9"}]}`)
	webAndDNS = list(web(""), kubeDNSPod)
)

var dnsSituations = []situation{
	{
		name: "Calico and kube-dns", rule: "dns", patch: calico, beside: webAndDNS, faulty: egress(), want: outAndWeb,
		lookAlikes: list(egress(toKubeDNS), egress(dnsAnywhere), egress("{}"), egress(toBlock("10.64.0.0/16", port53)), ingress(),
			egress(`{ports: [{protocol: UDP, port: 1, endPort: 99}]}`), egress(`{ports: [{protocol: UDP}]}`),
			egress(`{to: [{namespaceSelector: {}}], ports: [{protocol: UDP, port: dns}]}`),
			policy("out", "podSelector: {matchLabels: {app: other}}, policyTypes: [Egress]"),
			policy("out", "podSelector: {}"),
			policy("out", "podSelector: {}, policyTypes: [Ingress], egress: [{ports: [{port: 1}]}]"),
			policy("out, labels: {addonmanager.kubernetes.io/mode: Reconcile}", "podSelector: {}, policyTypes: [Egress]")),
	},
	{name: "no policyTypes", rule: "dns", patch: calico, beside: webAndDNS, faulty: policy("out", "egress: [{ports: [{port: 1}]}]"), want: outAndWeb},
	{name: "TCP only", rule: "dns", patch: calico, beside: webAndDNS, faulty: egress(`{ports: [{port: 53}]}`), want: outAndWeb},
	{name: "another port's name", rule: "dns", patch: calico, beside: webAndDNS, faulty: egress(`{ports: [{protocol: UDP, port: dns-tcp}]}`), want: outAndWeb},
	{name: "an IPv6 block", rule: "dns", patch: calico, beside: webAndDNS, faulty: egress(toBlock(`"::/0"`, port53)), want: outAndWeb},
	{
		name: "except", rule: "dns", patch: calico, beside: webAndDNS, faulty: egress(toBlock("0.0.0.0/0, except: [10.0.0.0/8]", port53)), want: outAndWeb,
		lookAlikes: list(egress(toBlock("0.0.0.0/0, except: [10.65.0.0/16]", port53))),
	},
	{
		name: "excepts that add up, and no resolver yet", rule: "dns", patch: calico, beside: list(web("")), want: outAndWeb,
		faulty:     egress(toBlock("10.0.0.0/8, except: [10.64.0.0/17, 10.64.128.0/17]", port53)),
		lookAlikes: list(egress(toBlock("10.0.0.0/8, except: [10.64.0.0/17]", port53)), egress(toKubeDNS)),
	},
	{
		name: "both selectors must match", rule: "dns", patch: calico, beside: webAndDNS, want: outAndWeb,
		faulty:     egress(`{to: [{` + inKubeSystem + `, podSelector: {matchLabels: {k8s-app: coredns}}}]}`),
		lookAlikes: list(egress(`{to: [{` + inKubeSystem + `}, {podSelector: {matchLabels: {k8s-app: coredns}}}]}`)),
	},
	{
		name: "a pod selector keeps to its namespace", rule: "dns", patch: calico, beside: webAndDNS, want: outAndWeb,
		faulty: egress(`{to: [{podSelector: {matchLabels: {k8s-app: kube-dns}}}]}`),
	},
	{
		name: "which pods", rule: "dns", patch: calico, beside: list(egress()), faulty: web(""), want: outAndWeb,
		lookAlikes: list(web("dnsPolicy: Default"), web("dnsPolicy: None"), web("hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet"),
			object("Pod", "shop/web, labels: {app: web}", "status: {phase: Succeeded}"), pod("other/web, labels: {app: web}", "10.64.1.5", "")),
	},
	{
		name: "policies add up", rule: "dns", patch: calico, beside: list(web(""), policy("deny", "policyTypes: [Egress]")),
		faulty: egress(`{ports: [{port: 1}]}`), want: "NetworkPolicy/shop/out NetworkPolicy/shop/deny Pod/shop/web", lookAlikes: list(egress(toKubeDNS)),
	},
	{
		name: "Calico and the cache", rule: "dns", from: calico, patch: cache, beside: webAndDNS, faulty: egress(toKubeDNS), want: outAndWeb,
		lookAlikes: list(egress(toKubeDNS, toBlock("10.0.0.10/32", port53)), egress()),
	},
	{
		name: "the cache and another add-on", rule: "dns", from: calico, patch: "addons: {dnsCache: true, filestoreCsi: true}",
		beside: webAndDNS, faulty: egress(toKubeDNS), want: outAndWeb,
	},
	{
		name: "the Service's own address", rule: "dns", from: cache, patch: calico, faulty: egress(toBlock("10.0.0.10/32", port53)), want: outAndWeb,
		beside:     list(web(""), object("Service", "kube-system/kube-dns", "spec: {clusterIP: 10.0.0.53}")),
		lookAlikes: list(egress(toBlock("10.0.0.53/32", port53))),
	},
	{
		name: "Calico and Cloud DNS", rule: "dns-unsure", from: calico, patch: cloudDNS, beside: webAndDNS, faulty: egress(toKubeDNS), want: outAndWeb,
		lookAlikes: list(egress(toKubeDNS, toBlock("169.254.169.254/32", port53))),
	},
	{
		name: "Calico, Cloud DNS and the cache", rule: "dns-unsure", from: cloudDNS + " + " + cache, patch: calico, beside: webAndDNS, want: outAndWeb,
		faulty: egress(toBlock("169.254.169.254/32", port53)), lookAlikes: list(egress(toBlock("169.254.20.10/32", port53))),
	},
	{
		name: "Calico to V2", rule: "dns", from: calico, patch: v2, beside: webAndDNS, faulty: egress(toBlock("0.0.0.0/0", port53)), want: outAndWeb,
		lookAlikes: list(egress(toKubeDNS), egress()),
	},
	{
		name: "V2 and the cache", rule: "dns-unsure", from: v2, patch: cache, beside: webAndDNS, faulty: egress(toKubeDNS), want: outAndWeb,
		lookAlikes: list(egress(toKubeDNS, toCache), egress(`{to: [{`+inKubeSystem+`}]}`)),
	},
	{
		name: "V2 and Cloud DNS", rule: "dns", from: v2, patch: cloudDNS, beside: webAndDNS, faulty: egress(toKubeDNS), want: outAndWeb,
		lookAlikes: list(egress(toKubeDNS, toBlock("169.254.0.0/16", port53)), egress(dnsAnywhere)),
	},
	{
		name: "V2, Cloud DNS and the cache", rule: "dns-unsure", from: v2 + " + " + cache, patch: cloudDNS, beside: webAndDNS, want: outAndWeb,
		faulty: egress(toKubeDNS), lookAlikes: list(egress(toKubeDNS, toBlock("169.254.20.10/32", port53)), egress()),
	},
	{
		name: "from Calico and Cloud DNS, which is unsure", rule: "dns", from: calico + " + " + cloudDNS, patch: v2, beside: webAndDNS, want: outAndWeb,
		faulty: egress(toKubeDNS), lookAlikes: list(egress(dnsAnywhere), egress(), egress(toBlock("8.8.8.8/32", port53))),
	},
	{
		name: "from V2 and the cache, which is disputed", rule: "dns", from: v2 + " + " + cache, patch: cloudDNS + " + addons: {dnsCache: false}",
		beside: webAndDNS, want: outAndWeb, faulty: egress(toKubeDNS), lookAlikes: list(egress(dnsAnywhere), egress()),
	},
	{
		name: "closed", rule: "dns-ingress", patch: calico, beside: webAndDNS, want: "NetworkPolicy/kube-system/in Pod/kube-system/kube-dns",
		faulty: object("NetworkPolicy", "kube-system/in", "spec: {ingress: [{ports: [{port: 9153}]}]}"),
		lookAlikes: list(ingress(), object("NetworkPolicy", "kube-system/in", "spec: {ingress: [{ports: [{protocol: UDP, port: dns}]}]}"),
			object("NetworkPolicy", "kube-system/in", "spec: {policyTypes: [Egress]}")),
	},
	{
		name: "UDP only", rule: "dns-tcp", patch: calico, beside: webAndDNS, faulty: egress(`{ports: [{protocol: UDP, port: 53}]}`), want: outAndWeb,
		lookAlikes: list(egress(dnsAnywhere), egress()),
	},
	{
		name: "as it is", rule: "dns-missed", from: v2 + " + " + cloudDNS, patch: inspected, beside: webAndDNS, faulty: egress(toKubeDNS), want: outAndWeb,
		lookAlikes: list(egress(dnsAnywhere), egress()),
	},
	{
		name: "V2 and the cache", rule: "host-dns", from: v2, patch: cache, want: "DaemonSet/shop/agent Pod/shop/agent-x",
		faulty: pod("shop/agent-x"+ownedBy("DaemonSet", "agent"), "10.132.0.2", "hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet"),
		lookAlikes: list(web("hostNetwork: true"), web("dnsPolicy: ClusterFirstWithHostNet"),
			pod("kube-system/agent", "10.132.0.2", "hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet")),
	},
}

var (
	toUsualMetadata  = toBlock("169.254.169.254/32", "ports: [{port: 80}]")
	toCalicoMetadata = toBlock("169.254.169.252/32", "ports: [{port: 988}]")
	webOnNode        = list(web(""), node("node-b", "main", "b"))
	database         = pod("data/db, labels: {app: db}", "10.64.2.7", "containers: [{ports: [{containerPort: 5432}]}]")
	hostAgent        = pod("shop/agent, labels: {app: agent}", "10.132.0.2", "hostNetwork: true")
)

var policySituations = []situation{
	{
		name: "the port", rule: "api-server", patch: calico, beside: list(web("")), faulty: egress(`{ports: [{port: 6443}]}`), want: outAndWeb,
		lookAlikes: list(egress(`{ports: [{port: 443}]}`), egress(toBlock("172.16.0.0/28", ""))),
	},
	{name: "the Service's address", rule: "api-server", patch: v2, beside: list(web("")), faulty: egress(toBlock("10.0.0.1/32", "")), want: outAndWeb},
	{
		name: "tokens", rule: "api-server", patch: calico, want: outAndWeb,
		beside:     list(egress(), object("ServiceAccount", "shop/mute", "automountServiceAccountToken: false")),
		faulty:     web("serviceAccountName: mute, volumes: [{projected: {sources: [{serviceAccountToken: {path: token}}]}}]"),
		lookAlikes: list(web("automountServiceAccountToken: false"), web("serviceAccountName: mute")),
	},
	{
		name: "Calico", rule: "metadata-server", from: identity, patch: calico, beside: webOnNode, faulty: egress(dnsAnywhere), want: outAndWeb,
		lookAlikes: list(egress(toCalicoMetadata), egress(toUsualMetadata)),
	},
	{
		name: "Calico to V2", rule: "metadata-server", from: identity + " + " + calico, patch: v2, beside: webOnNode, faulty: egress(toCalicoMetadata), want: outAndWeb,
		lookAlikes: list(egress(toCalicoMetadata, toUsualMetadata), egress()),
	},
	{
		name: "only some pools", rule: "metadata-server", from: identity + " + nodePools: [{name: old, workloadMetadata: GCE_METADATA}]", patch: v2,
		beside: list(web(""), egress()), faulty: node("node-b", "main", "b"), want: outAndWeb, lookAlikes: list(node("node-b", "old", "b")),
	},
	{
		name: "Workload Identity under Calico", rule: "metadata-server-unsure", from: calico, patch: identity, beside: webOnNode, want: outAndWeb,
		faulty: egress(toUsualMetadata), lookAlikes: list(egress(toUsualMetadata, toCalicoMetadata), egress()),
	},
	{
		name: "on", rule: "node-identity", patch: identity, faulty: web(""), want: "ServiceAccount/shop/default Pod/shop/web",
		beside: list(node("node-b", "main", "b"), object("ServiceAccount", "shop/linked, annotations: {iam.gke.io/gcp-service-account: a@b.c}", "")),
		lookAlikes: list(web("hostNetwork: true"), web("serviceAccountName: linked"), kubeDNSPod,
			web("containers: [{env: [{name: GOOGLE_APPLICATION_CREDENTIALS}]}]")),
	},
	{
		name: "a successor", rule: "node-identity", from: identity + " + nodePools: [{name: old, workloadMetadata: GCE_METADATA}]",
		patch: "nodePools: [{name: young, replaces: old, workloadMetadata: GKE_METADATA}] - old", beside: list(web("")),
		faulty: node("node-b", "old", "b"), want: "ServiceAccount/shop/default Pod/shop/web", lookAlikes: list(node("node-b", "main", "b")),
	},
	{name: "on", rule: "enforcement", patch: calico, beside: list(web("")), faulty: ingress(), want: inAndWeb, lookAlikes: list(ingress("{}"))},
	{name: "to V2", rule: "enforcement", patch: v2, beside: list(ingress()), faulty: web(""), want: inAndWeb, lookAlikes: list(web("hostNetwork: true"))},
	{name: "as it is", rule: "dormant-policy", patch: inspected, beside: list(web("")), faulty: ingress(), want: inAndWeb, lookAlikes: list(ingress("{}"))},
	{
		name: "off", rule: "unprotected", from: calico, patch: "networking: {networkPolicy: false}", beside: list(web("")), faulty: ingress(), want: inAndWeb,
		lookAlikes: list(ingress("{}"), policy("in", "podSelector: {matchLabels: {app: other}}")),
	},
	{name: "a gap", rule: "unprotected", from: calico, patch: v2, beside: list(web("")), faulty: ingress(), want: inAndWeb},
	{
		name: "ingress", rule: "ip-block", from: calico, patch: v2, beside: list(web(""), database), want: inAndWeb,
		faulty: ingress(`{from: [{ipBlock: {cidr: 0.0.0.0/0}}]}`),
		lookAlikes: list(ingress(`{from: [{ipBlock: {cidr: 0.0.0.0/0}}, {namespaceSelector: {}}]}`),
			ingress(`{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}`), ingress(`{from: [{ipBlock: {cidr: 35.191.0.0/16}}]}`)),
	},
	{
		name: "egress", rule: "ip-block", from: calico, patch: v2, beside: list(web(""), database, kubeDNSPod), want: outAndWeb,
		faulty: egress(toBlock("10.64.0.0/16", "ports: [{port: 5432}]")),
		lookAlikes: list(egress(toBlock("10.0.0.0/8", port53), toKubeDNS), egress(toBlock("0.0.0.0/0", "ports: [{port: 443}]")),
			egress(toBlock("10.64.0.0/16", "ports: [{port: 5432}]"), `{ports: [{port: 5000, endPort: 6000}]}`)),
	},
	{
		name: "Services", rule: "ip-block", patch: v2, beside: list(web(""), database, egress(toBlock("10.0.0.0/24", "ports: [{port: 5432}]"))), want: outAndWeb,
		faulty:     policy("all", "egress: [{to: [{podSelector: {}}]}]"),
		lookAlikes: list(policy("all", "egress: [{to: [{namespaceSelector: {}, podSelector: {matchLabels: {app: db}}}]}]")),
	},
	{
		name: "by block", rule: "host-network-peer", from: calico, patch: v2, beside: list(web(""), hostAgent), want: inAndWeb,
		faulty:     ingress(`{from: [{ipBlock: {cidr: 10.0.0.0/8}}, {namespaceSelector: {}}]}`),
		lookAlikes: list(ingress(`{from: [{ipBlock: {cidr: 10.64.0.0/16}}]}`), ingress(`{from: [{podSelector: {matchLabels: {app: agent}}}]}`)),
	},
	{
		name: "by selector", rule: "host-network-peer", patch: calico, beside: list(web(""), hostAgent), want: inAndWeb,
		faulty: ingress(`{from: [{podSelector: {matchLabels: {app: agent}}}]}`),
		lookAlikes: list(ingress(`{from: [{podSelector: {matchLabels: {app: agent}}}, {ipBlock: {cidr: 10.132.0.0/20}}]}`),
			ingress(`{from: [{podSelector: {}}]}`)),
	},
	{
		name: "nodes", rule: "host-network-peer", from: calico, patch: v2, beside: webOnNode, want: outAndWeb,
		faulty: egress(toBlock("10.132.0.0/20", "ports: [{port: 10250}]")),
		lookAlikes: list(egress(toBlock("10.133.0.0/20", "")), egress(toBlock("10.0.0.0/8", "")),
			egress(toBlock("10.132.0.0/20", "ports: [{port: 10250}]"), `{ports: [{port: 10250}]}`)),
	},
	{
		name: "to V2", rule: "protocol-without-port", patch: v2, beside: list(web("")), faulty: ingress(`{ports: [{protocol: TCP}]}`), want: inAndWeb,
		lookAlikes: list(ingress(`{ports: [{protocol: TCP, port: http}]}`), ingress(`{ports: [{protocol: TCP}]}`, "{}")),
	},
	{
		name: "to V2", rule: "end-port", patch: v2, beside: list(web("")), faulty: ingress(`{ports: [{port: 80, endPort: 90}]}`), want: inAndWeb,
		lookAlikes: list(ingress(`{ports: [{port: 80, endPort: 80}]}`)),
	},
}

func daemonSet(name, mount string) string {
	return object("DaemonSet", name, "spec: {template: {spec: {volumes: [{hostPath: {path: "+mount+"}}]}}}")
}

func sidecar(image string) string {
	return web(`containers: [{name: istio-proxy, image: "` + image + `"}]`)
}

func budget(allowed string) string {
	return object("PodDisruptionBudget", "shop/keep", "spec: {selector: {matchLabels: {app: web}}}, status: {disruptionsAllowed: "+allowed+"}")
}

func volume(phase, key, zones string) string {
	return object("PersistentVolume", "disk", `status: {phase: `+phase+`}, spec: {claimRef: {namespace: shop, name: web-data},
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: `+key+`, operator: In, values: [`+zones+`]}]}]}}}`)
}

func zonalVolume(zones string) string { return volume("Bound", "topology.gke.io/zone", zones) }

func webhook(name, group, resource, rest string) string {
	return object("MutatingWebhookConfiguration", name, `webhooks: [{name: check.example.com, clientConfig: {service: {namespace: shop, name: hook}},
		rules: [{operations: [CREATE], apiGroups: ["`+group+`"], resources: ["`+resource+`"]}], `+rest+`}]`)
}

func hookEndpoints(ready string) string {
	return object("EndpointSlice", "shop/hook-1, labels: {kubernetes.io/service-name: hook}", "endpoints: [{conditions: {ready: "+ready+"}}]")
}

const (
	sparePool    = "nodePools: [{name: spare, nodeCount: 1, nodeLocations: [europe-west1-d]}]"
	onlyZoneC    = "nodeLocations: [europe-west1-c]"
	older        = `minVersion: "1.34"`
	newer        = `minVersion: "1.35"`
	notSystem    = "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]}"
	keepAndWeb   = "PodDisruptionBudget/shop/keep Pod/shop/web"
	diskAndClaim = "PersistentVolume/disk PersistentVolumeClaim/shop/web-data"
	hook         = "MutatingWebhookConfiguration/hook"
)

var (
	webWithClaim   = web("volumes: [{persistentVolumeClaim: {claimName: web-data}}]")
	webUnderBudget = list(web(""), budget("0"))
)

var workloadSituations = []situation{
	{
		name: "to V2", rule: "host-port", patch: v2, faulty: web("containers: [{ports: [{containerPort: 80, hostPort: 30080}]}]"), want: "Pod/shop/web",
		lookAlikes: list(web("containers: [{ports: [{containerPort: 30080, hostPort: 8080}]}]"),
			web("hostNetwork: true, containers: [{ports: [{containerPort: 30080, hostPort: 30080}]}]")),
	},
	{
		name: "to V2", rule: "cni-or-ebpf", patch: v2, beside: list(pod("kube-system/tracer-x"+ownedBy("DaemonSet", "tracer"), "10.132.0.2", "")),
		faulty: daemonSet("kube-system/tracer", "/sys/fs/bpf/"), want: "DaemonSet/kube-system/tracer Pod/kube-system/tracer-x",
		lookAlikes: list(daemonSet("kube-system/tracer", "/sys/fs/cgroup"), daemonSet("kube-system/netd", "/etc/cni/net.d"),
			daemonSet("kube-system/tracer, labels: {addonmanager.kubernetes.io/mode: Reconcile}", "/sys/fs/bpf")),
	},
	{
		name: "to V2", rule: "istio", patch: v2, faulty: sidecar("mirror:5000/istio/proxyv2:1.22.3-distroless"), want: "Pod/shop/web",
		lookAlikes: list(sidecar("istio/proxyv2:1.23.0"), sidecar("istio/proxyv2:latest"), web(`containers: [{name: app, image: "app:1.2"}]`)),
	},
	{
		name: "recreated", rule: "disruption-budget", patch: "nodePools: [{name: main, machineType: e2-standard-8}]", beside: webOnNode,
		faulty: budget("0"), want: keepAndWeb, lookAlikes: list(budget("1"), object("PodDisruptionBudget", "shop/keep", "")),
	},
	{
		name: "which pods", rule: "disruption-budget", patch: calico, beside: list(budget("0")), faulty: web(""), want: keepAndWeb,
		lookAlikes: list(pod("shop/web, labels: {app: web}"+ownedBy("DaemonSet", "web"), "10.64.1.5", ""),
			pod("shop/web, labels: {app: web}, annotations: {kubernetes.io/config.mirror: x}", "10.64.1.5", ""),
			object("Pod", "shop/web, labels: {app: web}", "spec: {nodeName: node-b}, status: {phase: Pending}")),
	},
	{
		name: "shrunk", rule: "disruption-budget", from: sparePool, patch: "nodePools: [{name: main, nodeCount: 1}, {name: spare, nodeCount: 2}]",
		beside: webUnderBudget, faulty: node("node-b", "main", "b"), want: keepAndWeb, lookAlikes: list(node("node-b", "spare", "d")),
	},
	{
		name: "removed", rule: "disruption-budget", from: sparePool, patch: " - spare",
		beside: webUnderBudget, faulty: node("node-b", "spare", "d"), want: keepAndWeb, lookAlikes: list(node("node-b", "main", "b")),
	},
	{
		name: "a zone removed", rule: "disruption-budget", patch: onlyZoneC,
		beside: webUnderBudget, faulty: node("node-b", "main", "b"), want: keepAndWeb, lookAlikes: list(node("node-b", "main", "c")),
	},
	{
		name: "a pool moved away and back", rule: "disruption-budget", from: sparePool, patch: "nodeLocations: [europe-west1-a, europe-west1-b, europe-west1-c]",
		beside: webUnderBudget, faulty: node("node-b", "spare", "d"), want: keepAndWeb, lookAlikes: list(node("node-b", "main", "b")),
	},
	{
		name: "a zone removed", rule: "stranded-volume", patch: onlyZoneC, beside: list(webWithClaim),
		faulty: zonalVolume("europe-west1-b"), want: diskAndClaim + " Pod/shop/web",
		lookAlikes: list(zonalVolume("europe-west1-c"), zonalVolume("europe-west1-b, europe-west1-c"), zonalVolume("europe-west1-d"),
			volume("Bound", "failure-domain.beta.kubernetes.io/zone", "europe-west1-b__europe-west1-c"),
			volume("Released", "topology.gke.io/zone", "europe-west1-b"), volume("Bound", "kubernetes.io/hostname", "node-b"),
			object("PersistentVolume", "disk", "status: {phase: Bound}")),
	},
	{
		name: "ephemeral", rule: "stranded-volume", patch: onlyZoneC, beside: list(zonalVolume("europe-west1-b")),
		faulty: web(""), want: diskAndClaim, lookAlikes: list(web("volumes: [{name: data, ephemeral: {}}]")),
	},
	{
		name: "a pool removed", rule: "stranded-volume", from: sparePool, patch: " - spare",
		faulty: zonalVolume("europe-west1-d"), want: diskAndClaim, lookAlikes: list(zonalVolume("europe-west1-b")),
	},
	{
		name: "a pool emptied", rule: "stranded-volume", from: sparePool, patch: "nodePools: [{name: spare, nodeCount: 0}]",
		faulty: zonalVolume("europe-west1-d"), want: diskAndClaim,
	},
	{
		name: "a successor elsewhere", rule: "stranded-volume", patch: "nodePools: [{name: next, replaces: main, nodeCount: 2, " + onlyZoneC + "}] - main",
		faulty: zonalVolume("europe-west1-b"), want: diskAndClaim, lookAlikes: list(zonalVolume("europe-west1-c")),
	},
	{
		name: "kube-system", rule: "webhook", from: older, patch: newer, faulty: webhook("hook", "", "pods", ""), want: hook,
		lookAlikes: list(webhook("hook", "", "pods", "failurePolicy: Ignore"), webhook("hook", "", "pods", notSystem),
			webhook("hook", "", "pods", "objectSelector: {matchLabels: {inject: wanted}}"), webhook("hook", "example.com", "*", ""),
			webhook("hook", "", "pods/exec", ""), webhook("guard.config.common-webhooks.networking.gke.io", "*", "*", "")),
	},
	{name: "nodes", rule: "webhook", from: older, patch: newer, faulty: webhook("hook", "", "nodes", notSystem), want: hook},
	{name: "leases", rule: "webhook", from: older, patch: newer, faulty: webhook("hook", "coordination.k8s.io", "leases", notSystem), want: hook},
	{
		name: "an upgrade", rule: "webhook-backend", from: older, patch: newer, beside: list(webhook("hook", "example.com", "*", "")),
		faulty: hookEndpoints("false"), want: hook + " Service/shop/hook",
		lookAlikes: list(hookEndpoints("true"), object("Service", "shop/hook", "spec: {type: ExternalName}")),
	},
	{
		name: "deleted", rule: "orphaned-volume", patch: deleted, beside: list(webWithClaim),
		faulty: zonalVolume("europe-west1-b"), want: diskAndClaim + " Pod/shop/web", lookAlikes: list(database),
	},
	{
		name: "replaced", rule: "load-balancer", patch: "networking: {podCidr: 10.72.0.0/16}", want: "Service/shop/front",
		faulty: object("Service", "shop/front", "spec: {type: LoadBalancer}"), lookAlikes: list(object("Service", "shop/front", "spec: {type: NodePort}")),
	},
}

var situations = slices.Concat(dnsSituations, policySituations, workloadSituations)

func (s situation) change(t *testing.T) inspect.Change {
	switch live := running(specOf(t, plain+" + "+s.from)); s.patch {
	case inspected:
		return inspect.AsItIs(live)
	case deleted:
		return inspect.Deleting(live)
	default:
		return changeOf(t, s.from, s.patch)
	}
}

func TestSituations(t *testing.T) {
	for _, s := range situations {
		t.Run(s.rule+"/"+s.name, func(t *testing.T) {
			c := s.change(t)
			with := func(objects ...string) []*slipwayv1.Finding {
				return ofRule(judge(t, c, slices.Concat(s.beside, objects)...), s.rule)
			}
			for _, alike := range s.lookAlikes {
				if found := with(alike); len(found) > 0 {
					t.Errorf("a false alarm for %s: %v", alike, found)
				}
			}
			found := with(s.faulty)
			if len(found) != 1 || strings.Join(found[0].GetObjects(), " ") != s.want {
				t.Fatalf("got %v, want one finding of %s", found, s.want)
			}
			if _, lines, advises := strings.Cut(found[0].GetMessage(), "spec.egress:\n"); advises {
				mended := "kind: NetworkPolicy\nmetadata: {namespace: shop, name: mended}\nspec:\n  egress:\n  " + strings.ReplaceAll(lines, "\n", "\n  ")
				if left := with(s.faulty, mended); len(left) > 0 {
					t.Errorf("the advice does not help: %v", left)
				}
			}
		})
	}
}

func TestEveryRuleIsDescribedAndHasALookAlike(t *testing.T) {
	var breaking []string
	for _, r := range inspect.Rules {
		if slices.Contains([]string{r.Name, r.When, r.Finds, r.Sureness}, "") {
			t.Errorf("the manual would have an empty cell for %s", r.Name)
		}
		if !slices.ContainsFunc(situations, func(s situation) bool { return s.rule == r.Name && len(s.lookAlikes) > 0 }) {
			t.Errorf("%s has no situation with a look-alike", r.Name)
		}
		if r.Severity == slipwayv1.Finding_BREAKS {
			breaking = append(breaking, r.Name)
		}
	}
	if got := strings.Join(breaking, " "); got != "dns host-dns api-server metadata-server stranded-volume" {
		t.Errorf("the rules that stop an operation are %s", got)
	}
}
