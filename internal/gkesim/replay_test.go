package gkesim_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/slipway/slipway/internal/gkesim"
)

// generated are the values that GKE makes up anew each time, or that a recording overwrote.
// Two of them agree if they have the same form.
var generated = []struct {
	fields, value *regexp.Regexp
}{
	{re(`^(id|etag|labelFingerprint|maintenancePolicy\.resourceVersion|masterAuth\.clusterCaCertificate|(create|start|end)Time)$`), re(`.+`)},
	{re(`^(name|selfLink)$`), re(`operation-\d+-[-0-9a-f]+`)},
	{re(`Link$|[eE]ndpoint$`), re(`projects/\d{12}/|gke-[0-9a-f]{36}-\d{12}`)},
	{re(`RangeName$|podRange$|Subnetwork$|instanceGroupUrls$`), re(`-[0-9a-f]{8}(-grp|-pe-subnet|"$)`)},
	{re(`Cidr(Block)?$|[eE]ndpoint$`), re(`\b(10\.\d+\.\d+|203\.0\.113)\.\d+`)},
	{re(`^locations$|^instanceGroupUrls$`), re(`us-central1-[abcf]`)}, // Which three of the four zones.
	{re(`^status$`), re(`PENDING|RUNNING`)},                           // Whether an operation had begun by the time of the reply.
}

// exceptions are the fields in which the simulator may differ from a recording, with the reason.
var exceptions = []struct {
	reason             string
	fields, recordings *regexp.Regexp
}{
	{"node image builds and kubelet certificates, which are not modelled", re(`nodeImageConfig|kubeletCertInfo`), re(``)},
	{"node counts and range use, which GKE refreshes when it likes", re(`^currentNodeCount$|RangeUtilization$`), re(``)},
	{"how many internal steps a creation had", re(`^progress\.CLUSTER_(CONFIGURING|DEPLOYING)`), re(``)},
	{"a tier that changed with no request", re(`^enterpriseConfig\.clusterTier$`), re(`^fullacmgkehubfeaturemembership$`)},
	{
		"defaults of 1.29 to 1.32",
		re(`^anonymousAuth|effectiveCgroupMode|ReadonlyPortEnabled|^podAutoscaling|^rbacBinding|^userManagedKeys`),
		re(`^cluster-(1-31-defaults|autoprovisioning.*|maintenance-policy|monitoring-toggle)$|^fullacmgkehubfeaturemembership$`),
	},
}

// used matches the fields that Slipway reads or writes, for which no exception counts. It is kept by
// hand, because the simulator imports nothing of Slipway.
var used = re(`^(` + strings.Join([]string{
	// Clusters and pools.
	`name|description|id|etag|location|locations|status|statusMessage|conditions|createTime|endpoint|instanceGroupUrls`,
	`autopilot|releaseChannel|initialClusterVersion|currentMasterVersion|resourceLabels|labelFingerprint|maintenancePolicy|fleet`,
	`network|subnetwork|networkPolicy|clusterIpv4Cidr|servicesIpv4Cidr|defaultMaxPodsConstraint|enableTpu`,
	`networkConfig\.(network|subnetwork|datapathProvider|dnsConfig|gatewayApiConfig|default\w+|enable\w+|podRange|podIpv4CidrBlock)`,
	`ipAllocationPolicy\.(use\w+|cluster\w+|services\w+|stackType|additionalPodRangesConfig\.podRangeNames)`,
	`controlPlaneEndpointsConfig|masterAuthorizedNetworksConfig|privateClusterConfig|masterAuth`,
	`addonsConfig|autoscaling|verticalPodAutoscaling|nodePoolDefaults\.nodeConfigDefaults\.gcfsConfig|nodePoolAutoConfig\.networkTags`,
	`logging(Config|Service)|monitoring(Config|Service)|notificationConfig|costManagementConfig|resourceUsageExportConfig`,
	`workloadIdentityConfig|authenticatorGroupsConfig|binaryAuthorization|databaseEncryption|secretManagerConfig|securityPostureConfig|shieldedNodes`,
	`version|initialNodeCount|management|upgradeSettings|maxPodsConstraint|nodeDrainConfig`,
	`config\.(machineType|disk\w+|imageType|spot|preemptible|localSsdCount|minCpuPlatform|accelerators|bootDiskKmsKey|gcfsConfig|gvnic)`,
	`config\.(labels|resourceLabels|taints|tags|metadata|serviceAccount|oauthScopes|sandboxConfig|shieldedInstanceConfig|workloadMetadataConfig)`,
	// Operations and errors.
	`operationType|targetLink|startTime|error|progress\.NODES_\w+`,
}, "|") + `)($|[.\[])`)

