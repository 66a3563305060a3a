import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createBackend } from '@backstage/backend-defaults';
import { rootHttpRouterServiceFactory } from '@backstage/backend-defaults/rootHttpRouter';
import { type BackendFeature, coreServices, createServiceFactory } from '@backstage/backend-plugin-api';
import { mockServices } from '@backstage/backend-test-utils';
import { catalogServiceMock } from '@backstage/plugin-catalog-node/testUtils';
import scaffolderPlugin from '@backstage/plugin-scaffolder-backend';
import type { Slipway } from './slipway';

export type Backstage = Awaited<ReturnType<typeof startBackstage>>;

export type Template = NonNullable<NonNullable<Parameters<typeof catalogServiceMock>[0]>['entities']>[number];

interface TaskEvent {
  id: number;
  type: string;
  body: { message?: string; error?: { message: string }; output?: unknown };
}

/** Starts a Backstage backend with its own scaffolder and token checks, and a module. The catalog is a mock that has the templates. */
export async function startBackstage(module: BackendFeature, slipway: Slipway, templates: Template[]) {
  const connection = process.env.DATABASE_URL;
  if (!connection) throw new Error('The scaffolder needs PostgreSQL. Use npm test, or set DATABASE_URL.');
  let server: Server | undefined;
  const baseUrl = (plugin: string) =>
    plugin === 'auth' ? slipway.issuer.url : `http://127.0.0.1:${(server?.address() as AddressInfo).port}/api/${plugin}`;
  const discover = (plugin: string) => Promise.resolve(baseUrl(plugin));

  const config = {
    backend: {
      baseUrl: 'http://127.0.0.1',
      listen: { host: '127.0.0.1', port: 0 },
      database: { client: 'pg', connection, prefix: `test_${Date.now()}_` },
    },
    slipway: { baseUrl: `${slipway.url}/` },
  };

  const backend = createBackend();
  backend.add(scaffolderPlugin);
  backend.add(module);
  backend.add(catalogServiceMock.factory({ entities: templates }));
  backend.add(mockServices.rootConfig.factory({ data: config }));
  backend.add(mockServices.rootLogger.factory());
  // The port is known only once the server listens, which is too late for the configuration.
  backend.add(
    createServiceFactory({
      service: coreServices.discovery,
      deps: {},
      factory: () => ({ getBaseUrl: discover, getExternalBaseUrl: discover }),
    }),
  );
  backend.add(
    rootHttpRouterServiceFactory({
      configure(context) {
        server = context.server;
        context.applyDefaults();
      },
    }),
  );
  await backend.start();

  async function call(token: string, path: string, body?: object): Promise<unknown> {
    const response = await fetch(`${baseUrl('scaffolder')}/v2/${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return response.json();
  }

  /** Reads a task's events until one is as wanted. The scaffolder holds each request until it has news. */
  async function watch(token: string, task: string, wanted: (event: TaskEvent) => boolean) {
    const eventsAfter = async (id = 0) => (await call(token, `tasks/${task}/events?after=${id}`)) as TaskEvent[];
    for (;;) {
      // All are read each time, as log lines can be stored out of order.
      const events = await eventsAfter();
      const found = events.find(wanted);
      if (found) return { ...found.body, log: events.map(event => event.body.message).join('\n') };
      await eventsAfter(events.at(-1)?.id);
    }
  }

  return {
    call,
    async start(token: string, template: Template, values: object): Promise<string> {
      const task = await call(token, 'tasks', { templateRef: `template:default/${template.metadata.name}`, values });
      return (task as { id: string }).id;
    },
    logged: (token: string, task: string, text: string) =>
      watch(token, task, event => event.body.message?.includes(text) ?? false),
    ended: (token: string, task: string) => watch(token, task, event => event.type === 'completion'),
    stop: () => backend.stop(),
  };
}
