// Whose token a tab uses. A tab keeps the token that it first saw, so a sign-in elsewhere never changes whom it acts as.

const tokenKey = "pollen-token", signOutsKey = "pollen-sign-outs";

/** Changes at each sign-out in any tab. A tab that was asleep meanwhile sees that it has. */
const signOuts = () => localStorage.getItem(signOutsKey) ?? "";

/** @returns {string | null} */
export function token() {
  const own = sessionStorage.getItem(tokenKey);
  if (own !== null) return sessionStorage.getItem(signOutsKey) === signOuts() ? own : null;
  const lasting = localStorage.getItem(tokenKey);
  if (lasting) keepToken(lasting, false);
  return lasting;
}

/**
 * Keeps a token for this tab and, if lasting, for the tabs that are opened later.
 * @param {string} text
 * @param {boolean} lasting
 */
export function keepToken(text, lasting) {
  sessionStorage.setItem(tokenKey, text);
  sessionStorage.setItem(signOutsKey, signOuts());
  if (lasting) localStorage.setItem(tokenKey, text);
}

/** Forgets a token that the service has refused. The tab does not fall back on another's. */
export function forgetToken() {
  if (localStorage.getItem(tokenKey) === token()) localStorage.removeItem(tokenKey);
  sessionStorage.setItem(tokenKey, "");
}

/** Signs out of every tab. */
export function signOutEverywhere() {
  sessionStorage.removeItem(tokenKey);
  localStorage.removeItem(tokenKey);
  localStorage.setItem(signOutsKey, String(Date.now()));
}

/** @param {(text: string | null) => void} react Gets the token that this tab had when another tab signs out. */
export function onSignOutElsewhere(react) {
  addEventListener("storage", ({ key }) => {
    if (key !== signOutsKey) return;
    const had = sessionStorage.getItem(tokenKey);
    sessionStorage.removeItem(tokenKey);
    react(had);
  });
}
