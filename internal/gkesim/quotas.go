package gkesim

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// Unlimited switches a quota off.
const Unlimited = -1

// Quotas are each project's limits. A field left at 0 has GKE's value.
type Quotas struct {
	// ClustersPerLocation is 100, in each zone and in each region.
	ClustersPerLocation int `json:"clustersPerLocation"`
	// WritesPerMinute is 600 and ReadsPerMinute 600,000, of calls to the Container API.
	WritesPerMinute int `json:"writesPerMinute"`
	ReadsPerMinute  int `json:"readsPerMinute"`
	// ConcurrentOperations is 100, on each cluster.
	ConcurrentOperations int `json:"concurrentOperations"`
	// CPUsPerRegion is Compute's quota. It differs for every customer, so 0 is no limit.
	CPUsPerRegion int `json:"cpusPerRegion"`
}

func (q Quotas) concurrentOperations() int { return cmp.Or(q.ConcurrentOperations, 100) }

func exceeds(used, limit int) bool { return limit > 0 && used > limit }

// SetQuotas replaces all quotas.
func (s *Sim) SetQuotas(q Quotas) {
	defer s.enter()()
	s.quotas = q
}

// A rate counts calls in the minute that began with the first of them.
type rate struct {
	since time.Time
	calls int
}

func (s *Sim) checkRate(call Call) error {
	if !methods[call.Method].container {
		return nil
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(call.Resource, "projects/"), "/")
	used, limit, metric := &s.project(id).reads, cmp.Or(s.quotas.ReadsPerMinute, 600_000), "Read requests"
	if call.Write {
		used, limit, metric = &s.project(id).writes, cmp.Or(s.quotas.WritesPerMinute, 600), "Write requests"
	}
	if s.clock.now.Sub(used.since) >= time.Minute {
		*used = rate{since: s.clock.now}
	}
	if exceeds(used.calls+1, limit) {
		return model.Observed.Refuse(codes.ResourceExhausted, "api-quotas",
			"Quota exceeded for quota metric '%s' and limit '%[1]s per minute' of service 'container.googleapis.com' for consumer 'project_number:%s'.",
			metric, model.ProjectNumber(id))
	}
	used.calls++
	return nil
}

func (s *Sim) checkClusterCount(ref model.Name) error {
	count := 1
	for other := range s.project(ref.Project).clusters {
		if other.Location == ref.Location {
			count++
		}
	}
	if limit := cmp.Or(s.quotas.ClustersPerLocation, 100); exceeds(count, limit) {
		return model.Invented.Refuse(codes.PermissionDenied, "api-quotas",
			"Insufficient quota to satisfy the request: project %q already has the maximum of %d clusters in %s.", ref.Project, limit, ref.Location)
	}
	return nil
}

// checkCPUs refuses growth past Compute's quota, with the code that a lack of permission has too.
func (s *Sim) checkCPUs(before, after *model.Cluster) error {
	limit := s.quotas.CPUsPerRegion
	if limit <= 0 {
		return nil
	}
	needed, used := after.CPUs(), 0
	if before != nil {
		needed -= before.CPUs()
	}
	for ref, c := range s.project(after.Ref.Project).clusters {
		if model.Region(ref.Location) == model.Region(after.Ref.Location) {
			used += c.state.CPUs()
		}
	}
	if needed > 0 && used+needed > limit {
		return model.Observed.Refuse(codes.PermissionDenied, "compute-quota-403",
			`Insufficient regional quota to satisfy request: resource "CPUS": request requires '%d.0' and is short '%d.0'. `+
				`project has a quota of '%d.0' with '%d.0' available.`, needed, used+needed-limit, limit, max(0, limit-used))
	}
	return nil
}
