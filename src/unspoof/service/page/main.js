// The page at /: two ways to try the service.
import { element } from "./common.js";
import * as check from "./check.js";
import * as session from "./session.js";

const PANELS = { session, check };

function select(chosen) {
  for (const [name, panel] of Object.entries(PANELS)) {
    element(`${name}-tab`).setAttribute("aria-pressed", name === chosen);
    element(`${name}-panel`).hidden = name !== chosen;
    if (name !== chosen) panel.reset();
  }
  element("key-form").hidden = true;
}

for (const name of Object.keys(PANELS)) element(`${name}-tab`).onclick = () => select(name);

element("key-form").onsubmit = (event) => {
  event.preventDefault();
  element("key-form").hidden = true;
  (element("check-panel").hidden ? session : check).again();
};

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type !== "drop" || !event.dataTransfer.files.length) return;
    select("check");
    check.checkFiles(event.dataTransfer.files);
  });
}
