import type { RootConfigService } from '@backstage/backend-plugin-api';

export interface Settings {
  /** Has no trailing slash. */
  baseUrl: string;
  viewerToken?: string;
  /** The longest that Slipway holds one wait request, and so how far the log may lag. */
  pollMs: number;
  /** The pause before the first retry of a request. Each later one is twice as long. */
  retryMs: number;
}

export function readSettings(config: RootConfigService): Settings {
  const text = config.getString('slipway.baseUrl');
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol) || url.href !== url.origin + url.pathname) {
    // The value is not repeated, as it may hold a password.
    throw new Error(
      'slipway.baseUrl must be an http or https address with no user, query or fragment, such as https://slipway.example.com',
    );
  }
  return {
    baseUrl: url.href.replace(/\/+$/, ''),
    viewerToken: config.getOptionalString('slipway.viewerToken'),
    pollMs: 5000,
    retryMs: 500,
  };
}
