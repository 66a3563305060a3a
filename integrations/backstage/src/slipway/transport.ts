import { setTimeout as sleep } from 'node:timers/promises';
import type { Settings } from '../settings';
import type { ErrorResponse } from './messages';

// With the default first pause, the retries span a minute: enough for a restart of Slipway.
const maxAttempts = 8;
const attemptTimeoutMs = 60_000;
const maxRetryAfterMs = 60_000;

/** A POST to Slipway. */
export interface Call {
  /** What follows /v1/, already encoded. */
  path: string;
  query?: Record<string, string>;
  body: object;
}

/** Slipway's own answer that it will not do something. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    reason: string | undefined,
    message: string,
  ) {
    super(`Slipway refused the request (${reason ?? status}): ${message}`);
  }
}

/** A failure that the same request may not meet again. */
class Outage extends Error {
  constructor(
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** Sends calls with one token, and repeats them through an outage. So every call must be safe to repeat. */
export class Transport {
  readonly #token: string;

  constructor(
    private readonly settings: Settings,
    token: string,
    private readonly signal: AbortSignal,
  ) {
    this.#token = token;
  }

  async send(call: Call): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.sendOnce(call);
      } catch (error) {
        if (!(error instanceof Outage)) throw error;
        if (attempt === maxAttempts) {
          throw new Error(`Slipway at ${this.settings.baseUrl} is unavailable after ${attempt} attempts: ${error.message}`, {
            cause: error,
          });
        }
        const pause = Math.max(error.retryAfterMs, this.settings.retryMs * 2 ** (attempt - 1));
        await sleep(pause, undefined, { signal: this.signal });
      }
    }
  }

  private async sendOnce({ path, query, body }: Call): Promise<unknown> {
    const url = new URL(`${this.settings.baseUrl}/v1/${path}`);
    url.search = new URLSearchParams(query).toString();
    const timeout = AbortSignal.timeout(attemptTimeoutMs);
    let response: Response;
    let text: string;
    try {
      response = await fetch(url, {
        method: 'POST',
        headers: { authorization: `Bearer ${this.#token}`, 'content-type': 'application/json' },
        body: JSON.stringify(body),
        redirect: 'manual',
        signal: AbortSignal.any([this.signal, timeout]),
      });
      text = await response.text();
    } catch (error) {
      this.signal.throwIfAborted();
      throw new Outage(timeout.aborted ? 'it did not answer in time' : networkCause(error));
    }
    return readReply(response, text);
  }
}

/** Leaves out fetch's own message, which can quote the header that has the token. */
function networkCause(error: unknown): string {
  const cause = error instanceof Error ? error.cause : undefined;
  if (!(cause instanceof Error)) return 'the request could not be sent';
  return 'code' in cause ? String(cause.code) : cause.message;
}

/** Shows no body that is not Slipway's, as a proxy's error page may repeat the request's headers. */
function readReply({ ok, status, headers }: Response, text: string): object {
  const body = parseObject(text);
  if (ok && body) return body;

  const { message, details } = (body as ErrorResponse | undefined)?.error ?? {};
  const retryAfterMs = Math.min(Number(headers.get('retry-after')) * 1000 || 0, maxRetryAfterMs);
  // Slipway also answers 429 for a team's full quota, which no retry helps. Only its rate limit says when to return.
  const throttled = status === 429 && (retryAfterMs > 0 || !message);
  if (throttled || [502, 503, 504].includes(status)) throw new Outage(message ?? `HTTP ${status}`, retryAfterMs);
  if (message) throw new Refusal(status, details?.find(detail => detail.reason)?.reason, message);

  const what =
    status >= 300 && status < 400 ? 'a redirect, which is never followed with a token' : "something that is not Slipway's";
  throw new Error(`The answer (HTTP ${status}) is ${what}. Check slipway.baseUrl.`);
}

function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === 'object' && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
