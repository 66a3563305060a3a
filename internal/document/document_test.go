package document_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
)

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var accepted = []struct{ name, text, want string }{
	{"empty file", "# nothing\n", `{}`},
	{"snake_case", "drift_policy: REPORT\nspec: {min_version: '1.34'}", `{"driftPolicy": "REPORT", "spec": {"minVersion": "1.34"}}`},
	{"enums in any case", "spec: {mode: autopilot, networking: {ipMode: vpc-native}}", `{"spec": {"mode": "AUTOPILOT", "networking": {"ipMode": "VPC_NATIVE"}}}`},
	{"numbers as text", "spec: {minVersion: 1.30, labels: {a: 007, b: no, 4: 1e3}}", `{"spec": {"minVersion": "1.30", "labels": {"a": "007", "b": "no", "4": "1e3"}}}`},
	{"numbers as text in JSON", `{"spec": {"minVersion": 1.30}}`, `{"spec": {"minVersion": "1.30"}}`},
	{"clock time", "spec: {maintenance: {dailyStartTime: 03:00}}", `{"spec": {"maintenance": {"dailyStartTime": "03:00"}}}`},
	{"quoted scalars", `{"deletionProtection": "True", "spec": {"networking": {"maxPodsPerNode": "064"}}}`, `{"deletionProtection": true, "spec": {"networking": {"maxPodsPerNode": 64}}}`},
	{"false and 0 are set", "deletionProtection: false\nspec: {nodePools: [{nodeCount: 0}]}", `{"deletionProtection": false, "spec": {"nodePools": [{"nodeCount": 0}]}}`},
	{"whole float", "spec: {nodePools: [{nodeCount: 3.0}]}", `{"spec": {"nodePools": [{"nodeCount": 3}]}}`},
	{"emptiness spreads outwards", "spec:\n  mode: MODE_UNSPECIFIED\n  networking:\n    dns: {domain: ''}\n  labels: {a: }\n  nodePools:\n  -\n", `{}`},
	{"an empty label is a label", "spec: {labels: {a: ''}}", `{"spec": {"labels": {"a": ""}}}`},
	{"a blank item stays", "spec: {controlPlane: {authorizedNetworks: {ranges: [{cidr: ''}]}}}", `{"spec": {"controlPlane": {"authorizedNetworks": {"ranges": [{}]}}}}`},
	{"quoted null is text", `team: "null"`, `{"team": "null"}`},
	{"seconds", "ttl: 3600s", `{"ttl": "3600s"}`},
	{"hours and minutes", "ttl: 1h30m", `{"ttl": "5400s"}`},
	{"days", "ttl: 1d12h", `{"ttl": "129600s"}`},
	{"times", "spec: {maintenance: {recurring: {startTime: 2027-01-02 03:00:00+02:00}}}", `{"spec": {"maintenance": {"recurring": {"startTime": "2027-01-02T01:00:00Z"}}}}`},
	{
		"anchors and merges",
		"spec:\n  nodePools:\n  - &base {name: a, machine_type: e2-small, spot: true}\n  - {name: b, <<: *base, machineType: e2-medium}",
		`{"spec": {"nodePools": [{"name": "a", "machineType": "e2-small", "spot": true}, {"name": "b", "machineType": "e2-medium", "spot": true}]}}`,
	},
	{"BOM and CRLF", "\ufeffteam: a\r\nclass: b\r\n", `{"team": "a", "class": "b"}`},
	{"UTF-16LE", utf16(unicode.LittleEndian, "team: é\r\n"), `{"team": "é"}`},
	{"UTF-16BE JSON", utf16(unicode.BigEndian, `{"team": "é"}`), `{"team": "é"}`},
	{"JSON that YAML refuses", "{\n\t\"team\": \"\\ud83d\\ude80\"\n}", `{"team": "🚀"}`},
	{"trailing comma", `{"team": "a",}`, `{"team": "a"}`},
	{"editor's schema", `{"$schema": "x.json", "team": "a"}`, `{"team": "a"}`},
	{"document markers", "---\nteam: a\n---\n", `{"team": "a"}`},
}

