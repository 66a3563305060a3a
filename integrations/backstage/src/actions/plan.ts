import { createTemplateAction } from '@backstage/plugin-scaffolder-node';
import { clusterRequest, clusterSchema } from '../cluster-input';
import { approversOf, describeWarning, logPlan } from '../describe';
import { fingerprint } from '../fingerprint';
import type { Settings } from '../settings';
import { runStep } from '../step';

const example = `steps:
  - id: plan
    name: Plan the cluster
    action: slipway:cluster:plan
    input:
      project: acme-dev
      location: europe-west1
      name: checkout
      class: production
`;

export function planAction(settings: Settings) {
  return createTemplateAction({
    id: 'slipway:cluster:plan',
    description: 'Asks Slipway what it would do to create a GKE cluster. Changes nothing.',
    examples: [{ description: 'Plan a cluster of a class', example }],
    supportsDryRun: true,
    schema: {
      input: clusterSchema,
      output: z =>
        z.object({
          steps: z.array(z.string()).describe('What Slipway would do, in order'),
          impact: z.string().describe('How much the worst step disturbs workloads, such as IN_PLACE'),
          warnings: z.array(z.string()).describe('What to know before going ahead'),
          approvers: z.array(z.string()).describe('Who may approve the change. Empty if it needs no approval'),
          digest: z.string().describe('Pass it to slipway:cluster:create as planDigest, to be refused if the plan has changed'),
        }),
    },
    handler: ctx =>
      runStep(settings, ctx, async step => {
        const request = clusterRequest(ctx.input);
        // A retried task keeps its first plan. A new one would be refused, as the task has since taken the name.
        const plan = await ctx.checkpoint({ key: `plan.${fingerprint(request)}`, fn: () => step.user.plan(request) });
        logPlan(step, plan);
        ctx.output(
          'steps',
          (plan.steps ?? []).map(({ description }) => description),
        );
        ctx.output('impact', plan.impact ?? 'IN_PLACE');
        ctx.output('warnings', (plan.warnings ?? []).map(describeWarning));
        ctx.output('approvers', approversOf(plan.approvals));
        ctx.output('digest', plan.digest ?? '');
      }),
  });
}
