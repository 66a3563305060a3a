package model

import (
	"maps"
	"regexp"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
)

const (
	maxLabels           = 64
	noLabelsFingerprint = "a9dc16a7"
)

var (
	labelKeyPattern   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	labelValuePattern = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
)

// labelFingerprint is opaque: GKE has given two for one set of labels.
func labelFingerprint(labels map[string]string) string {
	if len(labels) == 0 {
		return noLabelsFingerprint
	}
	return randomHex(8)
}

func checkLabels(_ Env, c *Cluster) error { return checkResourceLabels(c.ResourceLabels) }

func checkResourceLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return invented("label-syntax", "At most %d resource labels are allowed, but got %d.", maxLabels, len(labels))
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !labelKeyPattern.MatchString(key) || !labelValuePattern.MatchString(labels[key]) {
			return invented("label-syntax", "Invalid resource label %q=%q: keys and values are at most 63 lowercase "+
				"letters, digits, underscores and hyphens, and keys start with a letter.", key, labels[key])
		}
	}
	return nil
}

// SetLabels returns the change that replaces all of a cluster's labels.
func SetLabels(req *pb.SetLabelsRequest) Change {
	ch := clusterChange(func(_ Env, c *Cluster) error {
		c.ResourceLabels, c.LabelFingerprint = maps.Clone(req.ResourceLabels), labelFingerprint(req.ResourceLabels)
		return nil
	})
	ch.admit = func(c *Cluster) error {
		if req.LabelFingerprint != c.LabelFingerprint {
			return Observed.Refuse(codes.FailedPrecondition, "label-fingerprint",
				"Labels could not be set due to fingerprint mismatch; try again with the proper fingerprint: "+
					"incorrect fingerprint supplied was %q, the expected one is %q.", req.LabelFingerprint, c.LabelFingerprint)
		}
		return nil
	}
	return ch
}
