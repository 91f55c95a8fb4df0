// The quick check: a camera's frames one by one, or a file.
import { TITLES, call, element, explanation, pause, write } from "./common.js";
import { draw } from "./overlay.js";

const [stage, camera, still, overlay, explain, progress] = ["stage", "camera", "still", "overlay", "explain", "progress"].map(element);

const FRAME_GAP_MS = 150;
const VERDICT_MS = 900; // How long after its frame was taken a verdict may stay on screen.
const BUSY_TRIES = 4;
const CAMERA_HELP = {
  NotAllowedError: "The camera is blocked. Select the icon beside the address bar, allow the camera, and try again.",
  NotFoundError: "Connect a camera, or choose a file.",
  NotReadableError: "Close other apps that use the camera, and try again.",
};

// Starting anything new aborts what came before, so a late answer is never shown.
let activity = new AbortController();
let repeat = null;
let drawn = null;

function begin(action) {
  activity.abort();
  activity = new AbortController();
  repeat = action;
  camera.srcObject?.getTracks().forEach((track) => track.stop());
  camera.srcObject = null;
  for (const id of ["camera", "still", "progress", "cancel", "retry"]) element(id).hidden = true;
  stage.classList.remove("mirrored");
  write({ toggle: "Start camera" });
  element("invitation").hidden = false;
  mark(null);
  say(null, action ? "Checking…" : "Ready");
  return activity.signal;
}

export const reset = () => begin(null);
export const again = () => repeat?.();

function say(verdict, title, hint = "", details = "") {
  element("answer").dataset.verdict = verdict ?? "";
  write({ verdict: title, hint, details });
}

function mark(answer, size) {
  drawn = answer && [answer, size];
  overlay.hidden = !answer;
  if (answer) draw(overlay, answer, size, explain.checked);
}

function report(answer, name = "") {
  const live = answer.frames?.filter((frame) => frame.verdict === "live").length;
  const details = [
    name,
    // Beside a failed gate, a high score would only mislead.
    answer.score == null || (answer.verdict === "undecided" && answer.reason !== "uncertain") ? "" : `score ${answer.score.toFixed(3)}`,
    answer.frames ? `${live} of ${answer.frames.length} frames live` : "",
  ];
  say(answer.verdict, TITLES[answer.verdict], explanation(answer), details.filter(Boolean).join(" · "));
}

async function upload(file, signal) {
  let uploaded = null;
  const clock = setInterval(() => {
    if (uploaded && !signal.aborted) write({ details: `${file.name} · ${Math.round((performance.now() - uploaded) / 1000)} s` });
  }, 1000);
  // A Blob has no type, so the browser's guess from the file's name is not sent.
  const answer = await call("POST", "v1/check?evidence=true&preview=true", new Blob([file]), signal, (share) => {
    uploaded = share < 1 ? null : performance.now();
    if (uploaded) progress.removeAttribute("value");
    else progress.value = share;
    say(null, uploaded ? "Checking…" : "Uploading…", "", file.name);
  });
  clearInterval(clock);
  return answer;
}

async function checkFile(file) {
  const signal = begin(() => checkFile(file));
  progress.hidden = element("cancel").hidden = false;
  let answer = await upload(file, signal);
  for (let tries = 1; answer.status === 503 && tries < BUSY_TRIES && !signal.aborted; tries++) {
    say(null, "Waiting…", "The service is busy. Trying again in a moment.", file.name);
    await pause(1000 * tries);
    if (!signal.aborted) answer = await upload(file, signal);
  }
  if (signal.aborted) return;
  progress.hidden = element("cancel").hidden = true;
  element("retry").hidden = !(answer.status === 0 || answer.status === 408 || answer.status >= 500);
  // The server's own picture, as browsers cannot show every format, or turn some differently.
  if (answer.preview) {
    still.src = answer.preview.image;
    still.hidden = false;
    element("invitation").hidden = true;
    mark(answer, answer.preview.size);
  }
  report(answer, file.name);
}

export function checkFiles(files) {
  if (files.length === 1) return checkFile(files[0]);
  reset();
  say("error", "One at a time", `${files.length} files were dropped, and none was checked.`);
}

async function startCamera() {
  const signal = begin(startCamera);
  try {
    if (!navigator.mediaDevices) throw new Error("Browsers open a camera only on HTTPS or localhost.");
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: 640 } });
    if (signal.aborted) return stream.getTracks().forEach((track) => track.stop());
    camera.srcObject = stream;
    camera.hidden = false;
    element("invitation").hidden = true;
    stage.classList.add("mirrored");
    write({ toggle: "Stop camera" });
    await camera.play();
    await watch(stream, signal);
  } catch (error) {
    if (signal.aborted) return;
    reset();
    say("error", "No camera", CAMERA_HELP[error.name] ?? error.message);
  }
}

function expire(signal) {
  if (signal.aborted) return;
  mark(null);
  say(null, "Checking…", "Waiting for the camera and the server.");
}

async function watch(stream, signal) {
  const frame = document.createElement("canvas");
  const ended = new Promise((done) => (stream.getVideoTracks()[0].onended = done));
  let expiry;
  while (stream.active) {
    // A frozen camera gives no new frame, so its last verdict expires.
    await Promise.race([ended, new Promise((done) => camera.requestVideoFrameCallback(done))]);
    if (!stream.active) break;
    const taken = performance.now();
    Object.assign(frame, { width: camera.videoWidth, height: camera.videoHeight });
    frame.getContext("2d").drawImage(camera, 0, 0);
    const blob = await new Promise((done) => frame.toBlob(done, "image/jpeg", 0.92));
    const answer = await call("POST", `v1/check?evidence=${explain.checked}`, blob, signal);
    if (signal.aborted) return;
    const [left, failed] = [VERDICT_MS - (performance.now() - taken), answer.verdict === "error"];
    clearTimeout(expiry);
    if (left <= 0 && !failed) {
      expire(signal);
      continue;
    }
    if (!failed) expiry = setTimeout(expire, left, signal);
    mark(answer, [frame.width, frame.height]);
    report(answer);
    if (answer.status === 401) return;
    await pause(failed ? 1000 : FRAME_GAP_MS);
  }
  throw new Error("The camera was disconnected. Connect it, and start it again.");
}

element("toggle").onclick = () => (camera.srcObject ? reset() : startCamera());
element("choose").onclick = () => element("file").click();
element("cancel").onclick = () => {
  reset();
  element("choose").focus();
};
element("retry").onclick = again;
element("file").onchange = ({ target }) => {
  if (target.files[0]) checkFile(target.files[0]);
  target.value = "";
};
explain.onchange = () => {
  element("legend").hidden = !explain.checked;
  if (drawn) mark(...drawn);
};
