import { createHash } from 'node:crypto';

/** Returns a short name for some values, which is the same in every run of a task. */
export function fingerprint(...values: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(values)).digest('hex').slice(0, 32);
}
