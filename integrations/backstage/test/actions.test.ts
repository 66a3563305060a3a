import { mockCredentials } from '@backstage/backend-test-utils';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createAction } from '../src/actions/create';
import { planAction } from '../src/actions/plan';
import { waitAction } from '../src/actions/wait';
import type { Settings } from '../src/settings';
import { answer, loseReply, pass, startProxy, withBearer } from './support/proxy';
import { clusterName, type Slipway, startSlipway, viewerToken } from './support/slipway';
import { quickSettings, Task, withToken } from './support/task';

let slipway: Slipway;
beforeAll(async () => {
  slipway = await startSlipway();
});
afterAll(() => slipway.stop());

const plan = () => planAction(quickSettings(slipway.url));
const create = (changes?: Partial<Settings>) => createAction(quickSettings(slipway.url, changes));
const wait = (changes?: Partial<Settings>) => waitAction(quickSettings(slipway.url, changes));

const newTask = (user = 'dev', group = 'storefront') => new Task(slipway.issuer.token(user, group));
const expiredToken = () => slipway.issuer.token('dev', 'storefront', -60);

const cluster = (name: string) => ({ project: 'acme-dev', location: 'europe-west1', name, class: 'production' });
/** The configuration has a rule that holds a production cluster with a ttl for the platform group. */
const needingApproval = (name: string) => ({ ...cluster(name), project: 'acme-prod', ttl: '8h' });

