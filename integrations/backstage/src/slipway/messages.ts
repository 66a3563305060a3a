// The parts of Slipway's replies that the actions read; see proto/slipway/v1.
// JSON leaves out a field that is empty. These are types and not interfaces
// because a checkpoint takes only what TypeScript can see to be JSON.

export type Operation = {
  /** Absent after validateOnly. */
  name?: string;
  done?: boolean;
  error?: { message: string };
  /** The cluster, unless it was deleted. */
  response?: { status?: { endpoint?: string; dnsName?: string } };
  metadata: {
    target: string;
    steps?: PlanStep[];
    waitingFor?: string;
    warnings?: Warning[];
    pendingEffects?: string[];
    consoleUrl?: string;
    plan?: Plan;
    hold?: { waitingFor?: string; approvals?: Approval[] };
  };
};

export type Plan = {
  impact?: string;
  digest?: string;
  steps?: PlanStep[];
  warnings?: Warning[];
  approvals?: Approval[];
};

type PlanStep = { description: string; state?: string };

export type Warning = { field?: string; message: string };

export type Approval = { rule: string; approvers?: string[]; approvedBy?: string };

export type ErrorResponse = {
  error?: { message?: string; details?: { reason?: string }[] };
};