func TestAccepted(t *testing.T) {
	for _, test := range accepted {
		t.Run(test.name, func(t *testing.T) {
			var got, want slipwayv1.Cluster
			if err := protojson.Unmarshal([]byte(test.want), &want); err != nil {
				t.Fatal(err)
			}
			if _, err := document.Read("f", strings.NewReader(test.text), &got); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(&want, &got, protocmp.Transform()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEveryEmptyFormUnsetsEveryField(t *testing.T) {
	for _, message := range []proto.Message{&slipwayv1.Cluster{}, &slipwayv1.ClusterSpec{}, &slipwayv1.NodePool{}} {
		fields := message.ProtoReflect().Descriptor().Fields()
		for i := range fields.Len() {
			for _, empty := range []string{`""`, "null", "{}", "[]"} {
				for _, format := range []string{`{"%s": %s}`, "%s: %s"} {
					text := fmt.Sprintf(format, fields.Get(i).JSONName(), empty)
					if _, err := document.Read("f", strings.NewReader(text), message); err != nil || proto.Size(message) > 0 {
						t.Errorf("%s gave %v, %v", text, message, err)
					}
				}
			}
		}
	}
}

var refused = []struct{ name, text, want string }{
	{"misspelt field", "spec:\n  netwrking: {}", `f:2: spec.netwrking: unknown field; did you mean "networking"?`},
	{"misplaced field", "spec:\n  networkPolicy: true", `f:2: spec.networkPolicy: unknown field; did you mean "networking.networkPolicy"?`},
	{"foreign field", "spec: {fleet: {colour: red}}", `f:1: spec.fleet.colour: unknown field; use one of enabled, project`},
	{"misspelt value", "spec: {mode: AUTOPILT}", `f:1: spec.mode: must be one of STANDARD, AUTOPILOT, not "AUTOPILT"; did you mean "AUTOPILOT"?`},
	{"enum by number", "spec: {networking: {dataplane: 1}}", `f:1: spec.networking.dataplane: must be one of LEGACY, V2, not "1"`},
	{"duplicate in two spellings", "driftPolicy: REPORT\ndrift_policy: CORRECT", `f:2: driftPolicy: duplicate key, first given on line 1; keep one`},
	{"duplicate in JSON", "{\"annotations\": {\"a\": \"1\",\n\"a\": \"2\"}}", `f:2: annotations.a: duplicate key, first given on line 1; keep one`},
	{
		"all at once",
		"ttl: 60\ndeletionProtection: maybe\nspec:\n  nodeLocations: a\n  nodePools:\n  - nodeCount: 1.5\n  - nodeCount: 99999999999\n  - name: [a]",
		`f:1: ttl: must be a duration such as 3600s, 1h30m or 7d, not "60"
f:2: deletionProtection: must be true or false, not "maybe"
f:4: spec.nodeLocations: must be a list, not "a"
f:6: spec.nodePools[0].nodeCount: must be a whole number, not "1.5"
f:7: spec.nodePools[1].nodeCount: "99999999999" is out of range
f:8: spec.nodePools[2].name: must be text, not a list`,
	},
	{"time without a zone", "createTime: 2027-01-02T03:00:00", `f:1: createTime: must be a time with its zone, such as 2027-01-02T15:04:05Z, not "2027-01-02T03:00:00"`},
	{"tag", "team: !Ref x", `f:1: team: the YAML tag "!Ref" is not supported; quote text that starts with !`},
	{"control characters", `{"\u001b[2J": 1}`, `f:1: "\x1b[2J": unknown field`},
	{"not a mapping", "hello", `f:1: must be a set of keys and values, not "hello"`},
	{"two documents", "team: a\n---\nteam: b", `f:3: a second document starts here, but only one is expected`},
	{"tabs", "spec:\n\tmode: STANDARD", `line 2 is indented with a tab`},
	{"pasted from Markdown", "```yaml\nteam: a\n```", `line 1 is a Markdown fence`},
	{"JSON with a comment", "// note\n{\n\"team\": \"a\"\n}", `line 1 is a // comment`},
	{"broken JSON", "{\n\"team\": \"a\"\n\"class\": \"b\"}", `f:3: not valid JSON`},
	{"JSON cut in a value", "{\n\"team\": \"sh", `f:2: not valid JSON: it ends too early`},
	{"JSON with the wrong bracket", "{\"spec\": {\n\"nodePools\": [\n}}", `f:3: not valid JSON`},
	{"cut JSON", `{"spec": {"mode": "STANDARD"`, `f:1: not valid JSON: it ends too early`},
	{"Latin-1", "team: a\nclass: caf\xe9\n", `f:2: not text in UTF-8`},
	{"endless list", "spec: {nodeLocations: [" + strings.Repeat("a,", 100_001) + "]}", "the lists have more than 100000 items"},
	{"deep JSON", strings.Repeat("[", 100_000), "nested more than 64 levels deep"},
	{"anchor within itself", "spec: &a\n  <<: *a", "nested more than 64 levels deep"},
	{"merges that double", "spec: &a\n  <<: [*a, *a]", "nested more than 64 levels deep"},
	{
		"alias expansion",
		"spec:\n  nodePools:\n  - &p {networkTags: [&t " + strings.Repeat("x", 1000) + strings.Repeat(", *t", 100) + "]}" + strings.Repeat("\n  - *p", 100),
		"aliases make it too large",
	},
	{"too many problems", "spec: {nodePools: [" + strings.Repeat("x,", 500) + "]}", "too many problems"},
}

func TestRefused(t *testing.T) {
	for _, test := range refused {
		t.Run(test.name, func(t *testing.T) {
			_, err := document.Read("f", strings.NewReader(test.text), &slipwayv1.Cluster{})
			if _, ok := errors.AsType[*document.Error](err); !ok || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got:\n%v\nwant:\n%s", err, test.want)
			}
		})
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestSizeIsBounded(t *testing.T) {
	_, err := document.Read("f", endless{}, &slipwayv1.Cluster{})
	if err == nil || err.Error() != "f: larger than 16 MiB; split it" {
		t.Error(err)
	}
}

func TestOneofTakesOneMemberAndEmptyOthers(t *testing.T) {
	if _, err := document.Read("f", strings.NewReader("error: {code: 3}\nresponse: {}"), &longrunningpb.Operation{}); err != nil {
		t.Error(err)
	}
	_, err := document.Read("f", strings.NewReader("error: {code: 3}\nresponse: {typeUrl: x}"), &longrunningpb.Operation{})
	if err == nil || err.Error() != "f:2: response: cannot be set together with error; keep one" {
		t.Error(err)
	}
}

func TestReadAll(t *testing.T) {
	for _, text := range []string{
		"team: a\n---\n---\n# none\n---\nteam: b\n",
		"- team: a\n- team: b\n",
		`[{"team": "a"}, {"team": "b"}]`,
		"{\"team\": \"a\"}\n{\"team\": \"b\"}\n",
	} {
		documents, err := document.ReadAll[*slipwayv1.Cluster]("f", strings.NewReader(text))
		if err != nil || len(documents) != 2 || documents[0].Message.GetTeam() != "a" || documents[1].Message.GetTeam() != "b" {
			t.Errorf("%q gave %v, %v", text, documents, err)
		}
	}
}

func TestLine(t *testing.T) {
	source, err := document.Read("f", strings.NewReader(`# a comment
team: a
spec:
  node_pools:
    - name: first
    - name: second
      machineType: e2-small
      labels:
        example.com/tier: x
`), &slipwayv1.Cluster{})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]int{
		"class":                                      2,
		"spec.networking.dataplane":                  3,
		"spec.nodePools[1]":                          6,
		"spec.node_pools[1].machine_type":            7,
		"spec.nodePools[second].machineType":         7,
		"spec.nodePools[first].machineType":          5,
		"spec.nodePools[third].machineType":          4,
		"spec.nodePools[1].labels[example.com/tier]": 9,
	} {
		if got := source.Line(path); got != want {
			t.Errorf("Line(%q) = %d, want %d", path, got, want)
		}
	}
}

// Whatever is accepted can be sent on, and reads back the same from its JSON.
func FuzzRead(f *testing.F) {
	for _, test := range append(accepted, refused...) {
		if len(test.text) < 1000 {
			f.Add(test.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second slipwayv1.Cluster
		if _, err := document.Read("f", strings.NewReader(text), &first); err != nil {
			if _, ok := errors.AsType[*document.Error](err); !ok {
				t.Fatalf("an error without problems: %v", err)
			}
			return
		}
		canonical, err := protojson.Marshal(&first)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := document.Read("f", strings.NewReader(string(canonical)), &second); err != nil {
			t.Fatal(err)
		}
		// A message that holds only a plain 0 or false is written as {}, which is unset.
		if diff := cmp.Diff(&first, &second, protocmp.Transform()); diff != "" && !strings.Contains(string(canonical), "{}") {
			t.Error(diff)
		}
	})
}

func TestAMaskIsTextOrAList(t *testing.T) {
	for _, text := range []string{"updateMask: spec.labels.env, spec.dns", "updateMask: [spec.labels.env, spec.dns]"} {
		var change slipwayv1.RolloutChange
		if _, err := document.Read("", strings.NewReader(text), &change); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(change.GetUpdateMask().GetPaths(), " "); got != "spec.labels.env spec.dns" {
			t.Errorf("%s: got %q", text, got)
		}
	}
}
