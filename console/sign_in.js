// Signing in with a token, or with an identity provider by OAuth2's code flow with PKCE.

import { redeem, send, signIn } from "./api.js";
import { failure, html, note } from "./dom.js";

const REDIRECT = location.origin + location.pathname;

/** @param {ArrayBuffer} bytes */
function base64Url(bytes) {
  const text = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** @param {{issuer: string, url: string}} provider */
async function leaveFor({ issuer, url }) {
  const [state, verifier] = [0, 1].map(() => base64Url(crypto.getRandomValues(new Uint8Array(32)).buffer));
  const challenge = base64Url(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier)));
  sessionStorage.setItem("signing-in", JSON.stringify({ issuer, state, verifier, page: location.href }));
  location.assign(`${url}&${new URLSearchParams({ redirect_uri: REDIRECT, state, code_challenge: challenge })}`);
}

/** If a provider has just sent the browser back, this takes its answer and returns to the page that was asked for. */
export async function finishSigningIn() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return;
  const { issuer, state, verifier, page } = JSON.parse(sessionStorage.getItem("signing-in") ?? "{}");
  sessionStorage.removeItem("signing-in");
  history.replaceState(null, "", page ?? REDIRECT);
  try {
    if (answer.get("state") !== state || (answer.get("iss") ?? issuer) !== issuer)
      throw new Error("That sign-in did not start in this tab. Try again.");
    const code = answer.get("code");
    if (!code) throw new Error(`The provider refused: ${answer.get("error_description") ?? answer.get("error")}`);
    await redeem({ grant_type: "authorization_code", code, code_verifier: verifier, redirect_uri: REDIRECT, issuer });
  } catch (error) {
    sessionStorage.setItem("signed-out", /** @type {Error} */ (error).message);
  }
}

/**
 * @param {() => void} onDone
 * @param {string} refusal Why the server would not take the tab's token, if it has one.
 */
export function signInPage(onDone, refusal) {
  const secret = html("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const reason = sessionStorage.getItem("signed-out") ?? (sessionStorage.getItem("token") && refusal);
  sessionStorage.removeItem("signed-out");
  const problem = html("div", {}, reason && failure(reason));
  const fail = (/** @type {Error} */ error) => problem.replaceChildren(failure(error));
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    signIn(secret.value.trim()).then(onDone, fail);
  };
  const providers = html("div", { class: "providers" });
  send("oauth/providers", {}, false).then((/** @type {{issuer: string, url: string}[]} */ all) => {
    for (const provider of all) {
      const click = () => leaveFor(provider).catch(fail);
      const name = all.length > 1 ? provider.issuer.replace(/^\w+:\/\//, "") : "your company's account";
      providers.append(html("button", { type: "button", class: "primary", click }, `Sign in with ${name}`));
    }
  }, fail);
  const form = html(
    "form",
    { class: "card", submit },
    html("img", { src: "console/icon.svg", alt: "", width: 48, height: 48 }),
    html("h1", {}, "Sign in to Tarn"),
    providers,
    html("label", {}, "Token", secret),
    problem,
    html("button", {}, "Sign in"),
    note("Use a token from your administrator or identity provider, or an OAuth2 client's ID:SECRET."),
  );
  return html("main", { class: "sign-in" }, form);
}
