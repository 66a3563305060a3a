// Who is signed in, and what they may do. The server decides; this only keeps the console from offering the rest.

import { parseName } from "./address.js";
import { call, send, token, whenSignedOut } from "./api.js";
import { focusOn } from "./view.js";

export const session = {
  /** @type {API.ListTeamsResponse} */
  access: {},
  /** Whether the server can sign people in through a provider, and whether it has. */
  provider: { signIn: false, signedIn: false },
  /**
   * Set while the user is asked to sign in. Calling it lets the calls that wait for that go on.
   * @type {(() => void) | undefined}
   */
  resume: undefined,
};

/** @type {Promise<void> | undefined} */
let signedIn;

whenSignedOut(() => signedIn ??= new Promise((resolve) => {
  session.resume = () => {
    session.resume = signedIn = undefined;
    focusOn("main");
    resolve();
  };
  focusOn("main :is(a, input)"); // the first way to sign in
}));

export async function loadSession() {
  const [provider, teams] = await Promise.all([send("GET", "auth/session"), send("GET", "v1/teams").catch(() => null)]);
  session.provider = await provider.json();
  // Only now can call() ask the user to sign in, as that page must know whether there is a provider.
  session.access = teams ? await teams.json() : await call("GET", "teams");
}

/** @param {string} pasted */
export async function signInWith(pasted) {
  token.set(pasted.trim().replace(/^Bearer /i, ""));
  try {
    session.access = await (await send("GET", "v1/teams")).json();
  } catch (error) {
    token.set("");
    throw error;
  }
  session.resume?.();
}

/** Forgets the token and every draft, so that the next person at this tab finds nothing. */
export async function signOut() {
  if (session.provider.signIn) await send("POST", "auth/logout");
  sessionStorage.clear();
  location.reload();
}

/** Reports whether the user is in no team, and so here only to approve. */
export function onlyApproves() {
  return Boolean(session.access.caller) && !session.access.admin && !session.access.teams;
}

export function editableTeams() {
  return (session.access.teams ?? []).filter(({ role }) => role !== "VIEWER");
}

export function mayEditAny() {
  return Boolean(session.access.admin) || editableTeams().length > 0;
}

/**
 * Reports whether a cluster is in a project of the user's teams. An approver also sees the names of others.
 * @param {string} [name]
 */
export function mayView(name) {
  const { admin, teams = [] } = session.access;
  return admin || teams.some(({ projects }) => projects?.includes(parseName(name).project));
}

/** @param {{name?: string, team?: string}} cluster */
export function mayEdit({ name, team }) {
  if (session.access.admin) return true;
  return editableTeams().some((own) => own.name === team && own.projects?.includes(parseName(name).project));
}
