// Draws the data of pages/scatter.py.
const data = JSON.parse(document.getElementById("data").textContent);
const [colour, scale, search, legend, counter, reset, plot, menu, chosen] =
  ["colour", "scale", "find", "legend", "shown", "reset", "scatter", "model", "chosen"].map((id) => document.getElementById(id));

const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b5ea7", "#8c6d31", "#555555", "#b5b500"];
const SYMBOLS = [["circle", "●"], ["square", "■"], ["triangle-up", "▲"], ["diamond", "◆"], ["triangle-down", "▼"]];
const PICKS = { "usual pick": "square-open", recommended: "star-open" };
const MAX_OPTIONS = 5000; // in the menu of models; a search reaches the others
const CURVES = { "linear fit": "dash", "probit line": "dot", "fitted curve": "solid" };

const rows = data.models.map((_, row) => row);
const hidden = data.settings.map(() => new Set()); // of each setting, the legend entries that are unticked

// Plotly reads tags and entities in any text, so the user's text goes in as entities.
const text = (value) => value.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const wrapped = (value, width) => value.match(new RegExp(`.{1,${width}}(?=\\s|$)|.{${width}}`, "gsu")).map(text).join("<br>");
const extent = (values) => [Math.min, Math.max].map((end) => values.reduce((a, b) => end(a, b)));

function description(row) {
  const scores = data.names.map((name, side) => `${name}: ${data.scores[side][row]}`);
  const settings = data.settings.map(({ key, exact }) => `${key}: ${exact.names[exact.of[row]]}`);
  return [data.models[row], ...scores, ...settings.filter((line) => !line.endsWith(": not set"))];
}
const hovers = rows.map((row) => description(row).map((line) => wrapped(line, 60)).join("<br>"));

function shownRows() {
  const wanted = search.value.trim().toLowerCase();
  const ticked = (row) => data.settings.every(({ legend }, index) => !hidden[index].has(legend.of[row]));
  return rows.filter((row) => ticked(row) && data.models[row].toLowerCase().includes(wanted));
}

// Numbers run from dark to light. Names take each colour in turn, and then the next symbol.
function look({ ordered, legend }, entry) {
  const part = entry / Math.max(legend.names.length - 1, 1);
  if (ordered) return { color: `hsl(${Math.round(270 - 225 * part)},70%,${Math.round(28 + 22 * part)}%)`, symbol: SYMBOLS[0] };
  return { color: PALETTE[entry % PALETTE.length], symbol: SYMBOLS[Math.floor(entry / PALETTE.length)] };
}

function fillLegend() {
  const setting = data.settings[colour.value];
  legend.hidden = !setting;
  const entries = (setting?.legend.names ?? []).map((name, entry) => {
    const [label, box, mark] = ["label", "input", "span"].map((tag) => document.createElement(tag));
    const unticked = hidden[colour.value];
    Object.assign(box, { type: "checkbox", checked: !unticked.has(entry) });
    box.onchange = () => (box.checked ? unticked.delete(entry) : unticked.add(entry), filter());
    const { color, symbol } = look(setting, entry);
    Object.assign(mark, { textContent: symbol[1], ariaHidden: true }).style.color = color;
    label.append(box, mark, ` ${name}`);
    return label;
  });
  legend.querySelector("div").replaceChildren(...entries);
}

function at(models) {
  const [x, y] = data.points[scale.value].map((side) => models.map((row) => side[row]));
  return { x, y };
}

function dots(models) {
  const setting = data.settings[colour.value];
  const looks = models.map((row) => (setting ? look(setting, setting.legend.of[row]) : { color: PALETTE[0], symbol: SYMBOLS[0] }));
  const marker = { size: rows.length > 1000 ? 5 : 8, opacity: 0.75, color: looks.map((each) => each.color), symbol: looks.map((each) => each.symbol[0]) };
  return { ...at(models), mode: "markers", marker, customdata: models, hovertext: models.map((row) => hovers[row]), hoverinfo: "text", showlegend: false };
}

function guides() {
  const line = (name, [x, y], style) => ({ x, y, name, mode: "lines", hoverinfo: "skip", line: { width: 1.5, ...style } });
  const mark = (name, place, symbol, size) => ({ ...place, name, mode: "markers", hoverinfo: "skip", marker: { symbol, size, color: "#111", line: { width: 1.5 } } });
  const ends = extent(data.points[scale.value].flat());
  const traces = [line("equal on both", [ends, ends], { color: "#aab3bd" })];
  for (const curve of data.curves) {
    if (curve.name !== "probit line" || scale.value === "probit") traces.push(line(curve.name, curve[scale.value], { color: "#444", dash: CURVES[curve.name] }));
  }
  if (data.front.length > 1) traces.push(line("Pareto front", Object.values(at(data.front)), { color: "#c0392b", shape: "hv" }));
  for (const [name, row] of Object.entries(data.picks)) traces.push(mark(name, at([row]), PICKS[name], 17));
  if (menu.value) traces.push(mark("chosen below", at([+menu.value]), "circle-open", 25));
  if (data.guess) {
    const [x, y] = data.guess[scale.value];
    traces.push(mark(wrapped(`always “${data.guess.label}”`, 30), { x, y }, "x-thin-open", 10));
  }
  return traces;
}

// `data.normal` is the normal distribution from -5 to 5, in steps of 0.01.
function fromProbit(probit) {
  const place = Math.min(Math.max(100 * (probit + 5), 0), 999.999);
  const [below, above] = data.normal.slice(Math.floor(place));
  return below + (place % 1) * (above - below);
}

