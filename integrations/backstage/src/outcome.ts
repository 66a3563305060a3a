import type { z as zod } from 'zod/v3';
import { approversOf } from './describe';
import type { Operation } from './slipway/messages';

/** The outputs of the actions that start or follow an operation. */
export const outcomeSchema = (z: typeof zod) =>
  z.object({
    state: z.enum(['succeeded', 'held', 'running']).describe('How the operation stands. One that failed fails the step'),
    message: z.string().describe('The same as a sentence, with what a held operation waits for'),
    name: z.string().describe("The cluster's full name: projects/PROJECT/locations/LOCATION/clusters/NAME"),
    endpoint: z
      .string()
      .describe(
        'The host of the Kubernetes API: its DNS name if it has one, or else its IP address. Empty until the operation has succeeded',
      ),
    clusterUrl: z
      .string()
      .describe("The cluster's page in Slipway's console. Empty while the operation is held, as the cluster may not exist yet"),
    operation: z.string().describe("The operation's name: operations/ID"),
    consoleUrl: z.string().describe("The operation's page in Slipway's console, where it can be followed or approved"),
    approvers: z.array(z.string()).describe('Who may give an approval that is still missing'),
  });

export type Outcome = zod.infer<ReturnType<typeof outcomeSchema>>;

/** What a dry run gives as the operation's name. No operation has it. */
const dryRunOperation = 'operations/dry-run';

/** Says how an operation stands, and throws Slipway's message if it has failed. */
export function outcomeOf({ name: operation = '', done, error, response, metadata }: Operation): Outcome {
  const { target: name, consoleUrl = '', hold, waitingFor } = metadata;
  if (error) throw new Error(`The operation on ${name} failed: ${error.message} (${consoleUrl})`);

  const common = { name, operation, consoleUrl, clusterUrl: clusterUrl(consoleUrl, name), endpoint: '', approvers: [] };
  if (done) {
    const endpoint = response?.status?.dnsName ?? response?.status?.endpoint ?? '';
    return {
      ...common,
      state: 'succeeded',
      endpoint,
      message: endpoint ? `${name} is ready at ${endpoint}.` : `The operation on ${name} has succeeded.`,
    };
  }
  // RELEASE is the moment between the end of a hold and a worker taking the operation up.
  if (!hold?.waitingFor || hold.waitingFor === 'RELEASE') {
    return { ...common, state: 'running', message: `Slipway is working on ${name}.` };
  }
  const approvers = approversOf(hold.approvals);
  const why =
    approvers.length > 0 ? `for approval by ${approvers.join(' or ')}` : `and waits for ${waitingFor ?? hold.waitingFor}`;
  return { ...common, state: 'held', approvers, clusterUrl: '', message: `The change to ${name} is held ${why}.` };
}

/** Stands in for an outcome in a dry run, so that later steps have values of the right form. */
export function dryRunOutcome(baseUrl: string, name: string, state: Outcome['state'], approvers: string[]): Outcome {
  const consoleUrl = `${baseUrl}/#/${dryRunOperation}`;
  return {
    state,
    message: `This is a dry run: nothing was done to ${name}.`,
    name,
    endpoint: state === 'succeeded' ? 'dry-run.invalid' : '',
    clusterUrl: state === 'held' ? '' : clusterUrl(consoleUrl, name),
    operation: dryRunOperation,
    consoleUrl,
    approvers,
  };
}

/** Starts from the operation's link, as people may reach the console at another address than Backstage does. */
function clusterUrl(consoleUrl: string, name: string): string {
  const projectLocationAndId = name.split('/').filter((_, index) => index % 2 === 1);
  return consoleUrl.replace(/#.*/, () => `#/clusters/${projectLocationAndId.join('/')}`);
}

export function outputOutcome(ctx: { output(name: keyof Outcome, value: Outcome[keyof Outcome]): void }, outcome: Outcome): void {
  for (const [name, value] of Object.entries(outcome)) ctx.output(name as keyof Outcome, value);
}
