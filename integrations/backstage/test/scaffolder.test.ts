import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { BackendFeature } from '@backstage/backend-plugin-api';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { type Backstage, startBackstage, type Template } from './support/backstage';
import { clusterName, type Slipway, startSlipway } from './support/slipway';

// These tests load the module and the template from the archive that users install.
const folder = mkdtempSync(join(tmpdir(), 'slipway-package-'));
let slipway: Slipway;
let backstage: Backstage;
let template: Template;
let token: string;

beforeAll(async () => {
  const archive = execFileSync('npm', ['run', '--silent', 'package', '--', '--pack-destination', folder], {
    encoding: 'utf8',
  }).trim();
  execFileSync('tar', ['-xzf', archive], { cwd: folder });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  const { default: module } = createRequire(join(folder, 'index.js'))('./package') as { default: BackendFeature };
  template = parse(readFileSync(join(folder, 'package/template.yaml'), 'utf8')) as Template;
  template.metadata.namespace = 'default';

  slipway = await startSlipway();
  token = slipway.issuer.token('dev', 'storefront');
  backstage = await startBackstage(module, slipway, [template]);
});

afterAll(async () => {
  try {
    await backstage.stop();
  } finally {
    rmSync(folder, { recursive: true });
    await slipway.stop();
  }
});

const form = (name: string, changes: object = {}) => ({
  name,
  class: 'production',
  project: 'acme-dev',
  location: 'europe-west1',
  ...changes,
});
const run = async (values: object) => backstage.ended(token, await backstage.start(token, template, values));

async function dryRun(changed: Template, values: object) {
  const result = await backstage.call(token, 'dry-run', { template: changed, values, directoryContents: [] });
  return result as { output: unknown; log: unknown };
}

test('the template creates a cluster as the user, and links to it', async () => {
  const { error, output, log } = await run(form('shop', { team: '', ttl: '', description: 'The "shop": {{ 1 + 1 }}' }));
  expect(error).toBeUndefined();

  const name = clusterName('shop');
  const stored = await slipway.cluster(name);
  expect(stored).toMatchObject({ state: 'ACTIVE', spec: { description: 'The "shop": {{ 1 + 1 }}' } });
  expect(await slipway.operationsOn(name)).toMatchObject([{ metadata: { actor: 'user:default/dev' } }]);
  expect(output).toEqual({
    text: [{ title: 'Result', content: `${name} is ready at ${stored.status.endpoint}.` }],
    links: [{ title: 'Open the cluster', url: `${slipway.url}/#/clusters/acme-dev/europe-west1/shop` }],
  });
  expect(log).toMatch(/Planned: [^]*step 1 of \d+, done/);
});

test('the template says when the cluster is held for approval', async () => {
  const { output } = await run(form('held', { project: 'acme-prod', ttl: '8h' }));
  const name = clusterName('held', 'acme-prod');
  const [operation] = await slipway.operationsOn(name);
  expect(output).toEqual({
    text: [{ title: 'Result', content: `The change to ${name} is held for approval by group:default/platform.` }],
    links: [{ title: 'Follow or approve the request', url: `${slipway.url}/#/${operation?.name ?? ''}` }],
  });
});

test("the template fails with the field's message", async () => {
  const { error } = await run(form('bad', { ttl: 'soon' }));
  expect(error?.message).toMatch(/ttl: .*soon/);
});

test('the template creates only what it has planned', async () => {
  const planningAnother = JSON.stringify(template).replace('${{ parameters.class }}', 'sandbox');
  await expect(dryRun(JSON.parse(planningAnother) as Template, form('pinned'))).rejects.toThrow('PLAN_CHANGED');
});

test('a task that is cancelled and retried ends with its first cluster', async () => {
  await slipway.holdGke();
  const task = await backstage.start(token, template, form('retried'));
  await backstage.logged(token, task, 'Slipway is working on');
  await backstage.call(token, `tasks/${task}/cancel`, {});
  await backstage.logged(token, task, 'The task was cancelled.');
  await backstage.ended(token, task);
  await slipway.releaseGke();

  await backstage.call(token, `tasks/${task}/retry`, {});
  const { error, output } = await backstage.ended(token, task);
  expect(error).toBeUndefined();
  expect(JSON.stringify(output)).toContain(`${clusterName('retried')} is ready at`);
  expect(await slipway.operationsOn(clusterName('retried'))).toHaveLength(1);
});

test("the template's dry run asks Slipway, and stores nothing", async () => {
  const { output, log } = await dryRun(template, form('dry'));
  expect(JSON.stringify(log)).toContain('Planned: ');
  expect(output).toMatchObject({ text: [{ content: `This is a dry run: nothing was done to ${clusterName('dry')}.` }] });
  expect(await slipway.operationsOn(clusterName('dry'))).toEqual([]);
});

test('each action has examples, which the scaffolder and Slipway accept', async () => {
  const listed = (await backstage.call(token, 'actions')) as { id: string; examples: { example: string }[] }[];
  const actions = listed.filter(({ id }) => id.startsWith('slipway:'));
  expect(actions.map(({ id }) => id).sort()).toEqual([
    'slipway:cluster:create',
    'slipway:cluster:plan',
    'slipway:operation:wait',
  ]);

  for (const { id, examples } of actions) {
    expect(examples).not.toHaveLength(0);
    for (const { example } of examples) {
      const { log } = await dryRun({ ...template, spec: { type: 'example', ...(parse(example) as object) } }, {});
      expect(JSON.stringify(log)).toContain(`Running ${id} in dry-run mode`);
      expect(JSON.stringify(log)).not.toContain('does not support dry-run');
    }
  }
});
