import { placeholders } from "./placeholders.js";

/** @param {import("../types.js").Visit} visit */
export const vars = (visit) => placeholders(visit, "var", { title: "Vars", about: "Plain text that differs between installations, such as a server's address." });