describe('create', () => {
  test("returns the ready cluster's name, endpoint and links", async () => {
    const task = newTask();
    const output = await task.run(create(), cluster('shop'));

    const name = clusterName('shop');
    const stored = await slipway.cluster(name);
    const [operation] = await slipway.operationsOn(name);
    expect(stored).toMatchObject({ state: 'ACTIVE', team: 'storefront' });
    expect(operation?.metadata.actor).toBe('user:default/dev');
    expect(output.endpoint).toMatch(/^\d+\.\d+\.\d+\.\d+$/);
    expect(output).toEqual({
      state: 'succeeded',
      message: `${name} is ready at ${stored.status.endpoint}.`,
      name,
      endpoint: stored.status.endpoint,
      clusterUrl: `${slipway.url}/#/clusters/acme-dev/europe-west1/shop`,
      operation: operation?.name,
      consoleUrl: `${slipway.url}/#/${operation?.name ?? ''}`,
      approvers: [],
    });
  });

  test('gives the DNS name of a cluster that has one', async () => {
    const { endpoint } = await newTask().run(create(), { ...cluster('named'), spec: { controlPlane: { dnsEndpoint: true } } });
    expect(endpoint).toMatch(/\.gke\.goog$/);
  });

  test('logs warnings and progress as they happen, once each', async () => {
    await slipway.holdGke();
    const task = newTask();
    const run = task.run(create(), { ...cluster('watched'), class: 'sandbox' });
    await task.logged('Waiting for GKE to finish');
    expect(task.log.join('\n')).toMatch(/Give a sandbox a ttl[^]*step 1 of \d+, running: /);
    await slipway.releaseGke();
    await run;
    expect(task.log.join('\n')).toMatch(/step 1 of \d+, done: /);
    expect(task.log).toEqual([...new Set(task.log)]);
  });

  test('takes empty form values as unset', async () => {
    await newTask().run(create(), {
      ...cluster('blank'),
      ...{
        team: '',
        ttl: '',
        driftPolicy: '',
        planDigest: '',
        deletionProtection: null,
        annotations: {},
        wait: null,
        timeoutMinutes: null,
      },
      spec: { description: '', releaseChannel: '', networking: { networkPolicy: '', podCidr: null }, nodePools: [] },
    });
    const stored = await slipway.cluster(clusterName('blank'));
    expect(stored).toMatchObject({
      state: 'ACTIVE',
      team: 'storefront',
      deletionProtection: true,
      effectiveSpec: { releaseChannel: 'STABLE' },
    });
    expect(stored.ttl).toBeUndefined();
    expect(stored.spec).toEqual({});
  });

  test('takes "" as unset for inputs that are not text', async () => {
    const empty = { deletionProtection: '', annotations: '', spec: '', wait: '', waitWhileHeld: '', timeoutMinutes: '' } as const;
    expect((await newTask().run(create(), { ...cluster('unfilled'), ...empty })).state).toBe('succeeded');
    expect(await slipway.cluster(clusterName('unfilled'))).toMatchObject({ deletionProtection: true });
  });

  test('passes on the fields beside the spec', async () => {
    const fields = { deletionProtection: false, driftPolicy: 'REPORT', annotations: { ticket: '4711' } };
    await newTask().run(create(), { ...cluster('fields'), ...fields });
    expect(await slipway.cluster(clusterName('fields'))).toMatchObject(fields);
  });

  test.each([
    ['a bad value', { networking: { podCidr: 'wide' } }, /INVALID_SPEC.*spec\.networking\.podCidr: .*"wide"/],
    ['an unknown field', { networking: { netwrkPolicy: true } }, /netwrkPolicy.*networkPolicy/],
    [
      'two bad values',
      { networking: { podCidr: 'wide', serviceCidr: 'narrow' } },
      /podCidr: .* \| spec\.networking\.serviceCidr: /,
    ],
    ['a policy that is broken', { networking: { privateNodes: false } }, /POLICY_VIOLATION.*Nodes may not have public addresses/],
  ])("fails with Slipway's message on %s", async (_, spec, message) => {
    await expect(newTask().run(create(), { ...cluster('bad'), spec })).rejects.toThrow(message);
    expect(await slipway.operationsOn(clusterName('bad'))).toEqual([]);
  });

  test("fails with Slipway's message if the operation fails", async () => {
    const fault = {
      method: 'CreateCluster',
      resource: 'clusters/doomed',
      effect: 'FAIL_OPERATION',
      code: 'INVALID_ARGUMENT',
      message: 'The subnet is full.',
    };
    await slipway.sim('POST', 'faults', fault);
    await expect(newTask().run(create(), cluster('doomed'))).rejects.toThrow(
      /clusters\/doomed failed: .*The subnet is full\..*\/#\/operations\//,
    );
  });

  test('fails at its timeout, and leaves the operation running', async () => {
    await slipway.holdGke();
    await expect(newTask().run(create({ pollMs: 300_000 }), { ...cluster('slow'), timeoutMinutes: 0.005 })).rejects.toThrow(
      'has not ended within 0.005 minutes',
    );
    expect((await slipway.cluster(clusterName('slow'))).state).toBe('CREATING');
  });

  test('stops in the middle of a wait when the task is cancelled', async () => {
    await slipway.holdGke();
    const task = newTask();
    const cancel = new AbortController();
    const run = task.run(create({ pollMs: 300_000 }), cluster('cancelled'), { signal: cancel.signal });
    await task.logged('Slipway is working on');
    cancel.abort();
    await expect(run).rejects.toThrow('The task was cancelled. That does not stop operations/');
  });
});

describe('an approval', () => {
  test('ends the step as held, with who may approve and where', async () => {
    const task = newTask();
    const output = await task.run(create(), needingApproval('held'));
    const message = `The change to ${clusterName('held', 'acme-prod')} is held for approval by group:default/platform.`;
    expect(output).toMatchObject({ state: 'held', message, approvers: ['group:default/platform'], endpoint: '', clusterUrl: '' });
    expect(task.log).toContain(`${message} See ${slipway.url}/#/${output.operation}`);
    await expect(slipway.cluster(output.name)).rejects.toThrow('404');
  });

  test('is waited for if the template asks', async () => {
    const task = newTask();
    const run = task.run(create(), { ...needingApproval('approved'), waitWhileHeld: true });
    await task.logged('held for approval');
    const [operation] = await slipway.operationsOn(clusterName('approved', 'acme-prod'));
    await slipway.api('POST', `${operation?.name ?? ''}:approve`, {});
    expect(await run).toMatchObject({ state: 'succeeded', approvers: [], operation: operation?.name });
  });

  test('that is refused fails the step with the comment', async () => {
    const { operation } = await newTask().run(create(), needingApproval('rejected'));
    await slipway.api('POST', `${operation}:reject`, { comment: 'Use the shared cluster.' });
    await expect(newTask().run(wait(), { operation })).rejects.toThrow('Use the shared cluster.');
  });
});

