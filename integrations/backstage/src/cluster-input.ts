import type { JsonValue } from '@backstage/types';
import type { z as zod } from 'zod/v3';
import { optional } from './optional';
import type { ClusterRequest } from './slipway/client';

/** The inputs that describe a cluster. Their values are Slipway's to check, so that its messages reach the user. */
export const clusterSchema = (z: typeof zod) =>
  z.object({
    project: z.string().describe('The Google Cloud project'),
    location: z.string().describe('The region or zone'),
    name: z.string().describe("The cluster's short name"),
    team: z.string().nullish().describe('The team that owns it. Someone who is in only one need not say'),
    class: z.string().nullish().describe("One of Slipway's classes, which the spec is merged over"),
    ttl: z.string().nullish().describe('How long until it is deleted, such as 8h'),
    deletionProtection: optional(z, z.boolean()).describe('Whether deleting it is refused. On by default, unless there is a ttl'),
    driftPolicy: z.string().nullish().describe('REPORT, CORRECT or ENFORCE'),
    annotations: optional(z, z.record(z.string().nullable())).describe('Notes for your own tools'),
    spec: optional(z, z.record(z.custom<JsonValue>())).describe("What the cluster should be, as in Slipway's API"),
  });

/** Sends empty values as they are: to Slipway they mean unset, at any depth. */
export function clusterRequest(input: zod.infer<ReturnType<typeof clusterSchema>>): ClusterRequest {
  const { project, location, name, team, ttl, deletionProtection, driftPolicy, annotations, spec } = input;
  return {
    project,
    location,
    name,
    cluster: { team, class: input.class, ttl, deletionProtection, driftPolicy, annotations, spec },
  };
}
