import type { BackstageCredentials, LoggerService } from '@backstage/backend-plugin-api';
import type { Settings } from './settings';
import { Client } from './slipway/client';
import { Transport } from './slipway/transport';
import { oneLine } from './text';
import { userToken } from './user-token';

/** What one run of an action works with. */
export interface Step {
  settings: Settings;
  signal: AbortSignal;
  /** Calls Slipway as the signed-in user. */
  user: Client;
  /** Calls Slipway with slipway.viewerToken, if that is set. */
  viewer?: Client;
  /** Logs a line, unless this run has logged it before. */
  log(level: 'info' | 'warn', line: string): void;
}

interface Context {
  logger: LoggerService;
  signal?: AbortSignal;
  getInitiatorCredentials(): Promise<BackstageCredentials>;
}

/** Runs the body of an action, and keeps what it logs and throws to single lines. */
export async function runStep(settings: Settings, ctx: Context, body: (step: Step) => Promise<void>): Promise<void> {
  const signal = ctx.signal ?? new AbortController().signal;
  const clientOf = (token: string) => new Client(new Transport(settings, token, signal));
  const logged = new Set<string>();
  try {
    await body({
      settings,
      signal,
      user: clientOf(userToken(await ctx.getInitiatorCredentials())),
      viewer: settings.viewerToken ? clientOf(settings.viewerToken) : undefined,
      log(level, line) {
        if (logged.has(line)) return;
        logged.add(line);
        ctx.logger[level](oneLine(line));
      },
    });
  } catch (error) {
    // The scaffolder logs the stack, which repeats the message, so the error is made anew.
    // eslint-disable-next-line preserve-caught-error -- a cause would bring the raw text back
    throw new Error(oneLine(error instanceof Error ? error.message : String(error)));
  }
}
