import type { Approval, Operation, Plan, Warning } from './slipway/messages';
import type { Step } from './step';

export function describeWarning({ field, message }: Warning): string {
  return field ? `${field}: ${message}` : message;
}

/** Lists those whose approval is still missing. */
export function approversOf(approvals: Approval[] = []): string[] {
  return [...new Set(approvals.filter(approval => !approval.approvedBy).flatMap(approval => approval.approvers ?? []))];
}

export function logPlan(step: Step, plan: Plan): void {
  for (const { description } of plan.steps ?? []) step.log('info', `Planned: ${description}`);
  for (const warning of plan.warnings ?? []) step.log('warn', describeWarning(warning));
  for (const { rule, approvers = [] } of plan.approvals ?? []) {
    step.log('warn', `The rule ${rule} will hold this for approval by ${approvers.join(' or ')}.`);
  }
}

export function logProgress(step: Step, { metadata }: Operation): void {
  const { target, steps = [], warnings = [], pendingEffects = [], waitingFor, hold } = metadata;
  for (const warning of warnings) step.log('warn', describeWarning(warning));
  steps.forEach(({ description, state = 'PENDING' }, index) => {
    if (state !== 'PENDING')
      step.log('info', `${target}, step ${index + 1} of ${steps.length}, ${state.toLowerCase()}: ${description}`);
  });
  if (waitingFor && !hold?.waitingFor) step.log('info', `Waiting for ${waitingFor}`);
  for (const effect of pendingEffects) step.log('info', `Later: ${effect}`);
}
