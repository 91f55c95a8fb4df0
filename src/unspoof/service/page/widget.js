// <unspoof-session>: guides a person through a liveness session. It never learns the verdict.
// It writes no HTML and no inline style, so it works under a strict Content-Security-Policy.
(() => {
  "use strict";
  if (customElements.get("unspoof-session")) return;

  const FRAME_MS = 100;
  const FRAME_SIDE = 480; // The shorter side.
  const MAX_IN_FLIGHT = 3; // Keeps the frame rate up when answers take long to travel.
  const SLOW_MS = 2000;
  const DEAD_MS = 10000;
  const FROZEN_MS = 5000;
  const HINT_MS = 1200; // The least time that a hint stays, so that it can be read.

  const TEXTS = {
    label: "Liveness check",
    progress: "Progress",
    privacy: "Your camera is on only during the check.",
    start: "Start",
    cancel: "Cancel",
    retry: "Try again",
    restart: "Start again",
    ready: "Confirm it’s really you",
    ready_help: "Find even light, hold the camera at eye level, and follow the prompts.",
    opening: "Allow the camera",
    opening_help: "Your browser may ask for permission.",
    connecting: "Getting ready",
    connecting_help: "Put your face in the oval.",
    look_ahead: "Look straight ahead",
    turn_left: "Turn your head left",
    turn_right: "Turn your head right",
    look_up: "Tilt your head up",
    look_down: "Tilt your head down",
    slow: "The connection is slow. Please wait.",
    done: "Check complete",
    done_help: "Thank you. Your camera is now off.",
    cancelled: "Check cancelled",
    cancelled_help: "Your camera is off. Start when you are ready.",
    camera_denied: "The camera is blocked",
    camera_denied_help: "Select the icon beside the address bar, allow the camera, and try again.",
    camera_missing: "No camera found",
    camera_missing_help: "Connect a camera, or use a device that has one.",
    camera_busy: "The camera did not start",
    camera_busy_help: "Close other apps that use it, and try again.",
    camera_insecure: "The camera is not available",
    camera_insecure_help: "Open this page over HTTPS, in an up-to-date browser.",
    camera_lost: "The camera stopped",
    camera_lost_help: "Check that it is connected, stay on this page, and try again.",
    unreachable: "No connection",
    unreachable_help: "We could not reach the service. Check your connection, and try again.",
    unavailable: "The service is busy",
    unavailable_help: "Please wait a moment, and try again.",
    no_session: "The check could not start",
    no_session_help: "Please wait a moment, and try again.",
    expired: "This check has expired",
    expired_help: "Each check lasts a few minutes. Please start a new one.",
    used: "This check is already finished",
    used_help: "Each check can be used once. Please start a new one.",
  };
  const CAMERA_ERRORS = { NotAllowedError: "camera_denied", SecurityError: "camera_denied", NotFoundError: "camera_missing" };
  const SPENT = ["expired", "used"];

  const STYLE = `
    :host {
      --accent: var(--unspoof-accent, #1650d8); --surface: var(--unspoof-surface, #fff);
      --text: var(--unspoof-text, #101828); --muted: var(--unspoof-muted, #525c6e);
      --line: var(--unspoof-line, #dfe3ea); --warning: var(--unspoof-warning, #a84300);
      display: block; width: 100%; max-width: 26rem; margin-inline: auto;
    }
    :host([hidden]), [hidden] { display: none !important; }
    * { box-sizing: border-box; margin: 0; }
    section {
      display: grid; grid-template: "words" "view" "actions" / minmax(0, 1fr); gap: .75rem;
      padding: 1.5rem 1.25rem 1.1rem; border: 1px solid var(--line); border-radius: var(--unspoof-radius, 1rem);
      background: var(--surface); color: var(--text); text-align: center; line-height: 1.4; overflow-wrap: break-word;
      box-shadow: 0 1px 2px #1018280d, 0 12px 32px -16px #10182833;
    }
    .words { grid-area: words; min-height: 4.9rem; }
    h2 { font-size: 1.3rem; font-weight: 650; letter-spacing: -.015em; line-height: 1.25; outline: none; }
    .help { margin-top: .4rem; color: var(--muted); font-size: .95rem; }
    [data-state=running] .help { color: var(--warning); font-weight: 600; }

    .view { grid-area: view; position: relative; justify-self: center; width: min(100%, max(100svh - 17rem, 12rem)); aspect-ratio: 1; }
    .view > * { position: absolute; inset: 0; width: 100%; height: 100%; }
    .mirror { overflow: hidden; clip-path: ellipse(36% 45%); }
    /* Zoomed, so that a head that fills the oval leaves the model some surroundings. */
    video { width: 100%; height: 100%; object-fit: cover; transform: scale(-1.15, 1.15); opacity: 0; }
    [data-state=connecting] video, [data-state=running] video { opacity: 1; transition: opacity .4s; }
    svg { fill: none; stroke-linecap: round; stroke-linejoin: round; overflow: visible; }
    .backdrop { fill: var(--accent); opacity: .07; }
    .track { stroke: var(--line); stroke-width: 1.6; }
    .ring { stroke: var(--accent); stroke-width: 1.6; stroke-dasharray: 1 2; transition: stroke-dashoffset .35s, opacity .35s; }
    .symbol { display: none; stroke: var(--accent); stroke-width: 1.6; }
    :is([data-state=ready], [data-state=opening]) .face, [data-state=done] .sent, [data-state=failed] .alert { display: inline; }
    [data-state=failed] .backdrop { fill: var(--warning); }
    .alert { stroke: var(--warning); }

    .arrow { display: none; transform-origin: 50px 50px; --reach: 38.5px; }
    .arrow circle { fill: var(--accent); stroke: var(--surface); stroke-width: 1.4; }
    .arrow path { stroke: var(--unspoof-on-accent, #fff); stroke-width: 1.9; animation: nudge 1.1s ease-in-out infinite; }
    [data-prompt^=turn] .arrow, [data-prompt=look_up] .arrow, [data-prompt=look_down] .arrow {
      display: inline; transform: rotate(var(--turn, 0deg)) translateX(var(--reach));
    }
    [data-prompt=turn_left] .arrow { --turn: 180deg; }
    [data-prompt=look_up] .arrow { --turn: -90deg; --reach: 42.5px; }
    [data-prompt=look_down] .arrow { --turn: 90deg; --reach: 42.5px; }
    @keyframes nudge { 0%, 100% { transform: translateX(-1.3px); } 50% { transform: translateX(1.5px); } }

    .actions { grid-area: actions; display: grid; gap: .6rem; align-content: end; min-height: 5rem; }
    button {
      min-height: 3rem; padding: 0 1rem; border: 1px solid transparent; border-radius: calc(var(--unspoof-radius, 1rem) * .6);
      background: var(--accent); color: var(--unspoof-on-accent, #fff); font: inherit; font-weight: 600; cursor: pointer;
    }
    button:hover { filter: brightness(.94); }
    button:focus-visible { outline: 3px solid var(--accent); outline-offset: 2px; }
    button[data-action=cancel] { border-color: var(--line); background: none; color: var(--text); }
    small { color: var(--muted); font-size: .78rem; }

    @media (orientation: landscape) and (max-height: 32rem) and (min-width: 30rem) {
      :host { max-width: 44rem; }
      section { grid-template: "view words" 1fr "view actions" auto / auto minmax(0, 1fr); column-gap: 1.5rem; padding: 1rem 1.5rem; text-align: start; }
      .view { width: min(100svh - 6rem, 42vw); }
      .words { padding-top: 1rem; }
    }
    @media (prefers-reduced-motion: reduce) { * { animation: none !important; transition: none !important; } }
  `;

  function make(tag, attributes = {}, ...children) {
    const drawn = ["svg", "g", "path", "circle", "ellipse"].includes(tag);
    const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  function build() {
    const oval = "M50 2.5a38.5 47.5 0 0 1 0 95a38.5 47.5 0 0 1 0-95";
    const face = `M50 25c-8.5 0-13.5 6-13.5 15c0 10 6 19 13.5 19s13.5-9 13.5-19c0-9-5-15-13.5-15z
      M43.5 56.5v5c0 5.5-13 4.5-17.5 14.5M56.5 56.5v5c0 5.5 13 4.5 17.5 14.5`;
    const canvas = { viewBox: "0 0 100 100", "aria-hidden": "true" };
    const disc = () => make("circle", { cx: 50, cy: 50, r: 16 });
    const ui = {
      title: make("h2", { part: "title", tabindex: -1 }),
      help: make("p", { part: "help", class: "help" }),
      video: make("video", { playsinline: "", tabindex: -1, disablepictureinpicture: "", "aria-hidden": "true" }),
      ring: make("path", { class: "ring", d: oval, pathLength: 1 }),
      button: make("button", { part: "button", type: "button" }),
      privacy: make("small", { part: "privacy" }),
    };
    ui.video.muted = true;
    ui.view = make(
      "div", { part: "view", class: "view", role: "progressbar" },
      make("svg", canvas, make("ellipse", { class: "backdrop", cx: 50, cy: 50, rx: 36, ry: 45 })),
      make("div", { class: "mirror" }, ui.video),
      make(
        "svg", canvas, make("path", { class: "track", d: oval }), ui.ring,
        make("path", { class: "symbol face", d: face }),
        make("g", { class: "symbol sent" }, disc(), make("path", { d: "M43 50.500l5 5l9.5-10.5" })),
        make("g", { class: "symbol alert" }, disc(), make("path", { d: "M50 42v10M50 57.500v.5" })),
        make("g", { class: "arrow" }, make("circle", { cx: 50, cy: 50, r: 9 }), make("path", { d: "M46 50h8M50.5 46.200l3.8 3.800l-3.8 3.8" })),
      ),
    );
    // A prompt has seconds to be followed, so it interrupts a screen reader, and a hint waits.
    const words = make("div", { class: "words" }, make("div", { "aria-live": "assertive" }, ui.title), make("div", { role: "status" }, ui.help));
    ui.card = make("section", { part: "card" }, words, ui.view, make("div", { class: "actions" }, ui.button, ui.privacy));
    return ui;
  }

  class Failure extends Error {}

  const pause = (ms) => new Promise((done) => setTimeout(done, ms));

  /** A session's url is SERVICE/capture#ID.TOKEN. */
  function parseSession(url) {
    const address = new URL(url, location.href);
    const [, id, token] = address.hash.match(/^#([\w-]+)\.([\w-]+)$/) ?? [];
    if (!token) throw new Error("not the url of a session");
    return { id, token, frames: new URL(`v1/sessions/${id}/frames`, address), answered: false };
  }

  /** Plays the front camera in `video` until `signal` aborts. */
  async function openCamera(video, signal) {
    if (!navigator.mediaDevices?.getUserMedia) throw new Failure("camera_insecure");
    const wanted = { video: { facingMode: "user", width: 640, height: 480 } };
    const stream = await navigator.mediaDevices.getUserMedia(wanted).catch((error) => {
      throw new Failure(CAMERA_ERRORS[error.name] ?? "camera_busy");
    });
    const close = () => stream.getTracks().forEach((track) => track.stop());
    if (signal.aborted) close();
    signal.throwIfAborted();
    signal.addEventListener("abort", close);
    video.srcObject = stream;
    video.play().catch(() => {}); // A camera that does not play is reported as lost.
    return stream;
  }

  /** The camera's picture, unmirrored. */
  function snapshot(video, canvas) {
    const { videoWidth: width, videoHeight: height } = video;
    const scale = Math.min(FRAME_SIDE / Math.min(width, height), 1);
    Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
    canvas.getContext("2d", { willReadFrequently: true }).drawImage(video, 0, 0, canvas.width, canvas.height);
    // toBlob waits for the page to be idle, which can take a second.
    const binary = atob(canvas.toDataURL("image/jpeg", 0.88).split(",")[1]);
    return new Blob([new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at))], { type: "image/jpeg" });
  }

  /** Gives `{step}`, or `{fatal}` with a reason to stop, or `{trouble}` with one that may pass. */
  async function sendFrame(session, body, signal) {
    try {
      const headers = { Authorization: `Bearer ${session.token}` };
      const response = await fetch(session.frames, { method: "POST", body, headers, signal, credentials: "omit" });
      const answer = await response.text();
      if (response.ok) return { step: JSON.parse(answer) };
      // The answer that ended the session may be lost, or overtaken by the next frame's.
      if (response.status === 409) return session.answered ? { step: { done: true } } : { fatal: "used" };
      return [401, 404, 410].includes(response.status) ? { fatal: "expired" } : { trouble: "unavailable" };
    } catch {
      return { trouble: "unreachable" };
    }
  }

  /** Sends frames until the session is done. `tell` gets each step, and whether answers are late. */
  async function runSession(session, video, stream, signal, tell) {
    const canvas = document.createElement("canvas");
    let [inFlight, sent, shown, fresh, outcome, trouble] = [0, 0, 0, false, null, "unreachable"];
    let [seen, heard] = [performance.now(), null];
    const onFrame = () => {
      [fresh, seen] = [true, performance.now()];
      if (!signal.aborted) video.requestVideoFrameCallback(onFrame);
    };
    video.requestVideoFrameCallback(onFrame);

    async function exchange(number) {
      inFlight += 1;
      const answer = await sendFrame(session, snapshot(video, canvas), signal);
      inFlight -= 1;
      trouble = answer.trouble ?? "unreachable";
      if (answer.step?.done || (answer.fatal && !outcome)) outcome = answer;
      if (!answer.step || signal.aborted) return;
      [session.answered, heard] = [true, performance.now()];
      if (number > shown && !outcome) tell({ step: answer.step });
      shown = Math.max(shown, number);
    }

    while (!outcome) {
      signal.throwIfAborted();
      const now = performance.now();
      if (!stream.active || now - seen > FROZEN_MS) throw new Failure("camera_lost");
      if (heard && now - heard > DEAD_MS) throw new Failure(trouble);
      if (heard && now - heard > SLOW_MS && now - seen < SLOW_MS) tell({ slow: true });
      const sending = fresh && video.videoWidth && inFlight < (session.answered ? MAX_IN_FLIGHT : 1);
      if (sending) {
        [fresh, heard] = [false, heard ?? now];
        exchange((sent += 1));
      }
      await pause(sending ? now + FRAME_MS - performance.now() : 10);
    }
    if (outcome.fatal) throw new Failure(outcome.fatal);
  }

  class UnspoofSession extends HTMLElement {
    static observedAttributes = ["url"];
    #ui = build();
    #texts = {};
    #shown = {};
    #hintedAt = 0;
    #attempt = new AbortController();
    #given = null; // The session of the `url` attribute, once tried.

    constructor() {
      super();
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(STYLE);
      this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
      this.shadowRoot.append(this.#ui.card);
      this.#ui.button.onclick = () => this.#act(this.#shown.action);
      this.addEventListener("keydown", ({ key }) => key === "Escape" && this.cancel());
      if (Object.hasOwn(this, "texts")) { // Set before this script had loaded.
        this.#texts = this.texts;
        delete this.texts;
      }
      this.reset();
    }

    get texts() {
      return { ...TEXTS, ...this.#texts };
    }

    set texts(texts) {
      this.#texts = texts;
      this.#render();
    }

    attributeChangedCallback(_, before, after) {
      if (before === after) return;
      this.#given = null;
      this.reset();
    }

    disconnectedCallback() {
      this.reset();
    }

    reset() {
      this.#attempt.abort();
      this.#show({ state: "ready", title: "ready", action: "start" });
    }

    cancel() {
      if (this.#shown.action === "cancel") this.#fail("cancelled");
    }

    async start() {
      this.#attempt.abort();
      const { signal } = (this.#attempt = new AbortController());
      try {
        // The camera comes first, so that the time to allow it is not the session's.
        this.#show({ state: "opening", title: "opening", action: "cancel" });
        const stream = await openCamera(this.#ui.video, signal);
        this.#show({ state: "connecting", title: "connecting", action: "cancel" });
        const session = await this.#session();
        await runSession(session, this.#ui.video, stream, signal, (news) => this.#follow(news));
        signal.throwIfAborted();
        this.#attempt.abort();
        this.#show({ state: "done", title: "done", progress: 1 });
        this.#emit("done", { id: session.id });
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof Failure)) console.error("unspoof-session:", error);
        this.#fail(error instanceof Failure ? error.message : "no_session");
      }
    }

    async #session() {
      if (!this.getSession) return (this.#given ??= parseSession(this.getAttribute("url")));
      const late = pause(DEAD_MS).then(() => Promise.reject(new Failure("unreachable")));
      return parseSession(await Promise.race([late, this.getSession()]));
    }

    #act(action) {
      if (action === "cancel") this.cancel();
      else if (action !== "restart" || this.getSession) this.start();
      else if (this.#emit("restart")) location.reload();
    }

    #follow({ step, slow }) {
      const now = performance.now();
      let { help, hint } = this.#shown;
      const next = slow ? "slow" : step.reason;
      if (next !== help && (!help || now - this.#hintedAt > HINT_MS)) [help, hint, this.#hintedAt] = [next, step?.hint, now];
      if (slow) return this.#show({ ...this.#shown, help, hint });
      this.#show({ state: "running", title: step.prompt, action: "cancel", progress: step.progress, help, hint });
      this.#emit("step", step);
    }

    #fail(reason) {
      this.#attempt.abort();
      if (reason === "cancelled") this.#show({ state: "ready", title: reason, action: "start" });
      else this.#show({ state: "failed", title: reason, action: SPENT.includes(reason) ? "restart" : "retry" });
      if (reason === "unreachable") console.warn(`unspoof-session: is the service up, with --allow-origin ${location.origin}?`);
      this.#emit("failed", { reason });
    }

    #emit(name, detail) {
      return this.dispatchEvent(new CustomEvent(`unspoof-${name}`, { detail, bubbles: true, composed: true, cancelable: true }));
    }

    #show(shown) {
      this.#shown = shown;
      this.#render();
    }

    #render() {
      const { state, title, action, help, hint, progress = 0 } = this.#shown;
      const [ui, texts] = [this.#ui, this.texts];
      const words = { title: texts[title], help: texts[help ?? `${title}_help`] ?? hint, button: texts[action], privacy: texts.privacy };
      for (const [name, text] of Object.entries(words)) {
        // Unchanged text is left alone, or a screen reader would repeat it on every frame.
        if (ui[name].textContent !== (text ?? "")) ui[name].textContent = text ?? "";
      }
      if (!action && this.shadowRoot.activeElement === ui.button) ui.title.focus({ preventScroll: true });
      ui.button.hidden = !action;
      ui.button.dataset.action = action ?? "";
      Object.assign(ui.card.dataset, { state, prompt: state === "running" ? title : "" });
      ui.card.setAttribute("aria-label", texts.label);
      ui.view.setAttribute("aria-label", texts.progress);
      ui.view.setAttribute("aria-valuenow", Math.round(100 * progress));
      Object.assign(ui.ring.style, { strokeDashoffset: 1 - progress, opacity: Number(progress > 0) });
    }
  }

  customElements.define("unspoof-session", UnspoofSession);
})();
