// The page at a session's url. In a frame, it passes the widget's events to the page around it.
const widget = document.querySelector("unspoof-session");
const framed = parent !== window;

const load = () => widget.setAttribute("url", location.href);
addEventListener("hashchange", load);
load();

widget.texts = framed ? {} : {
  done_help: "Thank you. You can close this page.",
  expired_help: "Go back to where you started, and ask for a new one.",
  used_help: "Go back to where you started, and ask for a new one.",
  no_session_help: "This link may be incomplete. Open it again, or ask for a new one.",
  restart: history.length > 1 ? "Go back" : "Close",
};

for (const type of ["unspoof-done", "unspoof-failed", "unspoof-restart"]) {
  // Only the sites named by --allow-origin can be the parent.
  widget.addEventListener(type, ({ detail }) => framed && parent.postMessage({ type, ...detail }, "*"));
}
widget.addEventListener("unspoof-restart", (event) => {
  event.preventDefault();
  if (framed) return;
  if (history.length > 1) history.back();
  else close();
});