function toProbit(share) {
  const index = data.normal.findLastIndex((value) => value <= share);
  return (index + (share - data.normal[index]) / (data.normal[index + 1] - data.normal[index])) / 100 - 5;
}

// One tick in each seventh of the range, at the roundest percentage there.
function probitTicks([low, high]) {
  const step = (high - low) / 7;
  const shares = [0, 1, 2, 3, 4, 5, 6].map((part) => {
    const [from, middle, to] = [0.2, 0.5, 0.8].map((offset) => fromProbit(low + (part + offset) * step));
    const units = [1, 2, 3, 4, 5, 6, 7, 8].flatMap((digits) => [10 ** -digits, 10 ** -digits / 2]);
    return units.map((unit) => Math.round(middle / unit) * unit).find((share) => share > from && share < to);
  }).filter(Boolean);
  return { tickmode: "array", tickvals: shares.map(toProbit), ticktext: shares.map((share) => `${+(100 * share).toFixed(6)}%`) };
}

let zoom = [null, null]; // each axis's range as scores, or null for all models

function axis(side) {
  const probit = scale.value === "probit";
  const all = data.points[scale.value].flat().concat(data.guess?.[scale.value].flat() ?? []);
  const [low, high] = extent(all);
  const margin = 0.05 * (high - low) + 0.005;
  const inside = (share) => Math.min(Math.max(share, 1e-5), 1 - 1e-5);
  const range = zoom[side]?.map((end) => (probit ? toProbit(inside(end)) : end)) ?? [low - margin, high + margin];
  const title = { text: wrapped(`${data.names[side]}: ${data.metric}${probit ? ", probit scale" : ""}`, plot.clientWidth < 600 ? 36 : 72), font: { size: 13 }, standoff: 8 };
  const ticks = probit ? probitTicks(range) : { tickmode: "auto", tickformat: ".2~%" };
  return { title, range, zeroline: false, showline: true, automargin: true, ...ticks };
}

function draw() {
  const turn = data.turn?.[scale.value];
  const label = { text: "turning point", textposition: "end", textangle: 0, yanchor: "top", xanchor: "left" };
  const above = { orientation: "h", y: 1.02, yanchor: "bottom", x: 0, font: { size: 11 } };
  const layout = {
    xaxis: axis(0),
    yaxis: axis(1),
    shapes: data.turn ? [{ type: "line", x0: turn, x1: turn, y0: 0, y1: 1, yref: "paper", line: { width: 1, dash: "dot" }, label }] : [],
    legend: { uirevision: 1, ...(plot.clientWidth < 600 ? above : {}) },
    showlegend: true,
    dragmode: plot.layout?.dragmode ?? (matchMedia("(pointer: coarse)").matches ? false : "zoom"), // a finger scrolls the page
    hovermode: "closest",
    hoverlabel: { align: "left", bgcolor: "#fff", font: { color: "#1d2733" } },
    margin: { t: 30, l: 60, r: 10, b: 70 },
    font: { family: "system-ui, sans-serif", size: 13 },
  };
  // The toolbar is listed in full, so that no button can send the data anywhere.
  const modeBarButtons = [["toImage", "zoom2d", "pan2d", "autoScale2d"]];
  const options = { responsive: true, displaylogo: false, typesetMath: false, doubleClick: "autosize", modeBarButtons };
  return Plotly.react(plot, [dots(shownRows()), ...guides()], layout, options);
}

function describe() {
  const [name, ...lines] = menu.value ? description(+menu.value) : ["No model matches."];
  chosen.textContent = [name, ...lines.slice(0, 2), lines.slice(2).join(" · ")].join("\n");
  return draw();
}

function filter(wanted) {
  const shown = shownRows();
  const kept = [wanted, menu.value && +menu.value, data.picks.recommended, shown[0]].find((row) => shown.includes(row));
  const listed = new Set([...shown.slice(0, MAX_OPTIONS), kept ?? []].flat());
  menu.replaceChildren(...[...listed].map((row) => new Option(data.models[row], row, false, row === kept)));
  const keys = data.settings.filter((_, index) => hidden[index].size).map(({ key }) => key);
  counter.textContent = `${shown.length} of ${rows.length} models are shown${keys.length ? `, filtered by ${keys.join(" and ")}` : ""}.`;
  reset.hidden = shown.length === rows.length;
  return describe();
}

function rememberZoom(change) {
  const moved = ["xaxis", "yaxis"].filter((name, side) => {
    const range = [0, 1].map((end) => change[`${name}.range[${end}]`]);
    if (change[`${name}.autorange`]) zoom[side] = null;
    else if (range[0] === undefined) return false;
    else zoom[side] = scale.value === "probit" ? range.map(fromProbit) : range;
    return true;
  });
  if (moved.length) draw();
}

data.settings.forEach(({ key, legend }, index) => legend.names.length > 1 && colour.add(new Option(key, index)));
colour.add(new Option("nothing", -1));
const refresh = () => (fillLegend(), filter());
for (const form of document.forms) form.onsubmit = () => false;
colour.onchange = scale.onchange = refresh;
search.oninput = () => filter();
menu.onchange = describe;
reset.onclick = () => (hidden.forEach((entries) => entries.clear()), (search.value = ""), refresh());
addEventListener("pageshow", refresh); // after Back or Forward, the plot follows whatever the menus hold
addEventListener("beforeprint", () => Plotly.relayout(plot, { width: 680 }));
addEventListener("afterprint", () => Plotly.relayout(plot, { width: null, autosize: true }));
refresh().then(() => {
  plot.on("plotly_relayout", rememberZoom);
  plot.on("plotly_click", ({ points }) => filter(points[0].customdata));
});