describe('plan', () => {
  test('lists the steps, warnings and approvers, and stores nothing', async () => {
    const task = newTask();
    const warned = await task.run(plan(), { ...cluster('planned'), class: 'sandbox' });
    expect(warned).toMatchObject({ impact: 'IN_PLACE', approvers: [] });
    expect(warned.steps[0]).toMatch(/create/i);
    expect(warned.warnings.join()).toContain('Give a sandbox a ttl');
    expect(task.log).toContain(`Planned: ${warned.steps[0] ?? ''}`);

    expect((await task.run(plan(), needingApproval('planned'))).approvers).toEqual(['group:default/platform']);
    expect(await slipway.operationsOn(clusterName('planned'))).toEqual([]);
  });

  test('refuses a name that is taken', async () => {
    await newTask().run(create(), cluster('occupied'));
    await expect(newTask().run(plan(), cluster('occupied'))).rejects.toThrow('NAME_TAKEN');
  });

  test('gives a digest that lets only that plan be created, also in a retry', async () => {
    const task = newTask();
    const { digest } = await task.run(plan(), cluster('pinned'));
    await expect(task.run(create(), { ...cluster('pinned'), class: 'sandbox', planDigest: digest })).rejects.toThrow(
      'PLAN_CHANGED',
    );
    expect((await task.run(create(), { ...cluster('pinned'), planDigest: digest })).state).toBe('succeeded');
    expect((await task.run(plan(), cluster('pinned'))).digest).toBe(digest);
  });
});

describe('wait', () => {
  test('follows an operation that create only started', async () => {
    await slipway.holdGke();
    const task = newTask();
    const started = await task.run(create(), { ...cluster('later'), wait: false });
    expect(started).toMatchObject({ state: 'running', endpoint: '' });
    await slipway.releaseGke();
    const ended = await task.run(wait(), { operation: started.operation });
    expect(ended).toMatchObject({
      state: 'succeeded',
      name: started.name,
      endpoint: (await slipway.cluster(started.name)).status.endpoint,
    });
  });

  test('says what else an operation is held for', async () => {
    const notBefore = new Date(Date.now() + 86_400_000).toISOString();
    const held = await slipway.api(
      'POST',
      `projects/acme-dev/locations/europe-west1/clusters?clusterId=tomorrow&notBefore=${notBefore}`,
      { team: 'storefront', class: 'production' },
    );
    const output = await newTask().run(wait(), { operation: (held as { name: string }).name });
    expect(output).toMatchObject({ state: 'held', approvers: [] });
    expect(output.message).toMatch(new RegExp(`is held and waits for .*${notBefore.slice(0, 10)}`));
  });

  test('does not call a deleted cluster ready', async () => {
    const { name } = await newTask().run(create(), { ...cluster('gone'), deletionProtection: false });
    const deletion = (await slipway.api('DELETE', name)) as { name: string };
    expect(await newTask().run(wait(), { operation: deletion.name })).toMatchObject({
      endpoint: '',
      message: `The operation on ${name} has succeeded.`,
    });
  });
});

describe('a dry run', () => {
  const isDryRun = true;

  test('stores nothing, and gives outputs that later steps can use', async () => {
    const task = newTask();
    const output = await task.run(create(), cluster('dry'), { isDryRun });
    expect(output).toMatchObject({ state: 'succeeded', name: clusterName('dry'), endpoint: 'dry-run.invalid' });
    expect(await task.run(wait(), { operation: output.operation }, { isDryRun })).toMatchObject({
      state: 'succeeded',
      endpoint: 'dry-run.invalid',
    });
    expect(await slipway.operationsOn(output.name)).toEqual([]);
    await expect(slipway.cluster(output.name)).rejects.toThrow('404');
  });

  test('says that an approval would hold the change', async () => {
    const held = await newTask().run(create(), needingApproval('dry'), { isDryRun });
    expect(held).toMatchObject({ state: 'held', approvers: ['group:default/platform'], endpoint: '' });
    const waited = await newTask().run(create(), { ...needingApproval('dry'), waitWhileHeld: true }, { isDryRun });
    expect(waited.state).toBe('succeeded');
  });

  test('has the state running if the step would not wait', async () => {
    expect((await newTask().run(create(), { ...cluster('dry'), wait: false }, { isDryRun })).state).toBe('running');
  });

  test('fails on a bad spec', async () => {
    await expect(newTask().run(create(), { ...cluster('dry'), class: 'prodution' }, { isDryRun })).rejects.toThrow(
      /class: .*production/,
    );
  });
});

