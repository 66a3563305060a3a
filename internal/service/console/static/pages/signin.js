import { call, token } from "../api.js";
import { h } from "../dom.js";
import { labelled } from "../form.js";
import { attempt, card } from "../parts.js";

/** @param {() => void} signedIn */
export function signInPage(signedIn) {
  document.title = "Sign in · Slipway";
  const errors = h("div");
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  const submit = attempt(errors, async () => {
    token.set(input.value.trim().replace(/^Bearer /i, ""));
    await call("GET", "teams").catch((error) => {
      token.set("");
      throw error;
    });
    signedIn();
  });
  return h("form", { class: "narrow", submit }, card("",
    h("h1", {}, "Sign in"),
    token.get() && h("p", {}, "Your token is no longer accepted. It may have expired."),
    labelled("token", { description: "A JWT from your identity provider, or a static token. It is kept until you close this tab." }, input),
    errors,
    h("button", { class: "primary" }, "Sign in")));
}
