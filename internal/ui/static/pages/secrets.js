import { placeholders } from "./placeholders.js";

/** @param {import("../types.js").Visit} visit */
export const secrets = (visit) => placeholders(visit, "secret", { title: "Secrets", about: "Passwords and keys. Nodes can use them, and nobody can read them back." });
