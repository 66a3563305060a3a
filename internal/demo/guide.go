package demo

import "fmt"

// defaultAddress is where the client looks for the server unless it is told otherwise.
const defaultAddress = "127.0.0.1:9090"

// Guide says what to try, given the addresses of gRPC and the simulator.
func Guide(address, simulator, configFile string) string {
	var export string
	if address != defaultAddress {
		export = "  export SLIPWAY_SERVER=" + address + "\n"
	}
	return fmt.Sprintf(guide, len(fleet()), export, simulator, configFile)
}

const guide = `Three teams have %d clusters. Some are old, drifted, unenforced or against a policy.
Open the console, or try this in another terminal:

%s  bin/slipway fleet
  bin/slipway rollout start -f examples/rollouts/upgrade.yaml

To see a rollout halt, first make GKE fail the next change to one cluster:

  curl %s/sim/faults -d '{"resource": "clusters/fraud-dev", "effect": "FAIL_OPERATION",
    "code": "RESOURCE_EXHAUSTED", "message": "The zone has no machines left.", "times": 1}'

A few clusters have workloads that a change would hurt. The rollout network-policy.yaml halts at one:

  bin/slipway inspect etl-staging

examples/rollouts has more to try. To change a class or a policy, or to turn on approvals, edit

  %s
`
