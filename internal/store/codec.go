package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

// A codec converts columns and remembers what went wrong, so that a row can be
// converted in one expression and checked once.
type codec struct{ err error }

func (c *codec) note(err error) { c.err = errors.Join(c.err, err) }

// encode gives NULL for a nil message, no bytes for an empty one, and the same bytes for equal ones.
func (c *codec) encode(m proto.Message) []byte {
	if !m.ProtoReflect().IsValid() {
		return nil
	}
	b, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{}, m)
	c.note(err)
	return b
}

func decode[T any, M interface {
	*T
	proto.Message
}](c *codec, b []byte) M {
	if b == nil {
		return nil
	}
	m := M(new(T))
	if generated, ok := any(m).(interface{ UnmarshalVT([]byte) error }); ok { // see buf.gen.vt.yaml
		c.note(generated.UnmarshalVT(b))
	} else {
		c.note(proto.Unmarshal(b, m))
	}
	return m
}

func encodeJSON[T any](c *codec, value T) string {
	b, err := json.Marshal(value)
	c.note(err)
	return storableJSON(string(b))
}

// decodeJSON refuses keys that it does not know, which saving would erase.
func decodeJSON[T any](c *codec, text string) (value T) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		c.note(fmt.Errorf("%w: %w", ErrNewerFormat, err))
	}
	return value
}

// encodeBasicStatus keeps only the outline of what was observed.
func (c *codec) encodeBasicStatus(status *slipwayv1.ClusterStatus) []byte {
	if full := status.GetObserved(); full != nil {
		status = field.ShallowCopy(status)
		status.Observed = &slipwayv1.ClusterSpec{Mode: full.GetMode(), ReleaseChannel: full.GetReleaseChannel()}
		if n := full.GetNetworking(); n != nil {
			status.Observed.Networking = &slipwayv1.Networking{Dataplane: n.GetDataplane(), NetworkPolicy: n.NetworkPolicy}
		}
	}
	return c.encode(storableMessage(status))
}

// decodeStatus gives the basic status if observed is nil.
func (c *codec) decodeStatus(basic, observed []byte) *slipwayv1.ClusterStatus {
	status := decode[slipwayv1.ClusterStatus](c, basic)
	if observed != nil {
		status.Observed = decode[slipwayv1.ClusterSpec](c, observed)
	}
	return status
}

// observation is the stored form of a plan.Live. GKE's cluster stays in its
// wire format, which keeps the fields and enum values that our client lacks.
type observation struct {
	Cluster     []byte           `json:"cluster"`
	GroupSizes  map[string]int32 `json:"groupSizes,omitempty"`
	Peering     *peering         `json:"peering,omitempty"`
	TopicExists bool             `json:"topicExists,omitempty"`
}

type peering struct {
	ImportRoutes bool `json:"importRoutes"`
	ExportRoutes bool `json:"exportRoutes"`
}

func (c *codec) encodeLive(live *plan.Live) []byte {
	if live == nil || live.Cluster == nil {
		return nil
	}
	return []byte(encodeJSON(c, observation{
		Cluster: c.encode(live.Cluster), GroupSizes: live.GroupSizes,
		Peering: (*peering)(live.Peering), TopicExists: live.TopicExists,
	}))
}

func (c *codec) decodeLive(b []byte) *plan.Live {
	if b == nil {
		return nil
	}
	o := decodeJSON[observation](c, string(b))
	return &plan.Live{
		Cluster: decode[containerpb.Cluster](c, o.Cluster), GroupSizes: o.GroupSizes,
		Peering: (*plan.Peering)(o.Peering), TopicExists: o.TopicExists,
	}
}

func optionalTime(t *timestamppb.Timestamp) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.AsTime())
}

func orZero(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}
