import type { BackstageCredentials } from '@backstage/backend-plugin-api';

/**
 * Returns the token that the user signed in with, the only kind of Backstage's
 * that has an issuer and an audience for Slipway to check.
 *
 * The task's secret `backstageToken` will not do: when a task is retried, the
 * scaffolder replaces it with a plugin token for the catalog. The credentials
 * keep the user's, in a field that their public type leaves out.
 */
export function userToken(credentials: BackstageCredentials): string {
  const { principal, token } = credentials as { principal: { type?: string; actor?: unknown }; token?: unknown };
  if (principal.type !== 'user' || typeof token !== 'string' || token === '') {
    throw new Error(
      "Slipway's actions run as the signed-in user, and this task has no user's token. Sign in to Backstage and start it from there.",
    );
  }
  if (principal.actor) {
    throw new Error(
      "A plugin started this task for the user, so it has only a limited token, which Slipway cannot verify. Start it from Backstage's Create page.",
    );
  }
  return token;
}
