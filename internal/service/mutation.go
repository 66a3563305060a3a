package service

import (
	"bytes"
	"context"
	"crypto/sha256"
	"strings"
	"time"
	"unicode"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// The limits on requests.
const (
	maxRequestIDBytes = 128
	maxOpenOperations = 25 // for one cluster
)

// A mutatingRequest is any request that changes a record.
type mutatingRequest interface {
	proto.Message
	GetRequestId() string
	GetValidateOnly() bool
}

// A mutation is one request being decided, inside its transaction.
type mutation struct {
	call
	tx   *store.Tx
	name spec.Name
	now  time.Time
	// c is the record, locked; nil while there is none.
	c *store.Cluster
	// creates or adopts is set if the request makes the record.
	creates, adopts bool
	// allocated is the fields that it got from address pools.
	allocated field.Set

	// op is the operation that the request made, if any, and plan what it will do.
	op   *store.Operation
	plan *slipwayv1.Plan
}

// mutate runs decide in a transaction, under the lock on the name. A request
// with an id that was seen before is not decided again, and a dry run is
// decided in full and rolled back.
func (s *Service) mutate(ctx context.Context, name spec.Name, r mutatingRequest, decide func(*mutation) error) (m *mutation, err error) {
	id := r.GetRequestId()
	if len(id) > maxRequestIDBytes || strings.ContainsFunc(id, unicode.IsControl) {
		return nil, fault.New(fault.InvalidRequest, "requestId", "use at most %d bytes of printable text, such as a UUID", maxRequestIDBytes)
	}
	transact := s.Store.Update
	if r.GetValidateOnly() {
		transact, id = s.Store.Rehearse, ""
	}
	err = transact(ctx, func(tx *store.Tx) (err error) {
		m = &mutation{call: callOf(ctx), tx: tx, name: name, now: time.Now().Truncate(time.Microsecond)}
		if m.c, err = tx.LockName(ctx, name); err != nil {
			return err
		}
		if m.c != nil {
			if err := m.permit(m.c.Resource.GetTeam(), name.String()); err != nil {
				return err
			}
		}
		if id == "" {
			return decide(m)
		}
		return m.decideOnce(ctx, r, decide)
	})
	return m, err
}

func (m *mutation) decideOnce(ctx context.Context, r mutatingRequest, decide func(*mutation) error) error {
	encoded, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(proto.MessageName(r)), r)
	if err != nil {
		return err
	}
	key, digest := store.RequestKey{Cluster: m.name, Actor: m.Caller, ID: r.GetRequestId()}, sha256.Sum256(encoded)
	switch earlier, err := m.tx.Request(ctx, key); {
	case err != nil:
		return err
	case earlier != nil && !bytes.Equal(earlier.Digest, digest[:]):
		return fault.New(fault.InvalidRequest, "requestId", "%q was used for a different request to this cluster; give each request an id of its own", key.ID)
	case earlier != nil && earlier.Operation != nil:
		m.op = earlier.Operation
		return m.permit(m.op.Team, m.name.String())
	case earlier != nil:
		return nil
	}
	if err := decide(m); err != nil {
		return err
	}
	return m.tx.InsertRequest(ctx, key, store.Request{Digest: digest[:], Operation: m.op})
}

// operate is mutate for a request that answers with an operation.
func (s *Service) operate(ctx context.Context, name spec.Name, r mutatingRequest, decide func(*mutation) error) (*longrunningpb.Operation, error) {
	m, err := s.mutate(ctx, name, r, decide)
	if err != nil {
		return nil, err
	}
	if !r.GetValidateOnly() {
		return s.operationProto(m.op)
	}
	m.op.Metadata.Plan, m.op.Metadata.Steps, m.op.Response = m.plan, m.plan.GetSteps(), m.c.Proto(m.now)
	m.op.End(nil, m.now)
	out, err := m.op.Proto()
	if err != nil {
		return nil, err
	}
	out.Name = "" // nothing was stored to look up
	return out, nil
}

// existing checks that there is a record, and that it is the one that the caller saw.
func (m *mutation) existing(etag string) error {
	switch {
	case m.c == nil:
		return errNoCluster(m.name)
	case etag != "" && etag != m.c.Resource.GetEtag():
		return fault.New(fault.EtagMismatch, "etag", "the cluster has changed since it was read; read it again and redo the change")
	default:
		return nil
	}
}

func (m *mutation) refuseIfDeleting() error {
	if deletion := m.c.Deletion(); deletion != nil {
		return fault.New(fault.WrongState, "", "the cluster is being deleted; wait for %s to end", deletion.Name())
	}
	return nil
}

func (m *mutation) refuseIfPaused() error {
	if pause := m.c.Pause(m.now); pause != nil {
		return fault.New(fault.Paused, "", "%s paused the cluster until %s (%q); wait, or resume it",
			pause.GetActor(), pause.GetEndTime().AsTime().Format(time.RFC3339), pause.GetReason())
	}
	return nil
}

// submit stores the record, its new operation and the job that will run it.
// The record must be inserted already if it is new.
func (m *mutation) submit(ctx context.Context, what string) error {
	if err := m.tx.InsertOperation(ctx, m.op, what); err != nil {
		return err
	}
	_, err := m.tx.Wake(ctx, m.c.UID())
	return err
}

// enqueue puts m.op behind the cluster's open operations.
func (m *mutation) enqueue() error {
	if len(m.c.Queue) >= maxOpenOperations && !m.op.DropsRecord() {
		return fault.New(fault.QuotaExceeded, "", "the cluster has %d operations open, which is the limit; wait for them, or cancel some", len(m.c.Queue))
	}
	m.c.Queue = append(m.c.Queue, m.op)
	return nil
}
