package plan

import (
	"maps"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

var windowKinds = []string{"maintenance.dailyStartTime", "maintenance.recurring", "maintenance.anytime"}

var maintenanceSettings = []clusterSetting{{
	// GKE checks a policy against the cluster's channel and version.
	traits: traits{title: "the maintenance policy", owns: []string{"maintenance.exclusions"}, after: field.Set{channelPath, minVersionPath}},
	fields: append(slices.Clone(windowKinds), "maintenance.exclusions"),
	enums: func(c *containerpb.Cluster) (scopes []protoreflect.Enum) {
		for _, w := range c.GetMaintenancePolicy().GetWindow().GetMaintenanceExclusions() {
			scopes = append(scopes, w.GetMaintenanceExclusionOptions().GetScope())
		}
		return scopes
	},
	read: readMaintenance,
	create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
		c.MaintenancePolicy = maintenancePolicy(s.GetMaintenance(), nil, func(field.Path) bool { return true })
	},
	adjustWant: adjustMaintenance,
	change: func(e *clusterEdit) {
		changed := fieldsOf(e.differences).Index()
		for _, x := range e.target.GetMaintenance().GetExclusions() {
			at := exclusionsPath.Key(x.GetName())
			if changed.Overlaps(at) && x.GetScope() != slipwayv1.Maintenance_Exclusion_NO_UPGRADES && e.target.GetReleaseChannel() == 0 {
				e.refuse(fault.InvalidSpec, at.Child("scope"), "%s needs a release channel: set releaseChannel, or use NO_UPGRADES", x.GetScope())
			}
		}
		e.add(&containerpb.SetMaintenancePolicyRequest{
			MaintenancePolicy: maintenancePolicy(e.target.GetMaintenance(), e.gke.GetMaintenancePolicy(), changed.Overlaps),
		})
	},
}}

func readMaintenance(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
	w, m := c.GetMaintenancePolicy().GetWindow(), ensure(&s.Maintenance)
	m.DailyStartTime = w.GetDailyMaintenanceWindow().GetStartTime()
	if r := w.GetRecurringWindow(); r != nil {
		m.Recurring = &slipwayv1.Maintenance_Recurring{StartTime: r.GetWindow().GetStartTime(), EndTime: r.GetWindow().GetEndTime(), Recurrence: r.GetRecurrence()}
	}
	// It is false alone for GKE's third kind of window, which a spec cannot describe.
	if m.GetDailyStartTime() == "" && m.GetRecurring() == nil {
		m.Anytime = new(w.GetPolicy() == nil)
	}
	for _, name := range slices.Sorted(maps.Keys(w.GetMaintenanceExclusions())) {
		x := w.GetMaintenanceExclusions()[name]
		m.Exclusions = append(m.Exclusions, &slipwayv1.Maintenance_Exclusion{
			Name: name, StartTime: x.GetStartTime(), EndTime: x.GetEndTime(),
			Scope: namesake[slipwayv1.Maintenance_Exclusion_Scope](x.GetMaintenanceExclusionOptions().GetScope()),
		})
	}
}

func adjustMaintenance(s *clusterSubject) {
	wanted := where(windowKinds, func(kind string) bool { return has(s.want, kind) })
	if len(wanted) == 0 || !slices.ContainsFunc(children(s.at, windowKinds), s.Scope.Overlaps) {
		return
	}
	// The three fields are one choice.
	s.Scope.Add(children(s.at, windowKinds)...)
	s.remove(minus(windowKinds, wanted)...)
	// The console respells a daily rule when someone adds an exclusion there.
	const daily, everyWeekday = "FREQ=DAILY", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA,SU"
	if s.want.GetMaintenance().GetRecurring().GetRecurrence() == daily && s.got.GetMaintenance().GetRecurring().GetRecurrence() == everyWeekday {
		s.forget("maintenance.recurring.recurrence")
	}
}

// maintenancePolicy returns the current policy, with the parts that have changed
// taken from m. The rest stays as GKE has it, as a spec cannot describe all of it.
func maintenancePolicy(m *slipwayv1.Maintenance, current *containerpb.MaintenancePolicy, changed func(field.Path) bool) *containerpb.MaintenancePolicy {
	policy := copyOf(current)
	w := ensure(&policy.Window)
	switch r := m.GetRecurring(); {
	case !slices.ContainsFunc(children(field.Spec, windowKinds), changed):
	case r != nil:
		w.Policy = &containerpb.MaintenanceWindow_RecurringWindow{RecurringWindow: &containerpb.RecurringTimeWindow{
			Window: &containerpb.TimeWindow{StartTime: r.GetStartTime(), EndTime: r.GetEndTime()}, Recurrence: r.GetRecurrence(),
		}}
	case m.GetDailyStartTime() != "":
		w.Policy = &containerpb.MaintenanceWindow_DailyMaintenanceWindow{
			DailyMaintenanceWindow: &containerpb.DailyMaintenanceWindow{StartTime: m.GetDailyStartTime()},
		}
	default:
		w.Policy = nil
	}
	exclusions := map[string]*containerpb.TimeWindow{}
	for _, x := range m.GetExclusions() {
		window := w.GetMaintenanceExclusions()[x.GetName()]
		if changed(exclusionsPath.Key(x.GetName())) {
			window = &containerpb.TimeWindow{StartTime: x.GetStartTime(), EndTime: x.GetEndTime(), Options: &containerpb.TimeWindow_MaintenanceExclusionOptions{
				MaintenanceExclusionOptions: &containerpb.MaintenanceExclusionOptions{Scope: namesake[containerpb.MaintenanceExclusionOptions_Scope](x.GetScope())},
			}}
		}
		exclusions[x.GetName()] = window
	}
	w.MaintenanceExclusions = exclusions
	return policy
}

// heldBack reports whether the maintenance policy keeps GKE from recreating nodes now.
func (p *planner) heldBack() bool {
	m := p.cluster.target.GetMaintenance()
	otherKind := m != nil && m.Anytime != nil && !m.GetAnytime()
	return otherKind || spec.NextMaintenance(m, p.Now).After(p.Now)
}
