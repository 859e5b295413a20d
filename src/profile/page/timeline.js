"use strict";
const PARTS = Object.entries({
  controller: "#e69f00", waiting: "#999999", connecting: "#cc79a7", network: "#56b4e9", module: "#009e73",
});
// In pixels: a host's track, and the column of names.
const TRACK = 16, NAMES = 190;
const byId = id => document.getElementById(id);
const run = JSON.parse(byId("run").textContent), canvas = byId("hosts");

// Each span is its task's number, its start, and the length of each part, in milliseconds.
const hosts = run.hosts.map(([name, numbers]) => {
  const spans = [];
  for (let at = 0; at < numbers.length; at += 2 + PARTS.length) {
    const [task, start, ...parts] = numbers.slice(at, at + 2 + PARTS.length);
    const end = parts.reduce((sum, part) => sum + part, start);
    spans.push({task, start, end, parts, colour: PARTS[parts.indexOf(Math.max(...parts))][1]});
  }
  return {name, spans};
});
let from = 0, length = run.length;
const scale = () => Math.max(canvas.clientWidth - NAMES, 1) / length;
const momentOf = event => from + (event.offsetX - NAMES) / scale();

function blank(element, width, height) {
  // Browsers draw nothing on a canvas that is much taller.
  const density = Math.min(devicePixelRatio, 32000 / height);
  Object.assign(element, {width: width * density, height: height * density});
  element.style.height = `${height}px`;
  const pen = element.getContext("2d");
  pen.scale(density, density);
  return Object.assign(pen, {font: "12px system-ui, sans-serif", fillStyle: getComputedStyle(element).color});
}

function draw() {
  canvas.style.height = `${hosts.length * TRACK}px`;
  const width = canvas.clientWidth, pixels = scale(), place = moment => NAMES + (moment - from) * pixels;
  const axis = blank(byId("axis"), width, 24), power = 10 ** Math.floor(Math.log10(100 / pixels));
  const step = [1, 2, 5, 10].find(factor => factor * power * pixels >= 100) * power;
  for (let tick = Math.ceil(from / step); tick * step < from + length; tick++) {
    axis.fillRect(place(tick * step), 8, 1, 16);
    axis.fillText(`${+(tick * step / 1000).toFixed(4)} s`, place(tick * step) + 4, 19);
  }

  const pen = blank(canvas, width, hosts.length * TRACK);
  hosts.forEach((host, row) => pen.fillText(host.name, 0, row * TRACK + 12, NAMES - 8));
  hosts.forEach((host, row) => {
    for (const span of host.spans) {
      if (span.end < from || span.start > from + length) continue;
      const left = Math.max(place(span.start), NAMES), wide = place(span.end) - left;
      pen.fillStyle = span.colour;
      pen.fillRect(left, row * TRACK + 1, wide > 4 ? wide - 1 : Math.max(wide, 0.3), TRACK - 2);
    }
  });
}

let frame;
function show(start, span) {
  length = Math.min(Math.max(span, 10), run.length);
  from = Math.min(Math.max(start, 0), run.length - length);
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

function zoom(factor, centre = from + length / 2) {
  show(centre - (centre - from) * factor, length * factor);
}

function describe(event) {
  const host = hosts[Math.floor(event.offsetY / TRACK)], moment = momentOf(event);
  const distance = span => Math.max(span.start - moment, moment - span.end);
  const span = host?.spans.reduce((one, other) => distance(other) < distance(one) ? other : one);
  if (!span || distance(span) * scale() > 3) return;
  const parts = PARTS.flatMap(([name], index) => span.parts[index] ? [`${name} ${span.parts[index]} ms`] : []);
  byId("pointed").textContent = `${run.tasks[span.task]} (${host.name}), at ${span.start / 1000} s: ${parts.join(", ")}`;
}

for (const [name, colour] of PARTS) {
  const key = byId("legend").appendChild(document.createElement("span"));
  key.textContent = name;
  key.style.borderColor = colour;
}
byId("closer").onclick = () => zoom(1 / 3);
byId("further").onclick = () => zoom(3);
byId("whole").onclick = () => show(0, run.length);
canvas.ondblclick = event => zoom(1 / 3, momentOf(event));
canvas.onpointermove = event => event.buttons ? show(from - event.movementX / scale(), length) : describe(event);
onresize = draw;
draw();
