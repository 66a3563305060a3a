package admission

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
)

const noReason = "no reason given"

func (d *decider) pause() error {
	if err := d.requireRecord(); err != nil {
		return err
	}
	end, reason := d.now.Add(cmp.Or(d.change.GetDuration().AsDuration(), defaultPause)), d.change.GetReason()
	d.setPause(&slipwayv1.Pause{EndTime: timestamppb.New(end), Reason: reason, Actor: d.access.Caller})
	d.note(slipwayv1.ClusterEvent_PAUSED, "until %s: %s", end.UTC().Format(time.RFC3339), cmp.Or(reason, noReason))
	return nil
}

func (d *decider) resume() error {
	if err := d.requireRecord(); err != nil || d.Record.Pause(d.now) == nil {
		return err
	}
	d.setPause(nil)
	d.note(slipwayv1.ClusterEvent_RESUMED, "the pause was ended early")
	return nil
}

func (d *decider) setPause(pause *slipwayv1.Pause) {
	d.Record.Resource = proto.CloneOf(d.Record.Resource)
	d.Record.Resource.Pause = pause
}

func (d *decider) refuseIfPaused() error {
	pause := d.Record.Pause(d.now)
	if pause == nil {
		return nil
	}
	return d.refuseOrWait(obstacle{cluster.WaitForResume(pause), fault.New(fault.Paused, "", "%s paused the cluster until %s (%q); wait, or resume it",
		pause.GetActor(), pause.GetEndTime().AsTime().Format(time.RFC3339), cmp.Or(pause.GetReason(), noReason))})
}
