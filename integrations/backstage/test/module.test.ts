import { mockServices, startTestBackend } from '@backstage/backend-test-utils';
import { scaffolderActionsExtensionPoint, type TemplateAction } from '@backstage/plugin-scaffolder-node';
import { expect, test } from 'vitest';
import slipwayModule from '../src';

test('the module adds its actions to the scaffolder', async () => {
  const actions: TemplateAction[] = [];
  const backend = await startTestBackend({
    extensionPoints: [[scaffolderActionsExtensionPoint, { addActions: (...added: TemplateAction[]) => actions.push(...added) }]],
    features: [slipwayModule, mockServices.rootConfig.factory({ data: { slipway: { baseUrl: 'http://127.0.0.1' } } })],
  });
  await backend.stop();
  expect(actions.map(({ id }) => id)).toEqual(['slipway:cluster:plan', 'slipway:cluster:create', 'slipway:operation:wait']);
});
