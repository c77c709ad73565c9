// What a run or one of its steps is waiting for, in words.
import { h } from "../dom.js";
import { plural, time } from "../format.js";
import { link, to } from "../parts.js";

/** @import { Content, Json } from "../types.js" */

/** @type {(wait: Json) => Content} */
const deadline = ({ until }) => until && [", until ", time(until), " at the latest"];

/** @type {(wait: Json) => Content} */
const keyOf = ({ key }) => (key ? ["the key ", h("code", key)] : "the workflow");

/** @type {Record<string, (wait: Json, run: Json) => Content>} */
const phrases = {
  event: (wait) => [
    "an event", wait.topic && [" on ", link("topic", wait.topic)], wait.match && [" that matches ", h("code", wait.match)],
    wait.key && [", whose ", h("code", wait.key), " is ", h("code", wait.equals)], deadline(wait)],
  approval: (wait) => [wait.approval ? h("a", { href: to.approval(wait.approval.id) }, "an approval") : "an approval", deadline(wait)],
  child: ({ child, until }, run) => [
    !child ? "a run that it has started" : child.owner === run.owner ? h("a", { href: to.run(child.id) }, `its run of ${child.workflow}`) : `its run of ${child.owner}'s ${child.workflow}`,
    deadline({ until })],
  sleep: ({ until }) => ["the end of its sleep, at ", time(until)],
  retry: ({ until }) => ["its next attempt, at ", time(until)],
  server: ({ until }) => ["the end of a pause that the server asked for, at ", time(until)],
  turn: ({ connection, until }) => ["its turn on the connection ", link("connection", connection), ", at about ", time(until)],
  pool: ({ pool, slots }) => ["a slot in the pool ", h("a", { href: "#/pools" }, pool), slots ? `, which has ${plural(slots, "slot")}` : ", which is paused"],
  concurrency: (wait) => ["another run to end, since ", keyOf(wait), " is at its concurrency limit"],
  throttle: (wait) => ["its throttle, which allows ", keyOf(wait), " no more starts for now"],
};

/** @type {(wait: Json, run: Json) => Content} It follows "waits for". */
export const waitText = (wait, run) => phrases[wait.for]?.(wait, run) ?? wait.text;