describe('a retry', () => {
  test('of a task whose checkpoint was never saved finds the first operation', async () => {
    const task = newTask();
    const first = await task.run(create(), { ...cluster('retried'), wait: false });
    task.checkpoints.clear();
    expect(await task.run(create(), cluster('retried'))).toMatchObject({ state: 'succeeded', operation: first.operation });
    await expect(newTask().run(create(), cluster('retried'))).rejects.toThrow('NAME_TAKEN');
  });

  test('of a task by a teammate finds the first operation', async () => {
    const task = newTask();
    const first = await task.run(create(), { ...cluster('handed-over'), wait: false });
    task.token = slipway.issuer.token('teammate', 'storefront');
    expect((await task.run(create(), cluster('handed-over'))).operation).toBe(first.operation);
  });

  test('keeps apart the clusters of a step with `each`', async () => {
    const task = newTask();
    for (const name of ['each-a', 'each-b']) {
      expect((await task.run(create(), { ...cluster(name), wait: false })).name).toBe(clusterName(name));
    }
  });

  test('of a request rides out a lost reply and an outage, and makes one cluster', async () => {
    const proxy = await startProxy(slipway.url, loseReply, answer(503), answer(429), pass, answer(502), loseReply);
    const output = await newTask().run(create({ baseUrl: proxy.url }), cluster('stormy'));
    expect(output.state).toBe('succeeded');
    expect(await slipway.operationsOn(output.name)).toHaveLength(1);
  });

  test('of a request waits as long as Retry-After says', async () => {
    const proxy = await startProxy(slipway.url, answer(429, { 'retry-after': '1' }));
    await newTask().run(create({ baseUrl: proxy.url }), cluster('throttled'), { isDryRun: true });
    const [first, second] = proxy.requests;
    expect((second?.time ?? 0) - (first?.time ?? 0)).toBeGreaterThan(950);
  });

  test('of a request gives up in the end', async () => {
    const proxy = await startProxy(slipway.url, ...Array.from({ length: 20 }, () => answer(503)));
    await expect(newTask().run(create({ baseUrl: proxy.url }), cluster('down'))).rejects.toThrow(
      'is unavailable after 8 attempts: HTTP 503',
    );
    expect(proxy.requests).toHaveLength(8);
  });

  test('of a request ends when the task is cancelled', async () => {
    const cancel = new AbortController();
    const proxy = await startProxy(slipway.url, response => {
      // The client hangs up only after it has read the reply, so by then it is pausing.
      response.socket?.on('close', () => {
        cancel.abort();
      });
      response.writeHead(503, { connection: 'close' }).end();
    });
    await expect(
      newTask().run(create({ baseUrl: proxy.url, retryMs: 300_000 }), cluster('down'), { signal: cancel.signal }),
    ).rejects.toThrow('aborted');
  });

  test("is not made when the team's quota is full", async () => {
    const proxy = await startProxy(slipway.url);
    await expect(newTask('dev', 'research').run(create({ baseUrl: proxy.url }), cluster('large'))).rejects.toThrow(
      'QUOTA_EXCEEDED',
    );
    expect(proxy.requests).toHaveLength(1);
  });
});

