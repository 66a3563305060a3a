package client

import "errors"

// A Reason is the stable name of a kind of failure. A later server may add to them.
type Reason string

// The reasons. docs/api.md says what each means.
const (
	InvalidSpec            Reason = "INVALID_SPEC"
	InvalidRequest         Reason = "INVALID_REQUEST"
	Unauthenticated        Reason = "UNAUTHENTICATED"
	PermissionDenied       Reason = "PERMISSION_DENIED"
	NotFound               Reason = "NOT_FOUND"
	NameTaken              Reason = "NAME_TAKEN"
	ImpactExceeded         Reason = "IMPACT_EXCEEDED"
	Immutable              Reason = "IMMUTABLE"
	DeletionProtected      Reason = "DELETION_PROTECTED"
	Frozen                 Reason = "FROZEN"
	Paused                 Reason = "PAUSED"
	WrongState             Reason = "WRONG_STATE"
	RangeInUse             Reason = "RANGE_IN_USE"
	PolicyViolation        Reason = "POLICY_VIOLATION"
	WorkloadsAtRisk        Reason = "WORKLOADS_AT_RISK"
	NotApplied             Reason = "NOT_APPLIED"
	GKERefused             Reason = "GKE_REFUSED"
	GKEFailed              Reason = "GKE_FAILED"
	EtagMismatch           Reason = "ETAG_MISMATCH"
	PlanChanged            Reason = "PLAN_CHANGED"
	EarlierOperationFailed Reason = "EARLIER_OPERATION_FAILED"
	DatabaseRestored       Reason = "DATABASE_RESTORED"
	QuotaExceeded          Reason = "QUOTA_EXCEEDED"
	GKEQuota               Reason = "GKE_QUOTA"
	Stockout               Reason = "STOCKOUT"
	Rejected               Reason = "REJECTED"
	Expired                Reason = "EXPIRED"
	Cancelled              Reason = "CANCELLED"
	Unavailable            Reason = "UNAVAILABLE"
)

// ReasonOf returns the reason of an [*Error] in err's tree, or "" if there is none.
func ReasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}
