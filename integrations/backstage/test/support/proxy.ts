import { type IncomingMessage, request, type ServerResponse } from 'node:http';
import { onTestFinished } from 'vitest';
import { listen } from './listen';

/** Answers a request in place of Slipway. `forward` sends it on, and gives Slipway's reply. */
export type Fault = (response: ServerResponse, forward: () => Promise<IncomingMessage>) => unknown;

/** Stands before Slipway for one test. Each fault meets one request, in order, and the rest pass. */
export async function startProxy(target: string, ...faults: Fault[]) {
  const requests: { authorization?: string; time: number }[] = [];
  const { url, stop } = await listen((incoming, response) => {
    const { url: path = '', method, headers } = incoming;
    requests.push({ authorization: headers.authorization, time: performance.now() });
    const forward = () =>
      new Promise<IncomingMessage>((resolve, reject) =>
        incoming.pipe(request(target + path, { method, headers }, resolve).on('error', reject)),
      );
    (faults.shift() ?? pass)(response, forward);
  });
  onTestFinished(stop);
  return { url, requests };
}

export const pass: Fault = async (response, forward) => {
  const reply = await forward();
  reply.pipe(response.writeHead(reply.statusCode ?? 500, reply.headers));
};

export const loseReply: Fault = async (response, forward) => {
  (await forward()).resume();
  response.destroy();
};

export function withBearer(token: string): Fault {
  return (response, forward) => {
    response.req.headers.authorization = `Bearer ${token}`;
    return pass(response, forward);
  };
}

/** The page repeats the request's headers, as some proxies' do. */
export function answer(status: number, headers: Record<string, string> = {}): Fault {
  return response => response.writeHead(status, headers).end(`<pre>${JSON.stringify(response.req.headers)}</pre>`);
}
