"use strict";
// Names come from the model. They go into text nodes only, and into no markup, selector or object key.

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ops = data.ops ?? [], frames = data.flame ?? [], steps = data.timeline ?? [];
const rowHeight = 20;

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children);
  return e;
}

const scaled = (base, ...units) => value => {
  let unit = 0;
  for (; value >= base - 0.5 && unit < units.length - 1; unit++) value /= base;
  const decimals = value >= 99.95 || (unit === 0 && Number.isInteger(value)) ? 0 : value >= 9.995 ? 1 : 2;
  return value.toFixed(decimals) + units[unit];
};
const time = scaled(1000, " µs", " ms", " s");
const bytes = scaled(1024, " B", " KiB", " MiB", " GiB", " TiB");
const count = scaled(1000, "", "k", "M", "G", "T", "P");
const percent = (part, whole) => (whole ? 100 * part / whole : 0).toFixed(1) + "%";

// The slowest op types get the most distinct colors, the same in all three charts.
const palette = ["#f6a65b", "#7db8f0", "#86cf9b", "#ef8f9d", "#b9a3ee", "#ecd36b", "#72d0cf", "#d9a6c9", "#b7cb76", "#cfae8f"];
const colors = new Map(ops.toSorted((a, b) => b.micros - a.micros).map((op, rank) => [op.name, palette[rank]]));
const colorOf = op => colors.get(op) ?? "#b4bcc8";

let query = "";
const matches = (...names) => names.some(name => name.toLowerCase().includes(query));

// box returns a rectangle of a chart. left and width are fractions of the chart's pixels.
function box(tag, label, left, width, pixels, describe) {
  const e = element(tag, width * pixels > 4 ? "box wide" : "box", width * pixels > 24 ? label : "");
  e.style.left = 100 * left + "%";
  e.style.width = 100 * width + "%";
  const tip = byId("tip");
  e.onpointerleave = () => { tip.hidden = true; };
  e.onpointermove = event => {
    tip.textContent = describe();
    tip.hidden = false;
    tip.style.left = "0";
    tip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24)) + "px";
    tip.style.top = Math.min(event.clientY + 16, innerHeight - tip.offsetHeight) + "px";
  };
  return e;
}

function drawTotals() {
  const total = data.total;
  for (const [label, value] of [
    ["Op time per step", time(total.micros)], ["Flops", count(total.flops)], ["Parameters", count(total.params)],
    ["Memory requested", bytes(total.bytes)], ["Op executions", count(total.runs)],
  ]) byId("totals").append(element("div", "", element("dt", "", label), element("dd", "", value)));
}

// The flame graph.

let zoomed = frames[0];
for (const frame of frames) {
  frame.children = [];
  frames[frame.parent]?.children.push(frame);
}

function ancestry(frame) {
  const line = [];
  for (; frame; frame = frames[frame.parent]) line.push(frame);
  return line.reverse();
}

function drawFlame() {
  const chart = byId("flame"), metric = byId("metric").value, pixels = chart.clientWidth;
  chart.replaceChildren();
  chart.style.height = "";
  if (!zoomed?.[metric]) zoomed = frames[0];
  if (!zoomed?.[metric]) return chart.append(element("p", "note", "The profile has none of this."));

  for (const frame of frames) frame.found = matches(frame.name) || (frames[frame.parent]?.found ?? false);
  let rows = 0;
  const draw = (frame, depth, left, width) => {
    const e = box("button", frame.name, left, width, pixels, () =>
      `${ancestry(frame).slice(frame.parent < 0 ? 0 : 1).map(f => f.name).join(" › ")}\n` +
      `${time(frame.micros)} (${percent(frame.micros, data.total.micros)}), ${count(frame.flops)} flops, ` +
      `${bytes(frame.bytes)}, ${count(frame.params)} parameters`);
    e.ariaLabel = frame.name;
    e.style.top = depth * rowHeight + "px";
    if (frame.isOp) e.style.background = colorOf(frame.name);
    e.classList.toggle("dim", !frame.found);
    e.onclick = () => { zoomed = frame; byId("tip").hidden = true; drawFlame(); };
    chart.append(e);
    rows = Math.max(rows, depth + 1);
  };
  const above = ancestry(zoomed).slice(0, -1);
  above.forEach((frame, depth) => draw(frame, depth, 0, 1));
  const queue = [[zoomed, above.length, 0]];
  for (let [frame, depth, left] of queue) {
    draw(frame, depth, left, frame[metric] / zoomed[metric]);
    for (const child of frame.children.toSorted((a, b) => b[metric] - a[metric])) {
      const width = child[metric] / zoomed[metric];
      if (width * pixels < 0.25) break;
      queue.push([child, depth + 1, left]);
      left += width;
    }
  }
  chart.style.height = rows * rowHeight + "px";
}

