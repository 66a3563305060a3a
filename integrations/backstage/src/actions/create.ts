import { createTemplateAction } from '@backstage/plugin-scaffolder-node';
import type { z as zod } from 'zod/v3';
import { clusterRequest, clusterSchema } from '../cluster-input';
import { approversOf, logPlan } from '../describe';
import { fingerprint } from '../fingerprint';
import { follow, knownOperation, waitSchema } from '../follow';
import { optional } from '../optional';
import { dryRunOutcome, type Outcome, outcomeSchema, outputOutcome } from '../outcome';
import type { Settings } from '../settings';
import { runStep, type Step } from '../step';

const fromClass = `steps:
  - id: cluster
    name: Create the cluster
    action: slipway:cluster:create
    input:
      project: acme-dev
      location: europe-west1
      name: trial
      class: sandbox
      ttl: 8h
`;

const fromSpec = `steps:
  - id: cluster
    name: Create the cluster
    action: slipway:cluster:create
    input:
      project: acme-dev
      location: europe-west1
      name: checkout
      spec:
        networking: {networkPolicy: true, privateNodes: true}
        nodePools:
          - {name: web, machineType: n2-standard-4, autoscaling: {minNodes: 1, maxNodes: 5}}
      waitWhileHeld: true
      timeoutMinutes: 120
`;

const inputSchema = (z: typeof zod) =>
  clusterSchema(z)
    .extend({
      planDigest: z
        .string()
        .nullish()
        .describe('The digest from slipway:cluster:plan. The request is refused if its plan differs'),
      wait: optional(z, z.boolean()).describe('Set it false to end the step once Slipway has accepted the request'),
    })
    .merge(waitSchema(z));

type Input = zod.infer<ReturnType<typeof inputSchema>>;

export function createAction(settings: Settings) {
  return createTemplateAction({
    id: 'slipway:cluster:create',
    description:
      'Creates a GKE cluster through Slipway, as the signed-in user, and waits until it is ready or is held for approval.',
    examples: [
      { description: 'Create a cluster of a class, for eight hours', example: fromClass },
      { description: 'Create a cluster from a spec, and wait up to two hours, also for an approval', example: fromSpec },
    ],
    supportsDryRun: true,
    schema: { input: inputSchema, output: outcomeSchema },
    handler: ctx =>
      runStep(settings, ctx, async step => {
        const { input } = ctx;
        if (ctx.isDryRun) {
          outputOutcome(ctx, await rehearse(step, input));
          return;
        }
        // The request id covers a reply that was lost. The checkpoint covers a retry by
        // someone else, as Slipway keeps each caller's ids apart.
        const requestId = `backstage-${fingerprint(ctx.task.id, ctx.step?.id)}`;
        const known = await ctx.checkpoint({
          key: `create.${fingerprint(input.project, input.location, input.name)}`,
          fn: async () => knownOperation(await send(step, input, { requestId })),
        });
        outputOutcome(ctx, await follow(step, known, input));
      }),
  });
}

function send(step: Step, input: Input, parameters: Record<string, string>) {
  return step.user.create(clusterRequest(input), {
    ...parameters,
    ...(input.planDigest ? { planDigest: input.planDigest } : {}),
  });
}

/** Has Slipway decide the request and store nothing, and returns the state that a real run would end with. */
async function rehearse(step: Step, input: Input): Promise<Outcome> {
  const { target, plan = {} } = (await send(step, input, { validateOnly: 'true' })).metadata;
  logPlan(step, plan);
  const approvers = approversOf(plan.approvals);
  if (approvers.length > 0 && (input.wait === false || !input.waitWhileHeld)) {
    return dryRunOutcome(step.settings.baseUrl, target, 'held', approvers);
  }
  return dryRunOutcome(step.settings.baseUrl, target, input.wait === false ? 'running' : 'succeeded', []);
}