describe("the user's token", () => {
  test('decides what they may do', async () => {
    await expect(newTask('guest', 'visitors').run(create({ viewerToken }), cluster('denied'))).rejects.toThrow(
      'PERMISSION_DENIED',
    );
  });

  test.each([
    ['a service', withToken(mockCredentials.service(), 'of-a-service'), "has no user's token"],
    ['nobody', mockCredentials.none(), "has no user's token"],
    [
      'a plugin for a user',
      withToken(mockCredentials.user('user:default/dev', { actor: { subject: 'plugin:mcp' } }), 'limited'),
      'only a limited token',
    ],
  ])('is missing from a task started by %s, which sends nothing', async (_, credentials, message) => {
    const proxy = await startProxy(slipway.url);
    await expect(
      newTask().run(create({ baseUrl: proxy.url, viewerToken }), cluster('anonymous'), { credentials }),
    ).rejects.toThrow(message);
    expect(proxy.requests).toEqual([]);
  });

  test('follows no redirect', async () => {
    const elsewhere = await startProxy(slipway.url);
    const proxy = await startProxy(slipway.url, answer(307, { location: elsewhere.url }));
    await expect(newTask().run(create({ baseUrl: proxy.url }), cluster('moved'))).rejects.toThrow('is a redirect');
    expect(elsewhere.requests).toEqual([]);
  });

  test.each([200, 403])("is not shown from a proxy's page with status %d", async status => {
    const proxy = await startProxy(slipway.url, answer(status));
    await expect(newTask().run(create({ baseUrl: proxy.url }), cluster('paged'))).rejects.toThrow('Check slipway.baseUrl');
  });

  test("that expires during a wait gives way to the viewer's", async () => {
    await slipway.holdGke();
    const proxy = await startProxy(slipway.url, pass, pass, withBearer(expiredToken()));
    const task = newTask();
    const run = task.run(create({ baseUrl: proxy.url, viewerToken }), cluster('outlived'));
    await Promise.race([run, task.logged('Following the operation with slipway.viewerToken')]);
    await slipway.releaseGke();
    expect((await run).endpoint).toBe((await slipway.cluster(clusterName('outlived'))).status.endpoint);
    const callers = proxy.requests.map(({ authorization }) => (authorization === `Bearer ${viewerToken}` ? 'viewer' : 'user'));
    expect(callers.join(' ')).toMatch(/^user user user( viewer)+$/);
  });

  test('that has expired, with no viewer, fails the step until the task is retried', async () => {
    const task = newTask();
    const { operation } = await task.run(create(), { ...cluster('resumed'), wait: false });
    task.token = expiredToken();
    await expect(task.run(create(), cluster('resumed'))).rejects.toThrow(
      `slipway.viewerToken is not set. That does not stop ${operation}`,
    );
    task.token = slipway.issuer.token('dev', 'storefront');
    expect(await task.run(create(), cluster('resumed'))).toMatchObject({ state: 'succeeded', operation });
  });

  test("is needed to see an operation, whatever the viewer's may read", async () => {
    const { operation } = await newTask().run(create(), { ...cluster('private'), wait: false });
    await expect(new Task(expiredToken()).run(wait({ viewerToken }), { operation })).rejects.toThrow('UNAUTHENTICATED');
    await expect(newTask('dev', 'research').run(wait({ viewerToken }), { operation })).rejects.toThrow('PERMISSION_DENIED');
  });
});

describe("users' text", () => {
  test.each(['..', 'acme-dev/locations/us-central1', ''])('such as the project %j reaches no other route', async project => {
    const proxy = await startProxy(slipway.url);
    await expect(newTask().run(create({ baseUrl: proxy.url }), { ...cluster('astray'), project })).rejects.toThrow(/^project: /);
    expect(proxy.requests).toEqual([]);
  });

  test('adds nothing to the query', async () => {
    await expect(newTask().run(create(), cluster('a&validateOnly=true'))).rejects.toThrow('"a&validateOnly=true"');
    await expect(newTask().run(plan(), cluster('a?b#c'))).rejects.toThrow('"a?b#c"');
  });

  test('starts no line of its own in the log', async () => {
    const forged = { warnings: [{ message: 'odd\r\ninfo: ready\u2028\u001b[2K\u202e' }] };
    const proxy = await startProxy(slipway.url, response => response.end(JSON.stringify({ metadata: { plan: forged } })));
    const task = newTask();
    await task.run(planAction(quickSettings(proxy.url)), cluster('forged'));
    expect(task.log).toEqual(['odd | info: ready | \uFFFD[2K\uFFFD']);
  });
});
