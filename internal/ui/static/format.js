// @ts-nocheck
// Numbers, times and lengths of time, for reading.
import { h } from "./dom.js";

export const count = (n) => n.toLocaleString("en");

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

// What the service advises a program to call, and what a person on these pages does in its place.
const advice = [
  [/; change it with PUT$/, ""],
  [/with POST \/v1\/(secrets|vars|users)\b/, "under Settings"],
  [/; bring it back with POST \/v1\/clients\/.*$/, "; restore or purge it under Clients"],
  [/; see GET \/v1\/runs\S*$/, ""],
];

/** A message of the service, for a person. It starts in lower case there, to fit after a position. */
export function sentence(message) {
  const text = advice.reduce((said, [forPrograms, forPeople]) => said.replace(forPrograms, forPeople), message);
  return /^[a-z]+ /.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
}

export function duration(ms) {
  if (ms < 1) return `${Math.round(ms * 1000)} µs`;
  if (ms < 1000) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(1))} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** Milliseconds since the epoch, with the fraction that Date drops. */
export const instant = (text) => Date.parse(text) + Number(`0.${/\.\d{3}(\d+)/.exec(text)?.[1] ?? 0}`);

export const clock = (date, seconds = true) =>
  date.toLocaleTimeString([], { hourCycle: "h23", hour: "2-digit", minute: "2-digit", second: seconds ? "2-digit" : undefined });

/** A local time, with its date unless that is today. */
export function timeText(text) {
  const date = new Date(text);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clock(date) : `${date.toLocaleDateString([], { month: "short", day: "numeric" })}, ${clock(date)}`;
}

export const time = (text) => text && h("time", { datetime: text, title: text }, timeText(text));
