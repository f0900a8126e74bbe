// Calls to the server, as whoever is signed in.

/** @typedef {{name: string, type: string, number: boolean}} Column */
/** @typedef {(string | null)[]} Row */
/** @typedef {{columns: Column[], rows: Row[], changed?: number, "cut-short"?: boolean, "in-transaction"?: boolean}} Result */

/** The catalog's settings, once signed in. @type {Record<string, string>} */
export const catalog = {};

/** The id of the editor's session, which ends when the page is loaded again. */
let session = "new";

export class SignedOut extends Error {}

/** The server no longer has the editor's session. */
class SessionEnded extends Error {}

/** The request got no reply, as also happens when its page is left. */
export class Unanswered extends Error {}

/** The server refused a request. For SQL, `position` counts the characters up to the fault, from 1. */
export class Refused extends Error {
  position = 0;
}

/** @type {Promise<void> | undefined} */
let renewal;

/**
 * Trades a code or a refresh token for a token of the identity provider's.
 * @param {Record<string, string>} form
 */
export async function redeem(form) {
  const tokens = await send("oauth/tokens", { method: "POST", body: new URLSearchParams(form) }, false);
  const secret = tokens.refresh_token ?? form.refresh_token;
  const next = { grant_type: "refresh_token", refresh_token: secret, issuer: form.issuer };
  sessionStorage.setItem("token", tokens.access_token);
  sessionStorage.setItem("renewal", secret ? JSON.stringify([Date.now() + 900 * tokens.expires_in, next]) : "");
}

/** A provider may take a refresh token only once, so requests share one renewal. */
async function currentToken() {
  const [due, form] = JSON.parse(sessionStorage.getItem("renewal") || "[]");
  if (Date.now() > due) await (renewal ??= redeem(form).finally(() => (renewal = undefined)));
  return sessionStorage.getItem("token");
}

/**
 * @param {string} path Under v1/.
 * @param {RequestInit} request
 * @returns {Promise<any>}
 */
export async function send(path, request = {}, needsToken = true) {
  const token = needsToken && (await currentToken());
  const headers = new Headers(request.headers);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(`v1/${path}`, { ...request, headers }).catch(() => {
    throw new Unanswered("The server does not answer. Check that tarn serve is running, and try again.");
  });
  const body = response.status === 204 ? null : await response.json();
  if (response.ok) return body;
  const message = body.error_description ?? body.error.message;
  if (body.error?.type === "SessionEndedException") throw new SessionEnded(message);
  if (response.status !== 401) throw Object.assign(new Refused(message), { position: body.error.position ?? 0 });
  sessionStorage.removeItem("renewal");
  dispatchEvent(new CustomEvent("signedout", { detail: message }));
  throw new SignedOut(message);
}

/** @param {string} path Under the catalog's own. */
export function get(path) {
  return send(`${catalog.prefix}/${path}`);
}

/**
 * @param {string} path Under the catalog's own.
 * @param {object} json
 */
export function post(path, json) {
  return send(`${catalog.prefix}/${path}`, { method: "POST", body: JSON.stringify(json) });
}

/** Empty if the server has no authentication. */
export function userName() {
  return (catalog["tarn.caller"] ?? "")
    .replace(/^\w+ /, "")
    .replace(/^"(.*)"$/s, "$1")
    .replaceAll('""', '"');
}

export async function connect() {
  const warehouse = new URLSearchParams(location.search).get("warehouse") ?? "";
  const { defaults, overrides } = await send(`config?${new URLSearchParams({ warehouse })}`);
  Object.assign(catalog, defaults, overrides);
  // A server with one catalog gives it under any name, since engines send all sorts.
  if (warehouse && warehouse !== catalog.prefix && !warehouse.includes("/"))
    throw new Error(`There is no catalog ${warehouse}. Take ?warehouse= out of the address to open ${catalog.prefix}.`);
}

/**
 * The token lasts as long as the browser's tab.
 * @param {string} secret A token, or an OAuth2 client's `ID:SECRET`.
 */
export async function signIn(secret) {
  for (const key of ["token", "renewal"]) sessionStorage.removeItem(key);
  if (!/^[!-~]+$/.test(secret)) throw new Error("A token has only letters, digits and punctuation. Copy it again.");
  const [id, password] = secret.split(":");
  let token = secret;
  if (password) {
    const body = new URLSearchParams({ grant_type: "client_credentials", client_id: id, client_secret: password });
    token = (await send("oauth/tokens", { method: "POST", body })).access_token;
  }
  sessionStorage.setItem("token", token);
  session = "new";
  await connect();
}

/**
 * Starts a statement, which is cancelled on the server if the signal fires or the page is left.
 * @param {string} path
 * @param {object} request
 * @param {AbortSignal} [signal]
 */
export async function cancellable(path, request, signal) {
  signal?.throwIfAborted();
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let timer = 0;
  // It is repeated, since it may overtake the statement.
  const cancel = () => {
    send(`${catalog.prefix}/tarn/sql/${id}`, { method: "DELETE", keepalive: true }).catch(() => clearTimeout(timer));
    timer = setTimeout(cancel, 500);
  };
  signal?.addEventListener("abort", cancel);
  addEventListener("pagehide", cancel);
  try {
    return await post(path, { ...request, id });
  } catch (error) {
    if (error instanceof Unanswered) cancel();
    throw error;
  } finally {
    signal?.removeEventListener("abort", cancel);
    removeEventListener("pagehide", cancel);
    clearTimeout(timer);
  }
}

/**
 * @param {string} sql
 * @param {{rows?: number, signal?: AbortSignal, inSession?: boolean}} options In the editor's session, settings,
 *   temporary tables and a transaction last from one call to the next.
 * @returns {Promise<Result>}
 */
export async function run(sql, { rows = 1000, signal, inSession = false } = {}) {
  try {
    const result = await cancellable("tarn/sql", { sql, "max-rows": rows, session: inSession ? session : "" }, signal);
    if (inSession) session = result.session ?? session;
    return result;
  } catch (error) {
    if (error instanceof SessionEnded && inSession) session = "new";
    throw error;
  }
}

/** It starts the queries with which the console draws its pages, so that they can be told apart in the statement log. */
export const OWN_QUERY = "/* console */ ";

/**
 * @param {string} sql
 * @param {AbortSignal} [signal]
 */
export function query(sql, signal) {
  return run(OWN_QUERY + sql, { rows: 100_000, signal });
}

/**
 * A query's rows, each with its values under the names of their columns. NULL is the empty text.
 * @param {string} sql
 * @param {AbortSignal} [signal]
 * @returns {Promise<Record<string, string>[]>}
 */
export async function records(sql, signal) {
  const { columns, rows } = await query(sql, signal);
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i] ?? ""])));
}
