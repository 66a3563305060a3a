package provider

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

// cluster returns a value of the resource, given as JSON.
func cluster(t *testing.T, attributes string) tftypes.Value {
	t.Helper()
	var resp resource.SchemaResponse
	new(clusterResource).Schema(t.Context(), resource.SchemaRequest{}, &resp)
	value, err := (&tfprotov6.RawState{JSON: []byte(attributes)}).Unmarshal(resp.Schema.Type().TerraformType(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// This fails if a new field has a name that Terraform reserves, or a kind that has no attribute type.
func TestTheSchemasAreValid(t *testing.T) {
	resp, err := providerserver.NewProtocol6(New())().GetProviderSchema(t.Context(), new(tfprotov6.GetProviderSchemaRequest))
	if err != nil {
		t.Fatal(err)
	}
	for _, problem := range resp.Diagnostics {
		t.Errorf("%s: %s", problem.Summary, problem.Detail)
	}
}

func TestConsentReachesTheRequest(t *testing.T) {
	r, problems := requestFor(cluster(t, `{"max_impact": "recreate_nodes", "allow_preview": true, "allow_policy_gap": true,
		"ignore_freeze": true, "accept_findings": true, "in_window": true}`))
	switches := []bool{r.GetAllowPreview(), r.GetAllowPolicyGap(), r.GetIgnoreFreeze(), r.GetAcceptFindings(), r.GetInWindow()}
	if problems.HasError() || r.GetMaxImpact() != slipwayv1.Plan_RECREATE_NODES || slices.Contains(switches, false) {
		t.Errorf("the request is %v, with the problems %v", r, problems)
	}
}

func TestTheMarkCannotBeConfigured(t *testing.T) {
	if _, problems := requestFor(cluster(t, `{"annotations": {"terraform/creating": "true"}}`)); !problems.HasError() {
		t.Error("it is accepted")
	}
}

func TestLocate(t *testing.T) {
	spec := new(slipwayv1.ClusterSpec)
	if err := protojson.Unmarshal([]byte(`{"networking": {"l4IlbSubsetting": true}, "gke": {},
		"nodePools": [{"name": "web"}, {"name": "db", "machineType": "n2", "labels": {"acme.io/app": "db"}}]}`), spec); err != nil {
		t.Fatal(err)
	}
	config := refreshed(cluster(t, `{}`), &slipwayv1.Cluster{Etag: "1", Spec: spec})
	for field, want := range map[string]string{
		"maxImpact":                              "max_impact",
		"spec.networking.l4IlbSubsetting":        "spec.networking.l4_ilb_subsetting",
		"spec.nodePools[db].machineType":         "spec.node_pools[1].machine_type",
		"spec.nodePools[db].labels[acme.io/app]": `spec.node_pools[1].labels["acme.io/app"]`,
		"spec.nodePools[fromTheClass].spot":      "spec.node_pools",
		"spec.nodePools[web].spot":               "spec.node_pools[0]",
		"spec.gke.legacyAbac.enabled":            "spec.gke",
		"updateMask":                             "",
	} {
		if got := locate(field, config).String(); got != want {
			t.Errorf("%s is at %q, want %q", field, got, want)
		}
	}
}

func TestTheEndpointStaysKnownUnlessItMayMove(t *testing.T) {
	config, prior := cluster(t, `{}`), cluster(t, `{"endpoint": "203.0.113.1", "gke_id": "1"}`)
	for _, c := range []struct {
		field  string
		impact slipwayv1.Plan_Impact
		known  bool
	}{
		{"spec.nodePools[web].diskSizeGb", slipwayv1.Plan_RECREATE_NODES, true},
		{"spec.controlPlane.privateEndpointOnly", slipwayv1.Plan_IN_PLACE, false},
		{"spec.networking.dataplane", slipwayv1.Plan_REPLACE_CLUSTER, false},
	} {
		plan := &slipwayv1.Plan{Impact: c.impact, Steps: []*slipwayv1.Step{{Fields: []*slipwayv1.FieldChange{{Field: c.field}}}}}
		planned := plannedState(config, prior, choose(&client.Change{Plan: plan}, nil))
		if known := protoschema.ObjectOf(planned)["endpoint"].IsKnown(); known != c.known {
			t.Errorf("after a change of %s, the endpoint is known: %t, want %t", c.field, known, c.known)
		}
	}
}

func TestSettingsWinOverTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		variable, bad string
		instead       settings
	}{
		{"SLIPWAY_SERVER", "https://slipway.example.com", settings{Server: types.StringValue(client.DefaultServer)}},
		{"SLIPWAY_TLS", "perhaps", settings{TLS: types.BoolValue(false)}},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.bad)
			if _, err := (settings{}).connect(); err == nil || !strings.Contains(err.Error(), c.bad) {
				t.Errorf("without a setting, the error is %v", err)
			}
			if _, err := c.instead.connect(); err != nil {
				t.Errorf("with a setting: %v", err)
			}
		})
	}
}
