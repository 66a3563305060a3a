package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
	"github.com/slipway/slipway/internal/store/query"
)

// Rules is what filters and counts need of the configuration.
type Rules struct {
	// Policies names them, and PolicyDigest is that of a verdict by them.
	Policies     []string
	PolicyDigest string
	// ClassDigests has the present version of each class, by name.
	ClassDigests map[string]string
}

// withRules gives the SQL below the Rules. Its digest is NULL if there are no policies.
const (
	withRules = "WITH rules AS (SELECT $1::text AS digest, $2::text[] AS classes) "
	judged    = "c.policy_digest = (SELECT digest FROM rules)"
)

// A derivedCondition is the SQL, never NULL, for when a condition is false and when it is unknown. They are
// kept apart because PostgreSQL takes any comparison with a CASE to match almost no row, and plans for that.
type derivedCondition struct{ isFalse, isUnknown string }

func (d derivedCondition) isTrue() string { return "NOT (" + d.isFalse + " OR " + d.isUnknown + ")" }

// derivedConditions has the conditions that no record holds. They are admission's
// NoteCompliance and NoteClass, and cluster.Sweeps.Show; one that those leave out is true.
var derivedConditions = map[string]derivedCondition{
	"Compliant":    {"(" + judged + ") IS TRUE AND c.violations <> '{}'", "(SELECT digest FROM rules) IS NOT NULL AND (" + judged + ") IS NOT TRUE"},
	"ClassCurrent": {"c.class <> '' AND c.class || ' ' || c.class_digest <> ALL ((SELECT classes FROM rules)::text[])", "FALSE"},
	"Swept": {`p.sweep_error <> '' OR p.unlisted_zones <> '{}' AND EXISTS (
		SELECT FROM unnest(p.unlisted_zones) place WHERE place = c.location OR starts_with(place, c.location || '-') OR starts_with(c.location, place || '-')
	)`, "FALSE"},
}

var clusterColumns = withConditions(map[string]query.Column{
	"name":               query.Text("c.name").Sortable(),
	"project":            query.Text("c.project").Sortable(),
	"location":           query.Text("c.location").Sortable(),
	"team":               query.Text("c.team").Sortable(),
	"class":              query.Text("c.class").Sortable(),
	"state":              query.Enum("c.state", slipwayv1.Cluster_State_value).Sortable(),
	"createTime":         query.Time("c.create_time").Sortable(),
	"updateTime":         query.Time("c.update_time").Sortable(),
	"expireTime":         query.Time("c.expire_time"),
	"driftPolicy":        query.Enum("c.drift_policy", slipwayv1.Cluster_DriftPolicy_value),
	"deletionProtection": query.Bool("c.deletion_protection"),
	"drifted":            query.Bool("c.drifted"),
	"paused":             query.Bool("(c.pause_end_time IS NOT NULL AND c.pause_end_time > now())"),
	"mode":               query.Enum("c.mode", slipwayv1.ClusterSpec_Mode_value),
	"dataplane":          query.Enum("c.dataplane", slipwayv1.Networking_Dataplane_value),
	"releaseChannel":     query.Enum("c.release_channel", slipwayv1.ClusterSpec_ReleaseChannel_value),
	"version":            query.Version("c.version", "c.version_key").Sortable(),
	"nodeVersion":        query.Version("c.node_version", "c.node_version_key").Sortable(),
	"labels":             query.Map("c.labels"),
	"annotations":        query.Map("c.annotations"),
})

func withConditions(columns map[string]query.Column) map[string]query.Column {
	for kind := range cluster.StoredConditions {
		columns["conditions."+kind] = query.Cases(map[string]string{
			"TRUE":    fmt.Sprintf("NOT c.conditions && '{%[1]s=FALSE,%[1]s=UNKNOWN}'", kind),
			"FALSE":   fmt.Sprintf("c.conditions @> '{%s=FALSE}'", kind),
			"UNKNOWN": fmt.Sprintf("c.conditions @> '{%s=UNKNOWN}'", kind),
		})
	}
	for kind, d := range derivedConditions {
		columns["conditions."+kind] = query.Cases(map[string]string{"TRUE": d.isTrue(), "FALSE": d.isFalse, "UNKNOWN": d.isUnknown})
	}
	return columns
}

// untrueConditions returns the column clusters.conditions.
func untrueConditions(status *slipwayv1.ClusterStatus) []string {
	all := maps.Clone(cluster.StoredConditions)
	for _, c := range status.GetConditions() {
		all[c.GetType()] = c.GetStatus()
	}
	untrue := []string{}
	for _, kind := range slices.Sorted(maps.Keys(all)) {
		if all[kind] != slipwayv1.Condition_TRUE {
			untrue = append(untrue, kind+"="+all[kind].String())
		}
	}
	return untrue
}

