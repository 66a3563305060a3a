import type { Operation, Plan } from './messages';
import type { Transport } from './transport';

export interface ClusterRequest {
  project: string;
  location: string;
  name: string;
  /** A slipway.v1.Cluster. Slipway checks it. */
  cluster: object;
}

/** The routes of Slipway's REST API that the actions use. */
export class Client {
  constructor(private readonly transport: Transport) {}

  /** Has Slipway decide a create in full, and store nothing. Unlike the route :plan, it refuses a name that is taken. */
  async plan(request: ClusterRequest): Promise<Plan> {
    return (await this.create(request, { validateOnly: 'true' })).metadata.plan ?? {};
  }

  /** The parameters must have a requestId or validateOnly, because the call may be repeated. */
  async create(request: ClusterRequest, parameters: Record<string, string>): Promise<Operation> {
    const query = { clusterId: request.name, ...parameters };
    return (await this.transport.send({ path: clustersPath(request), query, body: request.cluster })) as Operation;
  }

  /** Returns the operation once it is done, or as it is when the time is up. */
  async wait(operation: string, timeoutMs: number): Promise<Operation> {
    const path = `operations/${segment('operation', operation.replace(/^operations\//, ''))}:wait`;
    const body = { timeout: `${(timeoutMs / 1000).toFixed(3)}s` };
    return (await this.transport.send({ path, body })) as Operation;
  }
}

function clustersPath({ project, location }: ClusterRequest): string {
  return `projects/${segment('project', project)}/locations/${segment('location', location)}/clusters`;
}

/** Encoding alone is not enough: URLs resolve dots even when encoded, and servers and proxies may decode a slash. */
function segment(field: string, value: string): string {
  if (value === '') throw new Error(`${field}: it is required`);
  if (/^\.\.?$|\//.test(value)) throw new Error(`${field}: ${JSON.stringify(value)} is a path, and not a name`);
  return encodeURIComponent(value);
}
