import type { z as zod } from 'zod/v3';
import { logProgress } from './describe';
import { optional } from './optional';
import { type Outcome, outcomeOf } from './outcome';
import type { Operation } from './slipway/messages';
import { Refusal } from './slipway/transport';
import type { Step } from './step';

const defaultTimeoutMinutes = 60;

/** The inputs that say how long to follow an operation. */
export const waitSchema = (z: typeof zod) =>
  z.object({
    waitWhileHeld: optional(z, z.boolean())
      .describe('Keep waiting while the operation is held, as for an approval. By default the step ends with the state "held"'),
    timeoutMinutes: optional(z, z.number().positive())
      .describe(`When to stop waiting and fail the step. The default is ${defaultTimeoutMinutes}`),
  });

type WaitOptions = zod.infer<ReturnType<typeof waitSchema>> & { wait?: boolean | '' | null };

/** An operation that Slipway has shown to the user. It is kept in a checkpoint. */
export type KnownOperation = { name: string; consoleUrl: string };

export function knownOperation({ name = '', metadata }: Operation): KnownOperation {
  return { name, consoleUrl: metadata.consoleUrl ?? '' };
}

/** Logs an operation's progress until it ends, or for as long as the options ask. */
export async function follow(step: Step, known: KnownOperation, options: WaitOptions): Promise<Outcome> {
  const minutes = typeof options.timeoutMinutes === 'number' ? options.timeoutMinutes : defaultTimeoutMinutes;
  const deadline = Date.now() + minutes * 60_000;
  const read = reader(step, known);
  step.log('info', `Following ${known.name}: ${known.consoleUrl}`);

  for (let timeoutMs = 0; ;) {
    const operation = await read(timeoutMs);
    logProgress(step, operation);
    const outcome = outcomeOf(operation);
    const held = outcome.state === 'held';
    step.log(held ? 'warn' : 'info', held ? `${outcome.message} See ${known.consoleUrl}` : outcome.message);
    if (outcome.state === 'succeeded' || options.wait === false || (held && !options.waitWhileHeld)) return outcome;

    timeoutMs = Math.min(step.settings.pollMs, deadline - Date.now());
    if (timeoutMs <= 0) throw stoppedWaiting(known, `The operation has not ended within ${minutes} minutes.`);
  }
}

/**
 * Returns a function that reads the operation as the user, and as the viewer
 * once the user's token has expired. A task cannot get the user a new one.
 */
function reader(step: Step, known: KnownOperation): (timeoutMs: number) => Promise<Operation> {
  let client = step.user;
  return async function read(timeoutMs) {
    try {
      return await client.wait(known.name, timeoutMs);
    } catch (error) {
      if (step.signal.aborted) throw stoppedWaiting(known, 'The task was cancelled.');
      const signedOut = client === step.user && error instanceof Refusal && error.status === 401;
      if (signedOut && step.viewer) {
        step.log('info', "The user's token has expired. Following the operation with slipway.viewerToken.");
        client = step.viewer;
        return read(timeoutMs);
      }
      const cause = error instanceof Error ? error.message : String(error);
      throw stoppedWaiting(known, signedOut ? "The user's token has expired, and slipway.viewerToken is not set." : `${cause}.`);
    }
  };
}

function stoppedWaiting({ name, consoleUrl }: KnownOperation, why: string): Error {
  return new Error(`${why} That does not stop ${name} in Slipway. Retry the task to wait for it again, or see ${consoleUrl}`);
}
