//go:build interop && linux

package interop

import (
	"strings"
	"testing"
)

func TestGcloud(t *testing.T) {
	gcloud := newTool(t, "gcloud")
	gcloud.env = append(gcloud.env,
		"CLOUDSDK_AUTH_ACCESS_TOKEN_FILE="+gcloud.write("token", "not-a-token"),
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER="+gcloud.url,
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_SERVICEUSAGE="+gcloud.url,
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER="+gcloud.url,
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE="+gcloud.url+"compute/v1/",
		"CLOUDSDK_CORE_PROJECT="+project,
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false",
		"CLOUDSDK_CORE_DISABLE_PROMPTS=1",
		"CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true",
		"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true",
	)
	container := func(line string) string {
		t.Helper()
		return gcloud.run("container " + line + " --location europe-west1")
	}

	container("clusters create web --num-nodes 2 --enable-dataplane-v2 --labels env=dev")
	equal(t, "description", container("clusters describe web --format value(status,networkConfig.datapathProvider,currentNodeCount)"),
		"RUNNING\tADVANCED_DATAPATH\t6")
	equal(t, "list", container("clusters list --format value(name,location)"), "web\teurope-west1")

	container("clusters update web --update-labels env=dev,team=shop")
	equal(t, "labels", gcloud.sim.Cluster(web).ResourceLabels, map[string]string{"env": "dev", "team": "shop"})
	container("clusters update web --enable-vertical-pod-autoscaling")
	equal(t, "vertical autoscaling", gcloud.sim.Cluster(web).GetVerticalPodAutoscaling().GetEnabled(), true)

	const refusal = "DatapathProvider=ADVANCED_DATAPATH is not allowed"
	if _, stderr, err := gcloud.try("container clusters update web --enable-network-policy --location europe-west1"); err == nil || !strings.Contains(stderr, refusal) {
		t.Errorf("Calico on Dataplane V2: %v, want %q in:\n%s", err, refusal, stderr)
	}

	container("node-pools create batch --cluster web --spot --num-nodes 1")
	equal(t, "pools", gcloud.pools(), []string{"default-pool", "batch"})
	container("node-pools delete default-pool --cluster web")
	equal(t, "pools", gcloud.pools(), []string{"batch"})

	container("clusters delete web")
	equal(t, "clusters left", len(gcloud.sim.Clusters()), 0)
}
