// Boxes and heat maps, drawn over the picture.
const COLOURS = { live: "#22c55e", attack: "#ef4444", undecided: "#eab308" };
const [FOR_ATTACK, FOR_LIVE] = [[255, 96, 0], [0, 128, 255]];
const SIDE = 960;

function shade(pen, { region, patches }) {
  const values = patches.flat();
  const strongest = Math.max(...values.map(Math.abs), 1e-9);
  const pixels = values.flatMap((value) => [...(value < 0 ? FOR_ATTACK : FOR_LIVE), (170 * Math.abs(value)) / strongest]);
  const map = Object.assign(document.createElement("canvas"), { width: patches[0].length, height: patches.length });
  map.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels), map.width), 0, 0);
  pen.drawImage(map, ...region);
}

/** `size` is that of the picture that the answer's boxes refer to. */
export function draw(canvas, { verdict, faces }, size, withHeatMap) {
  const scale = SIDE / Math.max(...size);
  Object.assign(canvas, { width: Math.round(size[0] * scale), height: Math.round(size[1] * scale) });
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.lineWidth = 6 / scale;
  pen.lineJoin = "round";
  for (const face of faces) if (withHeatMap && face.evidence) shade(pen, face.evidence);
  for (const face of faces) {
    // Green is kept for a picture that is live as a whole.
    pen.strokeStyle = face.verdict === "live" && verdict !== "live" ? "#d0d5dd" : COLOURS[face.verdict];
    pen.strokeRect(...face.box);
  }
}
