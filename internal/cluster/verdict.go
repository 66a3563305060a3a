package cluster

// A Verdict is how a cluster, as GKE has it, stands with a set of policies. The
// zero value is that of a cluster that has yet to be judged.
type Verdict struct {
	// Policies identifies the set.
	Policies string
	// Violations has the names of those that it violates, each with why its rule could not be evaluated, or "".
	Violations map[string]string
}
