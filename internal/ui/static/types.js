// The types that the pages share. Nothing imports this file at run time.

/** @typedef {any} Json What the service sent. /openapi.json describes each shape. */

/** @typedef {Node | string | number | false | null | undefined | Content[]} Content What an element may be given as children. */

/** @typedef {"read" | "send" | "operate" | "author" | "own"} Ability */

/**
 * @typedef {object} Me The answer of GET /v1/me.
 * @property {string} client
 * @property {string} by The token's name, or the person's address.
 * @property {string} role
 * @property {Ability[]} may
 * @property {{client: string, role: string}[]} [clients] Those of which a signed-in person is a member.
 * @property {string} [expires_at]
 * @property {boolean} admin
 * @property {string} version
 * @property {{name: string, read: boolean, write: boolean, built_in: boolean}[]} topics
 */

/**
 * @typedef {object} Visit One showing of a page.
 * @property {string} name What the address names, such as a rule. It is empty on a list.
 * @property {Record<string, string>} query
 * @property {string} page The address without its query.
 * @property {Me} me
 * @property {(ability: Ability) => boolean} may Whether the signed-in role has an ability.
 * @property {AbortSignal} signal Ends when the user leaves the page.
 * @property {(address: string) => void} go Opens a page or reloads this one, unless the user has left.
 */

/** @typedef {{file?: string, line?: number, column?: number, message: string}} Mistake */

export {};
