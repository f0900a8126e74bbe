import { signIn } from "./api.js";
import { failure, html, note } from "./dom.js";

/** @param {() => void} onDone */
export function signInPage(onDone) {
  const secret = html("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const reason = sessionStorage.getItem("signed-out");
  sessionStorage.removeItem("signed-out");
  const problem = html("div", {}, reason && failure(`You were signed out: ${reason}`));
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    signIn(secret.value.trim()).then(onDone, (error) => problem.replaceChildren(failure(error)));
  };
  const form = html(
    "form",
    { class: "card", submit },
    html("img", { src: "console/icon.svg", alt: "", width: 48, height: 48 }),
    html("h1", {}, "Sign in to Tarn"),
    html("label", {}, "Token", secret),
    problem,
    html("button", { class: "primary" }, "Sign in"),
    note("Use a token from your administrator or identity provider, or an OAuth2 client's ID:SECRET."),
  );
  return html("main", { class: "sign-in" }, form);
}