func clusterTable(rules Rules) query.Table {
	var digest *string
	if len(rules.Policies) > 0 {
		digest = &rules.PolicyDigest
	}
	classes := []string{}
	for name, version := range rules.ClassDigests {
		classes = append(classes, name+" "+version)
	}
	columns := maps.Clone(clusterColumns)
	columns["violates"] = query.Keys("c.violations", rules.Policies)
	return query.Table{
		With: withRules, WithArgs: []any{digest, classes},
		Select: `c.resource, c.state, c.status, c.location, c.wake = c.observed_wake AND c.memory -> 'readError' IS NULL,
			p.sweep_time, p.sweep_error, p.partial_sweep_time, p.unlisted_zones, c.policy_digest, c.violations, c.compliance_time`,
		Bytes:   "octet_length(c.resource) + octet_length(c.status)",
		From:    "clusters c LEFT JOIN projects p ON p.id = c.project", // every cluster has one, but a left join is dropped where it is not used
		Key:     query.Text("c.name"),
		Columns: columns,
		Aliases: map[string]string{
			"spec.labels": "labels", "spec.mode": "mode", "spec.releaseChannel": "releaseChannel", "spec.networking.dataplane": "dataplane",
		},
	}
}

// A ClusterList says which clusters to list, and how much of each.
type ClusterList struct {
	query.Request
	Reach Reach
	Rules Rules
	// Project and Location narrow the list, unless they are empty.
	Project, Location string
	// Full includes all of what was observed, not just its outline.
	Full bool
	// NoTotal saves counting the clusters on the other pages.
	NoTotal bool
}

// A View is a cluster as the API shows it, less the conditions that depend on the configuration.
type View struct {
	*slipwayv1.Cluster
	// Verdict is nil if GKE shows no cluster. VerdictSince is when it last turned.
	Verdict      *cluster.Verdict
	VerdictSince time.Time
}

// ListClusters returns a page of clusters.
func (s *Store) ListClusters(ctx context.Context, l ClusterList) (Page[View], error) {
	l.Limits = l.Reach.limits("c.team", "c.project")
	if l.Project != "" {
		l.Limits = append(l.Limits, query.Limit{Column: "c.project", Values: []string{l.Project}})
	}
	if l.Location != "" {
		l.Limits = append(l.Limits, query.Limit{Column: "c.location", Values: []string{l.Location}})
	}
	var row db.ViewClusterRow
	table, columns := clusterTable(l.Rules), []any{
		&row.Resource, &row.State, &row.Status, &row.Location, &row.Current, &row.SweepTime, &row.SweepError, &row.PartialSweepTime, &row.UnlistedZones,
		&row.PolicyDigest, &row.Violations, &row.ComplianceTime,
	}
	if l.Full {
		table.Select, columns = table.Select+", c.observed", append(columns, &row.Observed)
		table.Bytes += " + coalesce(octet_length(c.observed), 0)"
	}
	convert := func(x *codec) View { return x.view(row) }
	if l.NoTotal {
		views, next, err := list(ctx, s, table, l.Request, columns, convert)
		return Page[View]{Items: views, NextToken: next}, err
	}
	return countedList(ctx, s, table, l.Request, columns, convert)
}

// View returns the named cluster.
func (s *Store) View(ctx context.Context, name spec.Name) (View, error) {
	row, err := s.q.ViewCluster(ctx, name.String())
	if err != nil {
		return View{}, notFound(err)
	}
	var x codec
	shown := x.view(row)
	return shown, x.err
}

func (c *codec) view(row db.ViewClusterRow) View {
	shown := View{Cluster: decode[slipwayv1.Cluster](c, row.Resource), VerdictSince: orZero(row.ComplianceTime)}
	shown.State = slipwayv1.Cluster_State(slipwayv1.Cluster_State_value[row.State])
	shown.Status, shown.Pause = c.decodeStatus(row.Status, row.Observed), cluster.PauseOf(shown.Cluster, time.Now())
	sweeps := cluster.Sweeps{Complete: orZero(row.SweepTime), Partial: orZero(row.PartialSweepTime), Unlisted: row.UnlistedZones, Error: row.SweepError}
	sweeps.Show(shown.GetStatus(), row.Location, row.Current)
	if row.PolicyDigest != nil {
		shown.Verdict = &cluster.Verdict{Policies: *row.PolicyDigest, Violations: c.decodeViolations(row.Violations)}
	}
	return shown
}
