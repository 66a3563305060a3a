import { createTemplateAction } from '@backstage/plugin-scaffolder-node';
import { fingerprint } from '../fingerprint';
import { follow, knownOperation, waitSchema } from '../follow';
import { dryRunOutcome, outcomeSchema, outputOutcome } from '../outcome';
import type { Settings } from '../settings';
import { runStep } from '../step';

const example = `steps:
  - id: start
    name: Ask for the cluster
    action: slipway:cluster:create
    input:
      project: acme-dev
      location: europe-west1
      name: search
      class: production
      wait: false
  # Steps here run while GKE builds the cluster.
  - id: cluster
    name: Wait for the cluster
    action: slipway:operation:wait
    input:
      operation: \${{ steps.start.output.operation }}
`;

// In a dry run no operation exists to say which cluster it is for.
const dryRunCluster = 'projects/dry-run/locations/dry-run/clusters/dry-run';

export function waitAction(settings: Settings) {
  return createTemplateAction({
    id: 'slipway:operation:wait',
    description: "Follows one of Slipway's operations, as the signed-in user, until it ends or is held.",
    examples: [{ description: 'Do other work while a cluster is created', example }],
    supportsDryRun: true,
    schema: {
      input: z => z.object({ operation: z.string().describe("The operation's name: operations/ID") }).merge(waitSchema(z)),
      output: outcomeSchema,
    },
    handler: ctx =>
      runStep(settings, ctx, async step => {
        const { input } = ctx;
        if (ctx.isDryRun) {
          outputOutcome(ctx, dryRunOutcome(settings.baseUrl, dryRunCluster, 'succeeded', []));
          return;
        }
        // The first read is always the user's, so that the viewer's token shows nobody an operation that they may not see.
        const known = await ctx.checkpoint({
          key: `wait.${fingerprint(input.operation)}`,
          fn: async () => knownOperation(await step.user.wait(input.operation, 0)),
        });
        outputOutcome(ctx, await follow(step, known, input));
      }),
  });
}
