package cli

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
)

func FuzzReadPlanFile(f *testing.F) {
	const change = `{"cluster": {"name": "projects/p/locations/l/clusters/c", "spec": {"labels": {"a": "b"}}}, "uid": "u",
		"plan": {"digest": "d", "evictsPods": true, "steps": [{"description": "Resize", "impact": "IN_PLACE", "fields": [{"field": "spec.x", "newValue": "2"}]}],
		"findings": [{"rule": "dns", "severity": "BREAKS", "objects": ["Pod/a/b"]}], "inspection": {"state": "FAILED"}}}`
	f.Add(`{"slipwayPlan": 1, "maxImpact": "RECREATE_NODES", "changes": [` + change + `]}`)
	f.Add(`{"slipwayPlan": 1, "changes": [` + change + `, ` + change + `]}`)
	f.Add(`{"slipwayPlan": 2, "somethingNew": true}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := readPlanFile("saved.plan", strings.NewReader(text))
		if err != nil {
			if !strings.Contains(err.Error(), "saved.plan") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		for _, saved := range file.GetChanges() {
			if how := difference(saved, saved.GetUid(), saved.GetPlan()); how != "" && how != "the cluster needed no change then" {
				t.Errorf("a saved plan differs from itself: %s", how)
			}
			if difference(saved, saved.GetUid()+"x", saved.GetPlan()) == "" {
				t.Error("a saved plan passes for another record")
			}
		}
		written, err := protojson.Marshal(file)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := readPlanFile("again.plan", strings.NewReader(string(written))); err != nil {
			t.Errorf("what was read cannot be read again: %v", err)
		}
	})
}
