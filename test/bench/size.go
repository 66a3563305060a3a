//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// A shape is the size of a cluster: its pools, and the entries in each list and map of each.
type shape struct{ pools, entries int }

var largest, fewPools, fewEntries = shape{100, 100}, shape{10, 100}, shape{100, 10}

// body returns a cluster of the shape, in JSON. Each generation has other keys for its node labels.
func (s shape) body(generation int) []byte {
	const mostResourceLabels, mostTags = 50, 50 // GKE's limits are lower than ours
	spec := &slipwayv1.ClusterSpec{NodeLocations: []string{"europe-west1-b"}}
	for i := range s.pools {
		pool := &slipwayv1.NodePool{
			Name: fmt.Sprint("p", i), NodeCount: new(int32(1)),
			Labels: map[string]string{}, ResourceLabels: map[string]string{}, Metadata: map[string]string{},
		}
		for j := range s.entries {
			key := "k" + strconv.Itoa(j)
			pool.Labels[fmt.Sprint("g", generation, key)], pool.Metadata[key] = "v", "v"
			pool.Taints = append(pool.Taints, &slipwayv1.Taint{Key: key, Effect: slipwayv1.Taint_NO_SCHEDULE})
			if j < s.entries*mostResourceLabels/largest.entries {
				pool.ResourceLabels[key] = "v"
			}
			if j < s.entries*mostTags/largest.entries {
				pool.NetworkTags = append(pool.NetworkTags, key)
			}
		}
		spec.NodePools = append(spec.NodePools, pool)
	}
	return jsonOf(spec)
}

func jsonOf(spec *slipwayv1.ClusterSpec) []byte {
	body, _ := protojson.Marshal(&slipwayv1.Cluster{Spec: spec}) // its text is all ASCII
	return body
}

// A sizedRequest is one whose cost is measured. None is stored but the last.
type sizedRequest struct {
	name, method, suffix string
	generation           int
}

var sizedRequests = []sizedRequest{
	{"plan a new cluster", http.MethodPost, "-new:plan", 0},
	{"plan the same spec", http.MethodPost, ":plan?updateMask=*", 0},
	{"plan new labels", http.MethodPost, ":plan?updateMask=*", 1},
	{"patch every field", http.MethodPatch, "?validateOnly=true", 0},
	{"apply new labels", http.MethodPatch, "?updateMask=*", 1},
}

// size measures the CPU of single requests over REST, at the limits and past them.
func (r *rig) size(ctx context.Context) error {
	shapes := []shape{fewPools, fewEntries, largest}
	if err := r.createShapes(ctx, shapes); err != nil {
		return err
	}
	for _, request := range sizedRequests {
		costs, err := r.costsOf(ctx, request, shapes)
		if err != nil {
			return fmt.Errorf("%s: %w", request.name, err)
		}
		cost := costs[largest]
		byPools, byEntries := float64(cost)/float64(costs[fewPools]), float64(cost)/float64(costs[fewEntries])
		report(cost <= time.Second && max(byPools, byEntries) < 13, request.name+": 1 s; under 13 times a tenth",
			"%v; %.1f times a tenth of the pools, %.1f of the entries", cost.Round(time.Millisecond), byPools, byEntries)
	}
	if err := r.sizeBehindAQueue(ctx); err != nil {
		return err
	}
	return r.sizePastTheLimits(ctx)
}

func (s shape) path() string {
	return fmt.Sprintf("/v1/projects/bench-0/locations/europe-west1/clusters/c%d-%d", s.pools, s.entries)
}

// createShapes leaves a server without a worker, so that all of its CPU is the requests'.
func (r *rig) createShapes(ctx context.Context, shapes []shape) error {
	if err := r.startServer(ctx); err != nil {
		return err
	}
	for _, s := range shapes {
		if _, err := r.send(ctx, http.MethodPatch, s.path()+"?allowMissing=true", s.body(0), http.StatusOK); err != nil {
			return err
		}
	}
	if err := r.create(ctx, 0, 0); err != nil {
		return err
	}
	return r.startServer(ctx, "--roles", "api")
}

