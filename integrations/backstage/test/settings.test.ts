import { mockServices } from '@backstage/backend-test-utils';
import { expect, test } from 'vitest';
import { readSettings } from '../src/settings';

const read = (slipway: Record<string, string>) => readSettings(mockServices.rootConfig({ data: { slipway } }));

test('the address may have a path', () => {
  expect(read({ baseUrl: 'https://example.com/slipway/', viewerToken: 'secret' })).toMatchObject({
    baseUrl: 'https://example.com/slipway',
    viewerToken: 'secret',
  });
});

test('the address is required', () => {
  expect(() => read({})).toThrow("Missing required config value at 'slipway.baseUrl'");
});

test.each([
  'slipway.example.com',
  'localhost:8080',
  'https://user:secret@example.com',
  'https://example.com/#/clusters',
  'https://example.com/?a=b',
])('the address %s is refused', baseUrl => {
  expect(() => read({ baseUrl })).toThrow(/^slipway\.baseUrl must be an http or https address/);
});
