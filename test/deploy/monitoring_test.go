package deploy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestAlerts(t *testing.T) {
	run(t, "promtool", "check", "rules", "--lint-fatal", rules)
	run(t, "promtool", "test", "rules", "testdata/alerts_test.yaml")
	manual := string(read(t, root+"/docs/operations.md"))
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(read(t, rules)), -1) {
		equal(t, "the manual says what to do about "+alert[1], strings.Contains(manual, "| `"+alert[1]+"` |"), true)
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal(read(t, root+"/deploy/monitoring/dashboard.json"), &dashboard); err != nil {
		t.Fatal(err)
	}
	asRules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		asRules += "  - record: panel\n    expr: |\n      " + strings.ReplaceAll(panel.Targets[0].Expr, "$__rate_interval", "5m") + "\n"
	}
	run(t, "promtool", "check", "rules", "--lint=none", write(t, filepath.Join(t.TempDir(), "rules.yaml"), asRules))
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
