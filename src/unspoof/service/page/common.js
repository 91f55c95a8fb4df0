// Calling the service, and putting its answers into words.
export const element = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));

export const TITLES = { live: "Live", attack: "Attack", undecided: "Undecided", error: "Error" };
const ATTACKS = { screen: "a screen", print: "a print", mask: "a mask", artwork: "a drawing or painting" };

const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

export function explanation({ verdict, hint, reason, attack_type: kind }) {
  if (verdict === "attack" && (kind || !reason)) return `This looks like ${ATTACKS[kind] ?? "a print or a screen"}.`;
  return hint ?? (reason ? sentence(reason.replaceAll(/(?<=[a-z])_(?=[a-z])/g, " ")) : "");
}

export function write(texts) {
  for (const [id, text] of Object.entries(texts)) {
    // Unchanged text is left alone, or a screen reader would repeat it on every frame.
    if (element(id).textContent !== text) element(id).textContent = text;
  }
}

function askForKey(key) {
  const quoted = /["'“”‘’]/.test(key) ? " It has quotation marks in it: were they copied by mistake?" : "";
  write({ "key-problem": key ? `That API key is wrong.${quoted}` : "This service needs its API key." });
  element("key-form").hidden = false;
  element("key").select();
  return key ? "the API key is wrong" : "enter the API key above";
}

function refusal(status, answer, key) {
  if (status === 401) return askForKey(key);
  if (answer?.reason) return answer.reason;
  if (!status) return "the server did not answer";
  if (status === 413) return "a proxy in front of the service refused the upload as too large";
  if (status === 500) return "the service failed with status 500, and its log says why";
  return `a proxy answered with status ${status}, so the service may be down`;
}

/** The service's JSON. Every failure gives the verdict `error`, with its `status` and `reason`. */
export function call(method, path, body, signal, onUpload) {
  const key = element("key").value.trim();
  const request = new XMLHttpRequest(); // Unlike fetch, it reports an upload's progress.
  request.open(method, path);
  request.responseType = "json";
  // A header holds bytes, so the key goes as UTF-8.
  if (key) request.setRequestHeader("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`);
  if (onUpload) request.upload.onprogress = ({ loaded, total }) => onUpload(loaded / total);
  const abort = () => request.abort();
  signal?.addEventListener("abort", abort);
  return new Promise((done) => {
    request.onloadend = () => {
      signal?.removeEventListener("abort", abort);
      const { status, response } = request;
      if (status === 204 || (status === 200 && response)) return done(response);
      done({ verdict: "error", status, reason: refusal(status, response, key), faces: [] });
    };
    request.send(body);
  });
}
