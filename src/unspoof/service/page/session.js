// A liveness session, with this page in the backend's role as well.
import { TITLES, call, element, explanation, write } from "./common.js";

const widget = document.querySelector("unspoof-session");
let current = null;

function show(result) {
  const score = result?.score == null ? "" : `score ${result.score.toFixed(3)}`;
  element("outcome").dataset.verdict = result?.verdict ?? "";
  write({
    "outcome-title": result ? TITLES[result.verdict] : "No result yet",
    "outcome-hint": result ? explanation(result) : "Follow the prompts, and the verdict shows here.",
    "outcome-details": [score, result?.model].filter(Boolean).join(" · "),
  });
  const groups = { "Reference image": [result?.reference_image], "Aligned face": [result?.aligned_face], "Audit images": result?.audit_images ?? [] };
  const figures = Object.entries(groups).filter(([, sources]) => sources[0]).map(([caption, sources]) => {
    const figure = document.createElement("figure");
    figure.dataset.kind = caption;
    figure.append(...sources.map((src) => Object.assign(new Image(), { src, alt: caption })));
    figure.append(Object.assign(document.createElement("figcaption"), { textContent: caption }));
    return figure;
  });
  element("pictures").replaceChildren(...figures);
  element("again").hidden = true;
}

function forget() {
  if (current) call("DELETE", `v1/sessions/${current}`);
  current = null;
}

export function reset() {
  forget();
  widget.reset();
  show(null);
}

export function again() {
  widget.scrollIntoView({ block: "nearest" });
  widget.start();
}

widget.getSession = async () => {
  forget();
  show(null);
  const session = await call("POST", "v1/sessions", element("passive").checked ? '{"prompts": 0}' : null);
  if (session.verdict === "error") {
    show(session);
    widget.texts = { no_session_help: explanation(session) };
    throw new Error(session.reason);
  }
  current = session.id;
  // This page's own address is right even behind a proxy that the service was not told of.
  return `capture${new URL(session.url).hash}`;
};

widget.addEventListener("unspoof-done", async ({ detail: { id } }) => {
  const result = await call("GET", `v1/sessions/${id}`);
  if (id !== current) return;
  forget();
  show(result);
  element("again").hidden = false;
  element("outcome").scrollIntoView({ block: "nearest" });
});
widget.addEventListener("unspoof-failed", forget);
element("again").onclick = again;
show(null);
