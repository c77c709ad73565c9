// The event that a rule is tried on: one that its topic keeps, or one that the user types.
import { get, path } from "../api.js";
import { codeArea } from "../code-area.js";
import { h, show } from "../dom.js";
import { timeText } from "../format.js";
import { field, select } from "../forms.js";
import { parseObject, pretty } from "../json.js";
import { live } from "../live.js";
import { notice } from "../parts.js";

/** @import { Json, Visit } from "../types.js" */

const listedAtOnce = 25, mostListed = 200;

/**
 * @param {Visit} visit Its query may name the event to start with, by topic and position.
 * @param {() => void} onChange
 */
export function samplePicker({ me, query, signal }, onChange) {
  const text = codeArea("sample", "", { placeholder: '{"type": "order", "total": 120}' });
  const textField = field("Event", text, "Change it freely; it is not sent to the topic.");
  const topicChoice = h("div.outcome"), eventChoice = h("div.outcome");
  /** @type {string[]} */
  let topics = [];
  /** @type {string | undefined} */
  let topic;
  /** @type {string | undefined} */
  let time;
  let edited = false, watch = new AbortController(), loading = Promise.resolve();
  text.area.addEventListener("input", () => ((edited = true), onChange()));

  /** @param {Json} [item] */
  function use(item) {
    [time, edited] = [item?.time, false];
    text.setText(item ? pretty(item.event) : "");
  }

  /** @type {(name: string, bound: AbortSignal) => Promise<void>} */
  async function offerEventsOf(name, bound) {
    /** @type {Map<string, Json>} By position, since two events may have one message id. */
    const items = new Map();
    const choice = select("recent", [], undefined, { onchange: () => (use(items.get(choice.value)), onChange()) });
    const choiceField = field(`Events on ${name}`, choice), events = path`v1/topics/${name}/events`;
    /** @param {Json[]} newest They go on top, and the one that is chosen stays chosen. */
    function offer(newest) {
      const chosen = choice.value, fresh = newest.filter(({ event, position }) => event && !items.has(position));
      for (const item of fresh) items.set(item.position, item);
      choice.prepend(...fresh.map((item) => h("option", { value: item.position }, `${timeText(item.time)} · ${item.message_id.slice(0, 80)}`)));
      for (const option of [...choice.options].slice(mostListed).filter(({ value }) => value !== chosen)) (items.delete(option.value), option.remove());
      choice.value = chosen;
      choiceField.hidden = !items.size;
    }
    const isAsked = query.position && name === (query.topic ?? topics[0]);
    const asked = isAsked && await get(events + path`/${query.position}`, bound).catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
    if (asked?.event) (offer([asked]), (choice.value = asked.position));
    if (!edited) use(asked?.event ? asked : undefined);
    const why = asked ? "The topic drops the event that you chose, so no rule sees it." : "The topic no longer keeps the event that you chose.";
    show(eventChoice, isAsked && !asked?.event && notice("warn", why), choiceField);
    let loaded = false;
    await live(bound, (poll) => get(`${events}?limit=${listedAtOnce}`, poll), (list) => {
      offer(list.items);
      if (!isAsked && !edited && !choice.value && items.size) {
        choice.selectedIndex = 0;
        use(items.get(choice.value));
        if (loaded) onChange();
      }
      loaded = true;
      return null;
    }, { every: 3000 });
  }

  /** @param {string | undefined} name */
  function turnTo(name) {
    watch.abort();
    const { signal: ended } = (watch = new AbortController());
    topic = name;
    show(eventChoice);
    if (!edited) use();
    const isReadable = name && me.topics.some((known) => known.name === name && known.read);
    loading = !isReadable ? Promise.resolve() : offerEventsOf(name, AbortSignal.any([signal, ended])).catch((error) => {
      if (ended.aborted) return;
      topic = undefined; // so that the next check tries again
      throw error;
    });
  }

  return {
    element: h("div.stack.sample", topicChoice, eventChoice, textField),

    /**
     * Offers the events of a rule's topics.
     * @param {string[]} names
     * @returns {Promise<boolean>} Whether the event may have changed.
     */
    async follow(names) {
      const wanted = [topic, query.topic, names[0]].find((name) => name && names.includes(name)), turns = wanted !== topic;
      if (names.join() !== topics.join() || turns) {
        topics = names;
        const choice = select("sample topic", names, wanted, { onchange: () => (turnTo(choice.value), onChange()) });
        show(topicChoice, names.length > 1 && field("From the topic", choice));
      }
      if (turns) turnTo(wanted);
      const before = text.area.value;
      await loading;
      return turns || before !== text.area.value;
    },

    /** The event with its topic and time, or nothing if the text is not one. */
    read() {
      textField.complain();
      try {
        return text.area.value.trim() ? { event: parseObject(text.area.value), topic, time } : {};
      } catch (error) {
        textField.complain(error.message);
        return {};
      }
    },
  };
}
