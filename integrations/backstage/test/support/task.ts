import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { inspect } from 'node:util';
import type { BackstageCredentials } from '@backstage/backend-plugin-api';
import { mockCredentials, mockServices } from '@backstage/backend-test-utils';
import type { ActionContext } from '@backstage/plugin-scaffolder-node';
import { createMockActionContext } from '@backstage/plugin-scaffolder-node-test-utils';
import type { JsonObject } from '@backstage/types';
import { expect } from 'vitest';
import type { Settings } from '../../src/settings';
import { viewerToken } from './slipway';

export function quickSettings(baseUrl: string, changes: Partial<Settings> = {}): Settings {
  return { baseUrl, pollMs: 50, retryMs: 1, ...changes };
}

/** Credentials as the scaffolder stores them with a task. */
export function withToken(credentials: BackstageCredentials, token: string): BackstageCredentials & { token: string } {
  return { ...credentials, token };
}

interface RunOptions {
  credentials?: BackstageCredentials;
  isDryRun?: boolean;
  signal?: AbortSignal;
}

/** A scaffolder task of one user's. Running an action on it a second time is a retry. */
export class Task {
  readonly id = randomUUID();
  readonly checkpoints = new Map<string, unknown>();
  readonly log: string[] = [];
  private readonly events = new EventEmitter();

  constructor(public token: string) {}

  /** Returns the action's outputs. However it ends, no token may be in what it leaves behind. */
  async run<Input extends JsonObject, Output extends JsonObject>(
    action: { handler: (ctx: ActionContext<Input, Output>) => Promise<void> },
    input: NoInfer<Input>,
    { credentials = withToken(mockCredentials.user(), this.token), ...options }: RunOptions = {},
  ): Promise<Output> {
    const outputs = {} as Output;
    const record = (line: string) => this.events.emit('line', this.log.push(line));
    const ctx: ActionContext<Input, Output> = {
      ...createMockActionContext<Input, Output>({
        input,
        task: { id: this.id },
        logger: mockServices.logger.mock({ info: record, warn: record }),
        workspacePath: 'unused',
      }),
      ...options,
      getInitiatorCredentials: () => Promise.resolve(credentials),
      output: (name, value) => (outputs[name] = value),
      checkpoint: async ({ key, fn }) => {
        if (!this.checkpoints.has(key)) this.checkpoints.set(key, await fn());
        return this.checkpoints.get(key) as ReturnType<typeof fn>;
      },
    };
    let failure: unknown;
    try {
      await action.handler(ctx);
      return outputs;
    } catch (error) {
      failure = error;
      throw error;
    } finally {
      const traces = inspect([this.log, this.checkpoints, outputs, failure], { depth: null });
      expect(traces).not.toContain(this.token);
      expect(traces).not.toContain(viewerToken);
    }
  }

  /** Resolves once the log has a line with this text. */
  async logged(text: string): Promise<void> {
    while (!this.log.some(line => line.includes(text))) await once(this.events, 'line');
  }
}