// The timeline.

let range = null; // [from, to] in microseconds, or null for the whole step

function drawTimeline() {
  const chart = byId("timeline"), step = steps[byId("step").selectedIndex];
  chart.replaceChildren();
  if (!step) return chart.append(element("p", "note", "The profile has no events."));
  const end = step.lanes.flatMap(lane => lane.events).reduce((latest, e) => Math.max(latest, e.start + e.duration), 0.001);
  const [from, to] = range ?? [0, end];
  const addTrack = name => {
    const track = element("div", "track");
    chart.append(element("div", "lane", element("span", "", name), track));
    return track;
  };

  const axis = addTrack(""), pixels = axis.clientWidth || 1;
  const rough = (to - from) * 80 / pixels, power = 10 ** Math.floor(Math.log10(rough));
  const spacing = power * [1, 2, 5, 10].find(factor => power * factor >= rough);
  const [unit, unitName] = spacing >= 1e5 ? [1e6, " s"] : spacing >= 100 ? [1e3, " ms"] : [1, " µs"];
  for (let i = Math.ceil(from / spacing); i * spacing < to - spacing / 2; i++) {
    const tick = element("span", "tick", +(i * spacing / unit).toFixed(4) + unitName);
    tick.style.left = 100 * (i * spacing - from) / (to - from) + "%";
    axis.append(tick);
  }

  for (const lane of step.lanes) {
    const track = addTrack(lane.name);
    let covered = -1; // Events within a pixel that is drawn already add nothing.
    for (const event of lane.events) {
      const left = Math.max(0, (event.start - from) / (to - from));
      const right = Math.min(1, (event.start + event.duration - from) / (to - from));
      const found = matches(event.name, event.op);
      if (left > right || (Math.floor(right * pixels) <= covered && !(query && found))) continue;
      covered = Math.floor(right * pixels);
      const e = box("div", event.op, left, right - left, pixels, () =>
        `${event.name}\n${event.op}: ${time(event.duration)}, from ${time(event.start)}`);
      e.style.background = colorOf(event.op);
      e.classList.toggle("dim", !found);
      track.append(e);
    }
  }
  if (step.dropped) chart.append(element("p", "note", `The step's last ${step.dropped} events were not kept.`));

  const fraction = event => Math.min(1, Math.max(0, (event.clientX - axis.getBoundingClientRect().left) / pixels));
  chart.onpointerdown = down => {
    if (down.button !== 0) return;
    const selection = chart.appendChild(element("div", "selection"));
    const span = event => [fraction(down), fraction(event)].sort((a, b) => a - b);
    window.onpointermove = move => {
      const [left, right] = span(move);
      selection.style.left = axis.offsetLeft + left * pixels + "px";
      selection.style.width = (right - left) * pixels + "px";
    };
    window.onpointerup = window.onpointercancel = up => {
      window.onpointermove = window.onpointerup = window.onpointercancel = null;
      selection.remove();
      const [left, right] = span(up);
      if (up.type !== "pointerup" || (right - left) * pixels < 4 || (right - left) * (to - from) < 0.01) return;
      range = [from + left * (to - from), from + right * (to - from)];
      byId("tip").hidden = true;
      drawTimeline();
    };
  };
}

