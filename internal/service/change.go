package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
)

// CreateCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) CreateCluster(ctx context.Context, r *slipwayv1.CreateClusterRequest) (*longrunningpb.Operation, error) {
	name, err := nameToCreate(r)
	if err != nil {
		return nil, err
	}
	return s.operate(ctx, r, &changev1.Change{
		Verb: changev1.Change_CREATE, Cluster: name, Patch: r.GetCluster(), Consent: &changev1.Consent{PlanDigest: r.GetPlanDigest()},
	})
}

func nameToCreate(r *slipwayv1.CreateClusterRequest) (string, error) {
	given, prefix := r.GetCluster().GetName(), r.GetParent()+"/clusters/"
	if given != "" && !strings.Contains(given, "/") {
		given = prefix + given
	}
	full := cmp.Or(given, prefix)
	if r.GetClusterId() != "" {
		full = prefix + r.GetClusterId()
	}
	switch {
	case full == prefix:
		return "", fault.New(fault.InvalidSpec, "clusterId", "it is required; give the cluster's short name, such as payments")
	case !strings.HasPrefix(full, prefix) || cmp.Or(given, full) != full:
		return "", fault.New(fault.InvalidSpec, "name", "%q contradicts the parent %q or the clusterId %q; make them agree, or leave the name out",
			given, r.GetParent(), r.GetClusterId())
	}
	return full, nil
}

// UpdateCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) UpdateCluster(ctx context.Context, r *slipwayv1.UpdateClusterRequest) (*longrunningpb.Operation, error) {
	verb, patch := changev1.Change_UPDATE, r.GetCluster()
	if r.GetAllowMissing() {
		verb = changev1.Change_APPLY
	}
	return s.operate(ctx, r, &changev1.Change{
		Verb: verb, Cluster: patch.GetName(), Patch: patch, Mask: r.GetUpdateMask().GetPaths(), Etag: patch.GetEtag(), Consent: consentOf(r),
	})
}

// PlanCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) PlanCluster(ctx context.Context, r *slipwayv1.PlanClusterRequest) (*slipwayv1.Plan, error) {
	c, patch := callOf(ctx), r.GetCluster()
	decision, err := s.Door.Rehearse(ctx, &changev1.Change{
		Verb: changev1.Change_PLAN, Cluster: patch.GetName(), Patch: patch, Mask: r.GetUpdateMask().GetPaths(), Etag: patch.GetEtag(),
		Consent: &changev1.Consent{AllowPreview: r.GetAllowPreview(), AllowPolicyGap: r.GetAllowPolicyGap(), MaxImpact: r.GetMaxImpact()},
	}, c.actor, c.rules)
	return decision.Plan, err
}

// ReconcileCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) ReconcileCluster(ctx context.Context, r *slipwayv1.ReconcileClusterRequest) (*longrunningpb.Operation, error) {
	return s.operate(ctx, r, &changev1.Change{Verb: changev1.Change_RECONCILE, Cluster: r.GetName(), Consent: consentOf(r)})
}

// RollbackCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) RollbackCluster(ctx context.Context, r *slipwayv1.RollbackClusterRequest) (*longrunningpb.Operation, error) {
	return s.operate(ctx, r, &changev1.Change{
		Verb: changev1.Change_ROLLBACK, Cluster: r.GetName(), Revision: r.GetRevision(), Etag: r.GetEtag(), Consent: consentOf(r),
	})
}

// DeleteCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) DeleteCluster(ctx context.Context, r *slipwayv1.DeleteClusterRequest) (*longrunningpb.Operation, error) {
	verb := changev1.Change_DELETE
	if r.GetAbandon() {
		verb = changev1.Change_ABANDON
	}
	return s.operate(ctx, r, &changev1.Change{Verb: verb, Cluster: r.GetName(), Etag: r.GetEtag()})
}

// AdoptCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) AdoptCluster(ctx context.Context, r *slipwayv1.AdoptClusterRequest) (*longrunningpb.Operation, error) {
	patch := &slipwayv1.Cluster{Team: r.GetTeam(), Spec: r.GetSpec(), DriftPolicy: r.GetDriftPolicy()}
	return s.operate(ctx, r, &changev1.Change{Verb: changev1.Change_ADOPT, Cluster: r.GetName(), Patch: patch})
}

// PauseCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) PauseCluster(ctx context.Context, r *slipwayv1.PauseClusterRequest) (*slipwayv1.Cluster, error) {
	return s.changeRecord(ctx, r, &changev1.Change{Verb: changev1.Change_PAUSE, Cluster: r.GetName(), Duration: r.GetDuration(), Reason: r.GetReason()})
}

// ResumeCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) ResumeCluster(ctx context.Context, r *slipwayv1.ResumeClusterRequest) (*slipwayv1.Cluster, error) {
	return s.changeRecord(ctx, r, &changev1.Change{Verb: changev1.Change_RESUME, Cluster: r.GetName()})
}

type consentingRequest interface {
	GetMaxImpact() slipwayv1.Plan_Impact
	GetAllowPreview() bool
	GetAllowPolicyGap() bool
	GetIgnoreFreeze() bool
	GetAcceptFindings() bool
	GetPlanDigest() string
}

func consentOf(r consentingRequest) *changev1.Consent {
	return &changev1.Consent{
		MaxImpact: r.GetMaxImpact(), AllowPreview: r.GetAllowPreview(), AllowPolicyGap: r.GetAllowPolicyGap(),
		IgnoreFreeze: r.GetIgnoreFreeze(), AcceptFindings: r.GetAcceptFindings(), PlanDigest: r.GetPlanDigest(),
	}
}

// A mutatingRequest is any request that changes a record or a rollout.
type mutatingRequest interface {
	proto.Message
	GetRequestId() string
	GetValidateOnly() bool
}

// A schedulingRequest can ask to be held.
type schedulingRequest interface {
	GetNotBefore() *timestamppb.Timestamp
	GetInWindow() bool
}

// submit takes the change that a request stands for through the door.
func (s *Service) submit(ctx context.Context, r mutatingRequest, change *changev1.Change) (admission.Decision, error) {
	c := callOf(ctx)
	if when, ok := r.(schedulingRequest); ok {
		change.NotBefore, change.InWindow = when.GetNotBefore(), when.GetInWindow()
	}
	if change.RequestId = r.GetRequestId(); r.GetValidateOnly() {
		return s.Door.Rehearse(ctx, change, c.actor, c.rules)
	}
	digest, err := digestOf(r)
	if err != nil {
		return admission.Decision{}, err
	}
	change.RequestDigest = digest
	return s.Door.Submit(ctx, change, c.actor, c.rules)
}

// digestOf returns what tells a request from another with the same id; nil if it has no id.
func digestOf(r mutatingRequest) ([]byte, error) {
	if r.GetRequestId() == "" {
		return nil, nil
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(proto.MessageName(r)), r)
	digest := sha256.Sum256(encoded)
	return digest[:], err
}

// operate is submit for a request that answers with an operation.
func (s *Service) operate(ctx context.Context, r mutatingRequest, change *changev1.Change) (*longrunningpb.Operation, error) {
	decision, err := s.submit(ctx, r, change)
	if err != nil {
		return nil, err
	}
	op, now := decision.Operation, time.Now()
	if !r.GetValidateOnly() {
		return s.operationProto(ctx, op)
	}
	op.Metadata.Plan, op.Metadata.Steps, op.Response = decision.Plan, decision.Plan.GetSteps(), cmp.Or(decision.WouldBe, decision.Record).Proto(now)
	op.End(nil, now)
	out, err := op.Proto()
	if err != nil {
		return nil, err
	}
	out.Name = "" // nothing was stored to look up
	return out, nil
}

// changeRecord is submit for a request that answers with the cluster.
func (s *Service) changeRecord(ctx context.Context, r mutatingRequest, change *changev1.Change) (*slipwayv1.Cluster, error) {
	decision, err := s.submit(ctx, r, change)
	if err != nil {
		return nil, err
	}
	if decision.Record == nil { // a repeat, after the cluster was deleted
		name, _ := spec.ParseName(change.GetCluster()) // the door has checked it
		return nil, admission.ErrNoCluster(name)
	}
	return decision.Record.Proto(time.Now()), nil
}
