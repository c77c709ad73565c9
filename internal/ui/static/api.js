// @ts-nocheck
// Calls the service's routes with the user's token.
import { sentence } from "./format.js";
import { parse } from "./json.js";
import { token } from "./session.js";

/** A refusal by the service. Its status is 0 if there was no answer. */
export class Problem extends Error {
  /** @param {{status: number, detail: string, errors?: import("./types.js").Mistake[], node?: string}} answer */
  constructor({ status, detail, errors, node }) {
    // A detail that lists mistakes starts each with a file name and a position, which is for editors.
    super(errors?.length ? errors.map(({ message }) => sentence(message)).join("\n") : detail);
    Object.assign(this, { status, mistakes: errors ?? [], node });
  }
}

/** A template tag that escapes each value as one part of a path: path`v1/runs/${id}`. */
export const path = (texts, ...values) => String.raw(texts, ...values.map(encodeURIComponent));

/** Adds to an address the values that are not empty. */
export function withQuery(address, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  return query.size ? `${address}?${query}` : address;
}

const unanswered = (signal) => (error) => Promise.reject(signal?.aborted ? error : new Problem({ status: 0, detail: "The service does not answer." }));

let signInAgain;

/** @param {() => Promise<void>} ask Is called when the token is refused. If it resolves, the request is sent again. */
export const whenRefused = (ask) => void (signInAgain = ask);

async function send(method, address, options) {
  const { body, type = "application/json", accept = "application/json", signal, bearer, id, etag } = options;
  const used = bearer ?? token();
  const headers = { Authorization: `Bearer ${used}`, Accept: accept, ...(id && { "Idempotency-Key": id }), ...(etag && { "If-Match": etag }) };
  if (body !== undefined) headers["Content-Type"] = type;
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const response = await fetch(address, { method, headers, signal, cache: "no-store", body: text }).catch(unanswered(signal));
  if (response.ok) return response;
  if (response.status === 401 && bearer === undefined) {
    if (used === token() || !token()) await signInAgain();
    return send(method, address, options);
  }
  const fromService = response.headers.get("Content-Type") === "application/problem+json";
  throw new Problem(fromService ? await response.json() : { status: response.status, detail: `The answer was ${response.status} ${response.statusText}.` });
}

/**
 * Sends a request. A body that is a string goes as it is. id is sent as Idempotency-Key, and etag as If-Match.
 * @param {string} method
 * @param {string} address
 * @param {{body?: unknown, type?: string, signal?: AbortSignal, bearer?: string, id?: string, etag?: string}} [options]
 * @returns {Promise<any>}
 */
export async function call(method, address, options = {}) {
  const text = await (await send(method, address, options)).text().catch(unanswered(options.signal));
  return text ? parse(text) : null;
}

/** Posts a request, and yields each line of its answer as it comes. */
export async function* stream(address, body, signal) {
  const response = await send("POST", address, { body, signal, accept: "application/x-ndjson" });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read().catch(unanswered(signal))).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map(parse);
  }
}

export const get = (address, signal) => call("GET", address, { signal });

export const post = (address, body, signal) => call("POST", address, { body, signal });

/** @type {(definition: any) => string} A client is named by its id, and a grant by its client. */
export const nameOf = (definition) => definition.name ?? definition.id ?? definition.client_id;

/** Every item of a list of definitions, by name. */
export async function getAll(address, signal) {
  const items = [];
  let cursor = "";
  do {
    const page = await get(withQuery(address, { limit: 1000, cursor }), signal);
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items.sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
}