function showWholeStep() {
  range = null;
  drawTimeline();
}

// The op table.

const maxListedNodes = 200;
const orDash = format => value => value ? format(value) : "–";
const columns = [
  { heading: "Op", of: row => row.name },
  { heading: "Time", of: row => row.micros, show: orDash(time) },
  { heading: "Share", of: row => row.micros, show: shareMeter },
  { heading: "Flops", of: row => row.flops, show: orDash(count) },
  { heading: "Flop/s", of: row => row.micros ? Math.round(1e6 * row.flops / row.micros) : 0, show: orDash(count) },
  { heading: "Params", of: row => row.params, show: orDash(count) },
  { heading: "Bytes", of: row => row.bytes, show: orDash(bytes) },
  { heading: "Runs", of: row => row.runs, show: orDash(count) },
  { heading: "Nodes", of: row => row.nodes?.length ?? 0, show: n => n ? String(n) : "" },
];
let sorted = { column: columns[1], direction: -1 };
const expanded = new Set();

function shareMeter(micros) {
  const fill = element("span"), share = percent(micros, data.total.micros);
  fill.style.width = share;
  return element("span", "", share, element("span", "meter", fill));
}

function drawTable() {
  const order = (a, b) => {
    const x = sorted.column.of(a), y = sorted.column.of(b);
    return sorted.direction * (x < y ? -1 : x > y ? 1 : 0);
  };
  const body = byId("ops").tBodies[0];
  const addRow = (className, row, ...name) => body.append(element("tr", className, element("td", "", ...name),
    ...columns.slice(1).map(column => element("td", "", column.show(column.of(row))))));
  body.replaceChildren();
  for (const column of columns) {
    column.cell.ariaSort = column !== sorted.column ? null : sorted.direction > 0 ? "ascending" : "descending";
  }
  for (const op of ops.toSorted(order)) {
    const nodes = op.nodes.filter(node => matches(op.name, node.name));
    if (nodes.length === 0) continue;
    const swatch = element("span", "swatch"), toggle = element("button", "", swatch, op.name);
    swatch.style.background = colorOf(op.name);
    toggle.ariaExpanded = expanded.has(op);
    toggle.onclick = () => {
      const row = toggle.closest("tr").sectionRowIndex;
      if (!expanded.delete(op)) expanded.add(op);
      drawTable();
      body.rows[row].querySelector("button").focus();
    };
    addRow("op", op, toggle);
    if (!expanded.has(op)) continue;
    for (const node of nodes.sort(order).slice(0, maxListedNodes)) addRow("node", node, node.name, element("small", "", node.detail));
    if (nodes.length > maxListedNodes) {
      body.append(element("tr", "node", element("td", "", `${nodes.length - maxListedNodes} more; search to find them`)));
    }
  }
}

for (const column of columns) {
  const button = element("button", "", column.heading);
  button.onclick = () => {
    sorted = { column, direction: sorted.column === column ? -sorted.direction : column.show ? -1 : 1 };
    drawTable();
  };
  column.cell = byId("ops").tHead.rows[0].appendChild(element("th", "", button));
}
for (const step of steps) byId("step").append(element("option", "", "Step " + step.number));
byId("step").selectedIndex = steps.length - 1;
byId("step").hidden = steps.length === 0;
byId("step").onchange = byId("timeline").ondblclick = showWholeStep;
byId("metric").onchange = drawFlame;
byId("search").oninput = () => {
  query = byId("search").value.toLowerCase();
  drawAll();
};
window.onresize = drawAll;

function drawAll() {
  drawTable();
  drawFlame();
  drawTimeline();
}

drawTotals();
drawAll();