const (
	leastAgreement = 0.97
	// overwrittenRange stands for the real pod range, of whatever size, in recordings that say so.
	overwrittenRange = "10.112.0.0/14"
)

var echoed = re(`^name$|labelFingerprint|resourceVersion|privateEndpointSubnetwork`)

func re(pattern string) *regexp.Regexp { return regexp.MustCompile(pattern) }

type tally struct {
	sync.Mutex
	recordings, replies, equal, sameForm int
	excepted                             map[string]int
}

// TestReplay sends what was sent to real GKE, and compares each reply field by field.
func TestReplay(t *testing.T) {
	total := &tally{excepted: map[string]int{}}
	all := recordings(t)
	t.Run("recordings", func(t *testing.T) {
		for _, r := range all {
			if slices.ContainsFunc(r.Exchanges, func(e exchange) bool { return !absent(e.Request) }) {
				total.recordings++
				t.Run(r.name, func(t *testing.T) { replay(t, r, total) })
			}
		}
	})
	fields := total.equal + total.sameForm
	for _, reason := range slices.Sorted(maps.Keys(total.excepted)) {
		fields += total.excepted[reason]
		t.Logf("%5d differ: %s", total.excepted[reason], reason)
	}
	agreement := float64(total.equal+total.sameForm) / float64(fields)
	t.Logf("%d recordings, %d replies, %d fields: %d equal, %d of the same form; %.1f%% agree", total.recordings, total.replies,
		fields, total.equal, total.sameForm, 100*agreement)
	if total.replies == 0 || agreement < leastAgreement {
		t.Errorf("at least %.0f%% of fields must agree", 100*leastAgreement)
	}
}

func replay(t *testing.T, r recording, total *tally) {
	// One recording comes from a customer old enough to go without a channel.
	w := start(t, gkesim.Options{AllowNoChannel: true})
	w.setTheScene(r)
	// A later request repeats names and tokens of earlier replies, so it must repeat the simulator's.
	echoes := map[string]string{}
	overwritten := strings.Contains(strings.Join(r.NotEvidence, " "), overwrittenRange)
	for i, e := range r.Exchanges {
		if e.Status == http.StatusForbidden {
			continue // IAM is not modelled, and a denied call changes nothing.
		}
		target, body := strings.Replace(e.Path, "/v1beta1/", "/v1/", 1), ""
		if !absent(e.Request) {
			body = string(e.Request)
		}
		for theirs, ours := range echoes {
			target, body = strings.ReplaceAll(target, theirs, ours), strings.ReplaceAll(body, theirs, ours)
		}
		var reply json.RawMessage
		if status := w.http(e.Method, target, body, &reply); status != e.Status {
			t.Fatalf("exchange %d, %s %s: real GKE answered %d, the simulator %d %s", i, e.Method, e.Path, e.Status, status, reply)
		}
		if absent(e.Response) {
			continue
		}
		theirs, ours := fieldsOf(t, e, e.Response), fieldsOf(t, e, reply)
		for field, value := range theirs {
			if overwritten && strings.Contains(value, overwrittenRange) && ours[field] != "" {
				delete(theirs, field)
				delete(ours, field)
			}
			if echoed.MatchString(field) {
				echoes[strings.Trim(value, `"`)] = strings.Trim(ours[field], `"`)
			}
		}
		for _, difference := range total.compare(r.name, theirs, ours) {
			t.Errorf("exchange %d, %s: %s", i, e.Method, difference)
		}
	}
}

