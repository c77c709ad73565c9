// @ts-nocheck
import { form, submitButton } from "../actions.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { checkbox, field, input } from "../forms.js";
import { card, notice } from "../parts.js";
import { keepToken } from "../session.js";
import { brand } from "../shell.js";

export function signIn(reason, onSignedIn) {
  const secret = input("token", "", { type: "password", required: true, autocomplete: "current-password" });
  const lasting = checkbox("lasting", "Stay signed in on this browser");
  async function submit() {
    const bearer = secret.value.trim().replace(/^Bearer\s+/i, "");
    const invalid = new Error("That token is not valid. Check that you copied all of it.");
    if (!/^[ -~]+$/.test(bearer)) throw invalid; // it could not go in a header
    await call("GET", "v1/me", { bearer }).catch((error) => Promise.reject(error.status === 401 ? invalid : error));
    keepToken(bearer, lasting.control.checked);
    await onSignedIn();
  }
  const hint = ["The admin's is in ", h("code", "admin.token"), " in the data folder, unless ", h("code", "POLLEN_ADMIN_TOKEN"), " is set. A client gets one from the admin."];
  return h("main.sign-in",
    h("div.brand", brand()),
    card(null, h("h1", "Sign in"), reason && notice("warn", reason), form([field("Token", secret, hint), lasting], submitButton("Sign in"), submit)));
}
