package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

var versionPattern = regexp.MustCompile(`^1\.(\d{1,3})(?:\.(\d{1,3})(?:-gke\.(\d{1,9}))?)?$`)

// VersionFormat is what ParseVersion reads.
var VersionFormat = Format{versionPattern, `write a version such as "1.34", "1.34.2" or "1.34.2-gke.1200000"`}

// A Version is a GKE version, 1.MINOR.PATCH-gke.BUILD. Parts that were left out
// are 0, which makes a short version the lowest of those that it stands for.
type Version struct{ Minor, Patch, Build int }

// ParseVersion reads 1.34, 1.34.2 or 1.34.2-gke.1200000.
func ParseVersion(s string) (v Version, ok bool) {
	m := versionPattern.FindStringSubmatch(s)
	if m == nil {
		return Version{}, false
	}
	// The pattern admits only digits; a part that is absent reads as 0.
	v.Minor, _ = strconv.Atoi(m[1])
	v.Patch, _ = strconv.Atoi(m[2])
	v.Build, _ = strconv.Atoi(m[3])
	return v, true
}

// Compare orders versions from old to new.
func (v Version) Compare(w Version) int {
	return cmp.Or(cmp.Compare(v.Minor, w.Minor), cmp.Compare(v.Patch, w.Patch), cmp.Compare(v.Build, w.Build))
}

// Before reports whether v is older than w.
func (v Version) Before(w Version) bool { return v.Compare(w) < 0 }

func (v Version) String() string {
	switch {
	case v.Build > 0:
		return fmt.Sprintf("1.%d.%d-gke.%d", v.Minor, v.Patch, v.Build)
	case v.Patch > 0:
		return fmt.Sprintf("1.%d.%d", v.Minor, v.Patch)
	default:
		return fmt.Sprintf("1.%d", v.Minor)
	}
}

// OldestVersion returns the version of the oldest of the pools; "" if there is none.
func OldestVersion[Pool interface{ GetVersion() string }](pools []Pool) (text string) {
	var oldest Version
	for _, pool := range pools {
		if v, ok := ParseVersion(pool.GetVersion()); ok && (text == "" || v.Before(oldest)) {
			text, oldest = pool.GetVersion(), v
		}
	}
	return text
}
