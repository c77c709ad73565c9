// @ts-nocheck
// The event that a rule is tried on: a recent one of its topic, or one that the user types.
import { get, path } from "../api.js";
import { codeArea } from "../code-area.js";
import { h, show } from "../dom.js";
import { timeText } from "../format.js";
import { field, select } from "../forms.js";
import { parseObject, pretty } from "../json.js";

export function samplePicker(me, wantedID, signal, onChange) {
  const text = codeArea("sample", "", { placeholder: '{"type": "order", "total": 120}' });
  const textField = field("Event", text, "Change it freely; it is not sent to the topic.");
  const choice = h("div.outcome");
  let topic, loading, time, edited = false;
  text.area.addEventListener("input", () => ((edited = true), onChange()));

  async function load(name) {
    const readable = me.topics.some((known) => known.name === name && known.read);
    const { items } = readable ? await get(path`v1/topics/${name}/events?limit=100`, signal) : { items: [] };
    if (name !== topic) return;
    const events = items.filter(({ event }) => event);
    const use = (i) => ((time = events[i]?.time), (edited = false), text.setText(events[i] ? pretty(events[i].event) : ""));
    const first = Math.max(0, events.findIndex(({ message_id: id }) => id === wantedID));
    const options = events.map((item, i) => [String(i), `${timeText(item.time)} · ${item.message_id.slice(0, 80)}`]);
    const onchange = ({ target }) => (use(target.value), onChange());
    show(choice, events.length > 0 && field(`Recent events on ${name}`, select("recent", options, String(first), { onchange })));
    if (!edited) use(first);
  }

  return {
    element: h("div.stack.sample", choice, textField),

    /** Offers the events of a topic, unless it does already. */
    follow(name) {
      if (name !== topic) loading = load((topic = name)).catch((error) => ((topic = undefined), Promise.reject(error)));
      return loading;
    },

    /** The event and its time, or nothing if the text is not one. */
    read() {
      textField.complain();
      try {
        return text.area.value.trim() ? { event: parseObject(text.area.value), time } : {};
      } catch (error) {
        textField.complain(error.message);
        return {};
      }
    },
  };
}
