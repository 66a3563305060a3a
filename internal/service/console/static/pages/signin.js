// Stands in for the page while nobody is signed in. The page keeps its state meanwhile.

import { card, field, linkButton } from "../parts.js";
import { session, signInWith } from "../session.js";
import { Task } from "../task.js";
import { h, holding } from "../view.js";

export function signInPage() {
  const task = new Task();
  let pasted = "";
  const submit = () => task.run(async () => {
    await signInWith(pasted);
    pasted = "";
  });
  return () => {
    const { signIn } = session.provider;
    const login = `auth/login?${new URLSearchParams({ next: location.pathname + location.hash })}`;
    const tokenBox = { type: "password", name: "token", required: true, autocomplete: "off" };
    return h("form", { class: "narrow", submit }, card("",
      h("h1", {}, "Sign in"),
      session.access.caller && h("p", {}, "Your sign-in has expired. What you have typed is kept."),
      signIn && linkButton(login, "Sign in with your company account", { primary: true }),
      field(signIn ? "Or paste a token" : "Token",
        h("input", { ...tokenBox, ...holding(pasted, (text) => (pasted = text)) }),
        "A JWT from your identity provider, or a static token. It is kept until you close this tab."),
      task.notice(),
      h("button", { class: !signIn && "primary" }, signIn ? "Use the token" : "Sign in")));
  };
}
