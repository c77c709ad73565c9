// Parts of a page that follow the service.
import { get, withQuery } from "./api.js";
import { h, show } from "./dom.js";
import { linkButton, notice } from "./parts.js";

const keyOf = (element) => element.dataset.key ?? element.getAttribute("href") ?? element.getAttribute("name");

// Each element that can be told apart, under its key and how many with that key came before it.
function keyed(root) {
  const seen = new Map();
  return new Map([...root.querySelectorAll("[data-key], [href], [name]")].map((element) => {
    const key = keyOf(element);
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return [`${seen.get(key)} ${key}`, element];
  }));
}

/** Runs change, and gives the new elements the focus, opening and scrolling of those that they replace. */
export function keepingPlace(root, change) {
  const before = [...keyed(root)].map(([key, element]) =>
    ({ key, open: element.open, focused: element === document.activeElement, left: element.scrollLeft, top: element.scrollTop }));
  change();
  const after = keyed(root);
  for (const { key, open, focused, left, top } of before) {
    const element = after.get(key);
    if (open !== undefined && element) element.open = open;
    if (left || top) element?.scrollTo(left, top);
    if (focused) element?.focus({ preventScroll: true });
  }
}

/** An element that shows render(await load()), and again whenever that changes, until the signal. */
export async function live(signal, load, render, { every = 2000, isFinal } = {}) {
  const trouble = h("div.outcome");
  const content = h("div.stack");
  let shown, latest = 0, pressed = false, final = false;

  async function update(mayWait) {
    const turn = ++latest;
    const data = await load();
    const text = JSON.stringify(data);
    const selection = getSelection();
    const inUse = pressed || (!selection.isCollapsed && content.contains(selection.anchorNode));
    if (turn !== latest || text === shown || (mayWait && inUse)) return;
    shown = text;
    final = isFinal?.(data);
    keepingPlace(content, () => show(content, render(data, refresh)));
  }

  async function refresh(mayWait) {
    try {
      await update(mayWait);
      show(trouble);
    } catch (error) {
      if (!signal.aborted) show(trouble, notice("warn", `This may be out of date: ${error.message}`));
    }
  }

  async function poll() {
    if (signal.aborted || final) return;
    const started = performance.now();
    if (!document.hidden) await refresh(true);
    // The slower the service is, the less often it is asked.
    setTimeout(poll, Math.min(Math.max(every, 5 * (performance.now() - started)), 15_000));
  }

  // An element that is replaced between the press and the release gets no click.
  content.addEventListener("pointerdown", () => (pressed = true));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (pressed = false), { signal });
  await update();
  setTimeout(poll, every);
  return Object.assign(h("div.stack", trouble, content), { refresh });
}

/** A live page of a list, with links to the others. filter is the part of the page's query that the route takes. */
export function liveList({ signal, query, page }, route, filter, render) {
  const pager = (next) => (next || query.cursor) && h("nav.actions", { "aria-label": "Pages" },
    query.cursor && linkButton("Newest", withQuery(page, { ...query, cursor: "" })),
    next && linkButton("Older", withQuery(page, { ...query, cursor: next })));
  return live(signal, () => get(withQuery(route, { ...filter, limit: 50, cursor: query.cursor }), signal),
    (list, refresh) => [render(list.items, refresh), pager(list.next)]);
}
