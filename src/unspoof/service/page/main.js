const element = (id) => document.getElementById(id);
const [stage, camera, still, boxes, explain] = ["stage", "camera", "still", "boxes", "explain"].map(element);

const TITLES = { live: "Live", attack: "Attack", undecided: "Undecided", error: "Error" };
const COLOURS = { live: "#22c55e", attack: "#ef4444", undecided: "#eab308" };
const FRAME_GAP_MS = 150;
const VERDICT_MS = 900; // How long after its frame was taken a verdict may stay on screen.

// Starting anything new aborts what came before, so a late answer is never shown.
let activity = new AbortController();
let repeat = null;

function begin(again) {
  activity.abort();
  activity = new AbortController();
  repeat = again;
  camera.srcObject?.getTracks().forEach((track) => track.stop());
  camera.srcObject = null;
  URL.revokeObjectURL(still.src);
  camera.hidden = still.hidden = true;
  stage.classList.remove("mirrored");
  element("toggle").textContent = "Start camera";
  element("invitation").hidden = Boolean(again);
  drawBoxes([], 0, 0);
  say(null, again ? "Checking…" : "Ready");
  return activity.signal;
}

function say(verdict, title, hint = "", details = "") {
  element("answer").dataset.verdict = verdict ?? "";
  for (const [id, text] of Object.entries({ verdict: title, hint, details })) {
    // Unchanged text is left alone, or a screen reader would repeat it on every frame.
    if (element(id).textContent !== text) element(id).textContent = text;
  }
}

function report(answer, name = "") {
  const attack = answer.verdict === "attack" ? "This looks like a print or a screen." : "";
  const live = answer.frames?.filter((frame) => frame.verdict === "live").length;
  const details = [
    name,
    answer.score == null ? "" : `score ${answer.score.toFixed(3)}`,
    answer.frames ? `${live} of ${answer.frames.length} frames live` : "",
  ];
  const hint = answer.hint ?? answer.reason ?? attack;
  say(answer.verdict, TITLES[answer.verdict], hint, details.filter(Boolean).join(" · "));
}

function drawBoxes(faces, width, height) {
  Object.assign(boxes, { width, height });
  const pen = boxes.getContext("2d");
  pen.lineWidth = Math.max(width, height) / 160;
  for (const face of faces) {
    pen.strokeStyle = COLOURS[face.verdict];
    pen.strokeRect(...face.box);
  }
}

async function send(blob, withHeatMap, signal) {
  const body = new FormData();
  body.append("file", blob, "upload");
  const key = element("key").value.trim();
  try {
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    const response = await fetch(`v1/check?explain=${withHeatMap}`, { method: "POST", body, headers, signal });
    if (response.status !== 401) return await response.json();
    element("key-form").hidden = false;
    return { verdict: "error", reason: "Enter the API key below.", locked: true, faces: [] };
  } catch {
    return { verdict: "error", reason: "The server did not answer.", faces: [] };
  }
}

async function showStill(url, signal) {
  still.src = url;
  const shown = await still.decode().then(() => true, () => false);
  if (!signal.aborted) still.hidden = !shown;
  return shown;
}

async function checkFile(file) {
  const signal = begin(() => checkFile(file));
  const shown = await showStill(URL.createObjectURL(file), signal);
  // For a video, or a format that the browser cannot show, the server draws the picture.
  const answer = await send(file, explain.checked || !shown, signal);
  if (signal.aborted) return;
  if (answer.heat_map) {
    URL.revokeObjectURL(still.src);
    await showStill(answer.heat_map, signal);
  } else if (shown) drawBoxes(answer.faces, still.naturalWidth, still.naturalHeight);
  if (!signal.aborted) report(answer, file.name);
}

async function startCamera() {
  const signal = begin(startCamera);
  try {
    if (!navigator.mediaDevices) throw new Error("it needs HTTPS or localhost");
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: 640 } });
    if (signal.aborted) return stream.getTracks().forEach((track) => track.stop());
    camera.srcObject = stream;
    camera.hidden = false;
    element("toggle").textContent = "Stop camera";
    await camera.play();
    await watch(stream, signal);
  } catch (error) {
    if (signal.aborted) return;
    begin(null);
    say("error", "No camera", `The camera did not start: ${error.message}.`);
  }
}

function expire(signal) {
  if (signal.aborted) return;
  drawBoxes([], 0, 0);
  still.hidden = true;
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
    const answer = await send(blob, explain.checked, signal);
    if (signal.aborted) return;
    const left = VERDICT_MS - (performance.now() - taken);
    if (left <= 0 && answer.verdict !== "error") continue;
    clearTimeout(expiry);
    if (answer.verdict !== "error") expiry = setTimeout(expire, left, signal);
    // The server's picture carries text, so it is not mirrored.
    stage.classList.toggle("mirrored", !answer.heat_map);
    drawBoxes(answer.heat_map ? [] : answer.faces, frame.width, frame.height);
    if (answer.heat_map) still.src = answer.heat_map;
    still.hidden = !answer.heat_map;
    report(answer);
    if (answer.locked) return;
    await new Promise((done) => setTimeout(done, answer.verdict === "error" ? 1000 : FRAME_GAP_MS));
  }
  throw new Error("it was disconnected");
}

element("toggle").onclick = () => (camera.srcObject ? begin(null) : startCamera());
element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  if (target.files[0]) checkFile(target.files[0]);
  target.value = "";
};
explain.onchange = () => camera.srcObject || repeat?.();
element("key-form").onsubmit = (event) => {
  event.preventDefault();
  repeat?.();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    const files = type === "drop" ? event.dataTransfer.files : [];
    if (files.length === 1) checkFile(files[0]);
    if (files.length > 1) {
      begin(null);
      say("error", "One at a time", `${files.length} files were dropped, and none was checked.`);
    }
  });
}