// repeats is enough of a request for the clock's ticks and PostgreSQL's background work not to matter.
const repeats = 10

// costsOf returns the mean CPU of a request for each shape. The shapes take turns, since a shared machine's speed drifts.
func (r *rig) costsOf(ctx context.Context, request sizedRequest, shapes []shape) (map[shape]time.Duration, error) {
	costs := map[shape]time.Duration{}
	for i := range repeats {
		for _, s := range shapes {
			// An apply that is stored differs from the one before, and its operation is withdrawn.
			cost, err := r.send(ctx, request.method, s.path()+request.suffix, s.body(request.generation*(i+1)), http.StatusOK)
			if err == nil {
				err = r.emptyQueues(ctx)
			}
			if err != nil {
				return nil, fmt.Errorf("at %v: %w", s, err)
			}
			costs[s] += cost / repeats
		}
	}
	return costs, nil
}

// sizeBehindAQueue fills the largest cluster's queue again and again, and judges by the slowest request.
func (r *rig) sizeBehindAQueue(ctx context.Context) error {
	var (
		totals     = map[int]time.Duration{} // by the number of operations ahead
		slowest    time.Duration
		generation = 100
	)
	for range repeats {
		for ahead, full := 0, false; !full; ahead++ {
			generation++
			cost, err := r.send(ctx, http.MethodPatch, largest.path()+"?updateMask=*", largest.body(generation), http.StatusOK)
			if full = errors.Is(err, errQuotaExceeded); err != nil && !full {
				return err
			}
			totals[ahead] += cost
			slowest = max(slowest, cost)
		}
		if err := r.emptyQueues(ctx); err != nil {
			return err
		}
	}
	dearest := slices.Max(slices.Collect(maps.Values(totals))) / repeats
	report(slowest <= time.Second, "apply new labels until the queue is full: 1 s", "%v at the dearest of %d places; the slowest single request %v", dearest, len(totals), slowest)
	return nil
}

func (r *rig) emptyQueues(ctx context.Context) error {
	_, err := r.db.Exec(ctx, "UPDATE operations SET end_time = now() WHERE end_time IS NULL")
	return err
}

func (r *rig) sizePastTheLimits(ctx context.Context) error {
	pools, labels := &slipwayv1.ClusterSpec{}, &slipwayv1.ClusterSpec{Labels: map[string]string{}}
	for i := range 8000 {
		pools.NodePools = append(pools.NodePools, &slipwayv1.NodePool{Name: fmt.Sprint("p", i)})
	}
	for i := range 80_000 { // about what a request has room for
		labels.Labels[strconv.FormatInt(int64(i), 36)] = "v"
	}
	var costs [2]time.Duration
	for i, spec := range []*slipwayv1.ClusterSpec{pools, labels} {
		var err error
		if costs[i], err = r.send(ctx, http.MethodPost, fewPools.path()+":plan", jsonOf(spec), http.StatusBadRequest); err != nil {
			return err
		}
	}
	report(max(costs[0], costs[1]) <= 250*time.Millisecond, "refuse 8,000 pools, or 80,000 labels: 0.25 s", "%v, %v", costs[0], costs[1])
	return nil
}

var errQuotaExceeded = errors.New("quota exceeded")

// send makes one request, and returns the CPU that the server and PostgreSQL spent meanwhile.
func (r *rig) send(ctx context.Context, method, path string, body []byte, want int) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.httpRoot+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	before := r.cpu()
	response, err := rest.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil, response.StatusCode == want:
	case response.StatusCode == http.StatusTooManyRequests:
		err = errQuotaExceeded
	default:
		err = fmt.Errorf("%s: %.500s", response.Status, reply)
	}
	return r.cpu() - before, err
}
