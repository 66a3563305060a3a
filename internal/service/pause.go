package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// A pause always ends by itself, so that a forgotten one does no lasting harm.
const (
	defaultPause   = time.Hour
	maxPause       = 30 * 24 * time.Hour
	maxReasonBytes = 1024
)

// PauseCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) PauseCluster(ctx context.Context, r *slipwayv1.PauseClusterRequest) (*slipwayv1.Cluster, error) {
	return s.changePause(ctx, r.GetName(), r, func(m *mutation) error {
		var problems fault.List
		duration := cmp.Or(r.GetDuration().AsDuration(), defaultPause)
		if duration < 0 || duration > maxPause {
			problems.Addf(fault.InvalidRequest, "duration", "%v is out of range; use at most %v, and pause again if need be", duration, maxPause)
		}
		if len(r.GetReason()) > maxReasonBytes || strings.ContainsRune(r.GetReason(), 0) {
			problems.Addf(fault.InvalidRequest, "reason", "use at most %d bytes, without NUL", maxReasonBytes)
		}
		if err := problems.Err(); err != nil {
			return err
		}
		end := m.now.Add(duration)
		return m.setPause(ctx, &slipwayv1.Pause{EndTime: timestamppb.New(end), Reason: r.GetReason(), Actor: m.Caller},
			slipwayv1.ClusterEvent_PAUSED, fmt.Sprintf("until %s: %s", end.UTC().Format(time.RFC3339), cmp.Or(r.GetReason(), "no reason given")))
	})
}

// ResumeCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) ResumeCluster(ctx context.Context, r *slipwayv1.ResumeClusterRequest) (*slipwayv1.Cluster, error) {
	return s.changePause(ctx, r.GetName(), r, func(m *mutation) error {
		if m.c.Pause(m.now) == nil {
			return nil
		}
		return m.setPause(ctx, nil, slipwayv1.ClusterEvent_RESUMED, "the pause was ended early")
	})
}

func (s *Service) changePause(ctx context.Context, rawName string, r mutatingRequest, decide func(*mutation) error) (*slipwayv1.Cluster, error) {
	name, err := spec.ParseName(rawName)
	if err != nil {
		return nil, err
	}
	m, err := s.mutate(ctx, name, r, func(m *mutation) error {
		if err := m.existing(""); err != nil {
			return err
		}
		return decide(m)
	})
	if err != nil {
		return nil, err
	}
	if m.c == nil { // a retry, after the cluster was deleted
		return nil, errNoCluster(name)
	}
	return m.c.Proto(m.now), nil
}

func (m *mutation) setPause(ctx context.Context, pause *slipwayv1.Pause, kind slipwayv1.ClusterEvent_Type, message string) error {
	m.c.Resource.Pause = pause
	if err := m.tx.SaveResource(ctx, m.c); err != nil {
		return err
	}
	if err := m.tx.AddEvent(ctx, m.c.UID(), store.Event{Type: kind, Actor: m.Caller, Message: message}); err != nil {
		return err
	}
	_, err := m.tx.Wake(ctx, m.c.UID())
	return err
}
