import { generateKeyPairSync, sign } from 'node:crypto';
import { listen } from './listen';

export type Issuer = Awaited<ReturnType<typeof startIssuer>>;

/** Stands in for Backstage's auth backend: it serves a key, and signs user tokens of the same shape. */
export async function startIssuer() {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = { kid: 'key-1', alg: 'ES256' };
  const { url, stop } = await listen((_, response) => {
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ keys: [{ ...publicKey.export({ format: 'jwk' }), ...key }] }));
  });

  function jwt(typ: string, claims: object): [content: string, signature: string] {
    const content = [{ typ, alg: key.alg, kid: key.kid }, claims]
      .map(part => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    return [content, sign('sha256', Buffer.from(content), { key: privateKey, dsaEncoding: 'ieee-p1363' }).toString('base64url')];
  }

  /** The token of user:default/NAME, a member of group:default/GROUP. */
  function token(name: string, group: string, lifetimeSeconds = 3600): string {
    const iat = Math.floor(Date.now() / 1000);
    const identity = { sub: `user:default/${name}`, iat, exp: iat + lifetimeSeconds };
    // Backstage makes the limited token that plugins pass around from this second signature.
    const [, uip] = jwt('vnd.backstage.limited-user', identity);
    return jwt('vnd.backstage.user', {
      ...identity,
      iss: url,
      aud: 'backstage',
      ent: [identity.sub, `group:default/${group}`],
      uip,
    }).join('.');
  }

  return { url, stop, token };
}