// setTheScene provides what was around the recorded cluster: the default version of that day,
// its topic and its subnet.
func (w *world) setTheScene(r recording) {
	first := r.clusters(w.t)[0]
	create := &pb.CreateClusterRequest{}
	readLeniently(w.t, r.Exchanges[slices.IndexFunc(r.Exchanges, func(e exchange) bool { return e.Method == http.MethodPost })].Request, create)
	if create.Cluster.InitialClusterVersion == "" {
		versions := w.Versions()
		for _, channel := range versions.Channels {
			channel.DefaultVersion = first.InitialClusterVersion
		}
		must(w.t, w.SetVersions(versions))
	}
	if topic := create.Cluster.GetNotificationConfig().GetPubsub().GetTopic(); topic != "" {
		w.ok("PUT", "/v1/"+topic, "")
	}
	policy := create.Cluster.IpAllocationPolicy
	if policy.GetClusterSecondaryRangeName() == "" {
		return
	}
	ranges := map[string]netip.Prefix{
		policy.ClusterSecondaryRangeName:  netip.MustParsePrefix(first.ClusterIpv4Cidr),
		policy.ServicesSecondaryRangeName: netip.MustParsePrefix(first.ServicesIpv4Cidr),
	}
	for _, c := range r.clusters(w.t) {
		for _, name := range c.IpAllocationPolicy.GetAdditionalPodRangesConfig().GetPodRangeNames() {
			ranges[name] = netip.MustParsePrefix(fmt.Sprintf("172.16.%d.0/24", len(ranges))) // No reply shows the real one.
		}
	}
	must(w.t, w.PutSubnet(gkesim.Subnet{
		Name: create.Cluster.Subnetwork, Network: create.Cluster.Network, CIDR: netip.MustParsePrefix("10.255.0.0/20"), Ranges: ranges,
	}))
}

// fieldsOf flattens a reply to its leaves, as the v1 API has them. A list of values is one leaf, and a set.
func fieldsOf(t *testing.T, e exchange, reply []byte) map[string]string {
	t.Helper()
	fields := map[string]string{}
	if message := e.replyType(); message != nil {
		readLeniently(t, reply, message)
		if op, ok := message.(*pb.Operation); ok {
			// By name, so that an exception for one metric covers no other.
			for _, metric := range op.GetProgress().GetMetrics() {
				fields["progress."+metric.Name] = fmt.Sprint(metric.GetIntValue())
				metric.Value = nil
			}
		}
		if c, ok := message.(*pb.Cluster); ok {
			// GKE lists these in any order.
			slices.SortFunc(c.GetIpAllocationPolicy().GetAdditionalPodRangesConfig().GetPodRangeInfo(),
				func(a, b *pb.RangeInfo) int { return strings.Compare(a.RangeName, b.RangeName) })
		}
		reply = []byte(protojson.Format(message))
	}
	var tree any
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(string(reply), "v1beta1", "v1")), &tree))
	flatten(fields, "", tree)
	maps.DeleteFunc(fields, func(field, _ string) bool { return strings.HasPrefix(field, "error.details") }) // Removed from recordings.
	return fields
}

func flatten(into map[string]string, field string, value any) {
	if object, ok := value.(map[string]any); ok && len(object) > 0 {
		for key, child := range object {
			flatten(into, strings.TrimPrefix(field+"."+key, "."), child)
		}
		return
	}
	if list, ok := value.([]any); ok {
		if _, nested := list[0].(map[string]any); nested {
			for i, item := range list {
				flatten(into, fmt.Sprintf("%s[%d]", field, i), item)
			}
			return
		}
		slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	text, _ := json.Marshal(value)
	into[field] = string(text)
}

var poolPrefix = re(`^nodePools\[\d+\]\.`)

func form(field, value string) string {
	for _, g := range generated {
		if g.fields.MatchString(field) {
			value = g.value.ReplaceAllString(value, "*")
		}
	}
	parts := strings.Split(strings.Trim(value, "[]"), ",")
	slices.Sort(parts)
	return strings.Join(parts, ",")
}

func (total *tally) compare(recording string, theirs, ours map[string]string) (differences []string) {
	total.Lock()
	defer total.Unlock()
	total.replies++
	either := maps.Clone(theirs)
	maps.Copy(either, ours)
fields:
	for _, field := range slices.Sorted(maps.Keys(either)) {
		short := poolPrefix.ReplaceAllString(field, "")
		switch {
		case theirs[field] == ours[field]:
			total.equal++
			continue
		case form(short, theirs[field]) == form(short, ours[field]):
			total.sameForm++
			continue
		}
		for _, e := range exceptions {
			if e.fields.MatchString(short) && e.recordings.MatchString(recording) && !used.MatchString(short) {
				total.excepted[e.reason]++
				continue fields
			}
		}
		differences = append(differences, fmt.Sprintf("%s is %s on real GKE and %s here", field, orAbsent(theirs[field]), orAbsent(ours[field])))
	}
	return differences
}

func orAbsent(value string) string {
	if value == "" {
		return "absent"
	}
	return value
}
