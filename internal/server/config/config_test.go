package config_test

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/server/config"
)

func parse(t *testing.T, yaml string) *config.Config {
	t.Helper()
	c, err := config.Parse("config.yaml", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEveryProblemHasItsLine(t *testing.T) {
	lines := [][2]string{
		{`auth:`},
		{`  issuers:`},
		{`    - {url: "http://sso.example.com", audience: a}`, "auth.issuers[0].url: \"http://sso.example.com\" is not a safe place"},
		{`    - {url: "https://sso.example.com"}`, "auth.issuers[1].audience: it is required"},
		{`  tokens: [{name: ci, sha256: the-token-itself}]`, "auth.tokens[0].sha256: it must be 64 hex digits"},
		{`  admins: [platform]`, `auth.admins[0]: "platform" is not a member`},
		{`  signIn:`},
		{`    issuer: http://sso.example.com`, "auth.signIn.issuer: \"http://sso.example.com\" is not a safe place"},
		{`    clientId: a`},
		{`    cliClientId: b`, `auth.signIn.cliClientId: its ID tokens would be refused; add {url: "http://sso.example.com", audience: "b"}`},
		{`    clientSecretFile: the-token-itself`, "auth.signIn.clientSecretFile: the client secret's file cannot be read: no such file"},
		{`    scopes: [openid email]`, `auth.signIn.scopes[0]: "openid email" is not a scope`},
		{`teams:`},
		{`  - {name: a, editors: ["token:cd"]}`, `teams[0].editors[0]: there is no token "cd"`},
		{`  - {name: a}`, `teams[1].name: "a" is used twice`},
		{`  - {name: b, projects: ["123"]}`, `teams[2].projects[0]: "123" is not a project id`},
		{`projects: [{id: acme-dev, impersonate: someone@example.com}]`, "projects[0].impersonate:"},
		{`classes:`},
		{`  - name: c`},
		{`    spec:`},
		{`      nodeLocations: [europe-west1-b] # right for some clusters`},
		{`      nodePools: [{name: b, replaces: a}]`, "classes[0].spec.nodePools[b].replaces:"},
		{`      networking: {podCidr: nope}`, "classes[0].spec.networking.podCidr:"},
		{`policies:`},
		{`  - {name: p, message: m, rule: cluster.spec.networking.privateNodes}`, "policies[0].rule: undefined field 'privateNodes'"},
		{`  - {name: q, message: m, rule: cluster.team}`, "policies[1].rule: it gives string"},
		{`ipPools:`},
		{`  - {network: projects/a/global/networks/n, use: PODS, cidr: 10.0.0.0/8, size: 16}`},
		{`  - {network: projects/a/global/networks/n, use: SERVICES, cidr: 10.9.0.0/16, size: 20}`, "ipPools[1].cidr: it overlaps"},
		{`  - {network: projects/a/global/networks/n, use: CONTROL_PLANE, cidr: 172.16.0.0/20, size: 24}`, "ipPools[2].size:"},
		{`webhooks:`},
		{`  - name: portal`},
		{`    url: portal.example.com/the-token-itself`, "webhooks[0].url: that of portal is no http or https URL"},
		{`    secretFile: whsec_the-token-itself`, "webhooks[0].secretFile: portal needs one"},
		{`    filter: colour = red`, `webhooks[0].filter: there is no field "colour"`},
		{`  - {name: chat, url: "http://chat", secretFile: the-token-itself}`, "webhooks[1].secretFile: for chat, the secret's file cannot be read: no such file"},
		{`  - {name: audit, url: "http://audit", secretFile: config_test.go}`, "webhooks[2].secretFile: for audit, the file must hold one secret"},
		{`approvals:`},
		{`  - {name: a, approvers: ["user:x"], when: request.evictsPods}`, "approvals[0].when: undefined field 'evictsPods'"},
		{`  - {name: b, when: request.destroys}`, "approvals[1].approvers: there are none"},
		{`  - {name: c, approvers: ["user:x"]}`, "approvals[2].when: it is required"},
		{`  - {name: d, approvers: ["user:x"], when: "request.impact == 'RECREATE_NODE'"}`, `approvals[3].when: request.impact is never "RECREATE_NODE"`},
		{`  - {name: e, approvers: ["user:x"], when: "request.verb in ['DELETE', 'update']"}`, `approvals[4].when: request.verb is never "update"`},
		{`  - {name: f, approvers: ["user:x"], when: "request.impact >= 'RECREATE_NODES'"}`, "approvals[5].when: request.impact is text"},
		{`  - {name: g, approvers: [platform], when: "true"}`, `approvals[6].approvers[0]: "platform" is not a member`},
	}
	var file, want []string
	for i, line := range lines {
		if file = append(file, line[0]); line[1] != "" {
			want = append(want, fmt.Sprintf("config.yaml:%d: %s", i+1, line[1]))
		}
	}
	_, err := config.Parse("config.yaml", []byte(strings.Join(file, "\n")))
	got := strings.Split(fmt.Sprint(err), "\n")
	if len(got) != len(want) || strings.Contains(err.Error(), "the-token-itself") {
		t.Fatalf("want %d problems and no token, got:\n%v", len(want), err)
	}
	for i := range got {
		if !strings.HasPrefix(got[i], want[i]) {
			t.Errorf("got  %s\nwant %s", got[i], want[i])
		}
	}
}

func TestPoolsThatWillFailLoadWithAWarning(t *testing.T) {
	for pool, want := range map[string]string{
		"default, use: PODS, cidr: 10.128.0.0/11, size: 18":        "ipPools[0].cidr: the default network's subnets",
		"default, use: PODS, cidr: 10.0.0.0/8, size: 18":           "ipPools[0].cidr: the default network's subnets",
		"default, use: PODS, cidr: 10.0.0.0/9, size: 18":           "[]",
		"not-default, use: PODS, cidr: 10.128.0.0/11, size: 18":    "[]",
		"default, use: SERVICES, cidr: 10.0.0.0/20, size: 28":      "ipPools[0].size: a cluster needs at least a /27",
		"default, use: SERVICES, cidr: 10.0.0.0/20, size: 27":      "[]",
		"default, use: CONTROL_PLANE, cidr: 10.0.0.0/20, size: 28": "[]",
	} {
		if got := fmt.Sprint(parse(t, "ipPools: [{network: projects/a/global/networks/"+pool+"}]").Warnings); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", pool, got, want)
		}
	}
}

func TestTheCLIIsToldOnlyOfAClientWithoutASecret(t *testing.T) {
	for clients, want := range map[string]string{
		"clientId: a":                                                   "a",
		"clientId: a, cliClientId: b":                                   "b",
		"clientId: a, clientSecretFile: config_test.go":                 "",
		"clientId: a, clientSecretFile: config_test.go, cliClientId: b": "b",
	} {
		c := parse(t, `auth: {issuers: [{url: &sso "https://sso.example.com", audience: a}, {url: *sso, audience: b}], signIn: {issuer: *sso, `+clients+`}}`)
		if got := c.CLIProvider.GetClientId(); got != want || c.ConsoleClient.ID != "a" {
			t.Errorf("%s: the CLI has %q and the console %q, want %q and a", clients, got, c.ConsoleClient.ID, want)
		}
	}
}

func TestTheReferenceConfigurationLoads(t *testing.T) {
	content, err := os.ReadFile("../../../../shared/specs/config.yaml")
	if err != nil {
		t.Skip("there is no ../shared beside the repository")
	}
	if got := parse(t, string(content)).Impersonate("acme-prod"); got != "slipway@acme-prod.iam.gserviceaccount.com" {
		t.Errorf("got %q", got)
	}
}

func TestARuleCannotRunAway(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	rule := strings.Repeat(ten+".all(x, ", 8) + "true" + strings.Repeat(")", 8)
	_, err := parse(t, `policies: [{name: p, message: m, rule: "`+rule+`"}]`).Rules.Policies[0].Rule.Holds(&slipwayv1.Cluster{})
	if err == nil || !strings.Contains(err.Error(), "cost limit") {
		t.Errorf("got %v", err)
	}
}

func TestFreeBlock(t *testing.T) {
	const network = "projects/a/global/networks/n"
	c := parse(t, `ipPools: [{network: `+network+`, use: PODS, cidr: 10.0.0.0/15, size: 16}, {network: `+network+`, use: PODS, cidr: 255.255.0.0/16, size: 16}]`)
	for taken, want := range map[string]string{
		"":                                      "10.0.0.0/16",
		"9.0.0.0/8 10.1.0.0/16":                 "10.0.0.0/16",
		"10.0.200.0/28":                         "10.1.0.0/16",
		"10.1.0.0/24 10.0.0.0/16":               "255.255.0.0/16",
		"10.0.0.0/8 10.0.0.0/24 255.255.9.0/24": "none",
	} {
		var blocks []netip.Prefix
		for block := range strings.FieldsSeq(taken) {
			blocks = append(blocks, netip.MustParsePrefix(block))
		}
		got := "none"
		if block, ok := c.Rules.FreeBlock(network, configv1.IpPool_PODS, blocks); ok {
			got = block.String()
		}
		if got != want {
			t.Errorf("beside %q: got %s, want %s", taken, got, want)
		}
	}
}
