import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, inject, onTestFinished } from 'vitest';
import { parseDocument } from 'yaml';
import { startIssuer } from './issuer';

export const viewerToken = 'a-static-token-that-can-only-view';

export type Slipway = Awaited<ReturnType<typeof startSlipway>>;

interface StoredOperation {
  name: string;
  done?: boolean;
  metadata: { actor: string };
}

interface StoredCluster {
  team: string;
  state: string;
  ttl?: string;
  spec: object;
  status: { endpoint: string };
}

/** Runs `server dev` on free ports. */
export async function startSlipway() {
  const issuer = await startIssuer();
  const folder = mkdtempSync(join(tmpdir(), 'slipway-config-'));
  const configFile = join(folder, 'config.yaml');
  writeFileSync(configFile, config(issuer.url));

  const addresses = ['http', 'grpc', 'sim'].map(name => `--${name}-addr=127.0.0.1:0`);
  const server = spawn(
    inject('serverProgram'),
    ['dev', ...addresses, '--op-time=100ms', '--log-level=error', `--config=${configFile}`],
    {
      stdio: ['ignore', 'pipe', 'inherit'],
    },
  );
  const exit = once(server, 'exit');
  let banner = '';
  for await (const line of createInterface(server.stdout)) {
    banner += `${line}\n`;
    if (line.startsWith('Ctrl-C stops')) break;
  }
  const [, url, simulator] = /REST +(\S+)\s+gRPC +\S+\s+Simulator +(\S+)/.exec(banner) ?? [];
  if (!url || !simulator) throw new Error(`server dev ended early:\n${banner}`);

  const admin = issuer.token('admin', 'platform');
  const api = (method: string, path: string, body?: object) =>
    request(method, `${url}/v1/${path}`, body, { authorization: `Bearer ${admin}` });
  const sim = (method: string, path: string, body?: object) => request(method, `http://${simulator}/sim/${path}`, body);
  const releaseGke = async () => {
    await sim('DELETE', 'hold');
  };

  return {
    url,
    issuer,
    /** Calls Slipway as an admin who is also an approver. */
    api,
    sim,
    releaseGke,
    /** Keeps GKE's operations from finishing, until releaseGke or the end of the test. */
    async holdGke() {
      await sim('PUT', 'hold');
      onTestFinished(releaseGke);
    },
    cluster: async (name: string) => (await api('GET', name)) as StoredCluster,
    async operationsOn(name: string) {
      const list = await api('GET', `operations?filter=${encodeURIComponent(`target = "${name}"`)}`);
      return (list as { operations?: StoredOperation[] }).operations ?? [];
    },
    async stop() {
      server.kill('SIGINT');
      const status = await exit;
      issuer.stop();
      rmSync(folder, { recursive: true });
      expect(status).toEqual([0, null]);
    },
  };
}

export function clusterName(name: string, project = 'acme-dev'): string {
  return `projects/${project}/locations/europe-west1/clusters/${name}`;
}

/** The example configuration, which the template is written for, with the test's own issuer in place of the others. */
function config(issuer: string): string {
  const example = parseDocument(readFileSync('../../examples/config.yaml', 'utf8'));
  example.setIn(
    ['auth', 'issuers'],
    [{ url: issuer, jwksUrl: `${issuer}/.well-known/jwks.json`, audience: 'backstage', groupsClaim: 'ent' }],
  );
  example.setIn(['auth', 'tokens', 0, 'sha256'], createHash('sha256').update(viewerToken).digest('hex'));
  example.deleteIn(['teams', 0, 'quota']);
  example.addIn(['teams'], {
    name: 'research',
    projects: ['acme-dev'],
    editors: ['group:default/research'],
    quota: { nodes: 1 },
  });
  return example.toString();
}

async function request(method: string, url: string, body?: object, headers = {}): Promise<unknown> {
  const response = await fetch(url, {
    method,
    body: body && JSON.stringify(body),
    headers: { 'content-type': 'application/json', ...headers },
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${url}: ${response.status} ${text}`);
  return text && JSON.parse(text);
}
