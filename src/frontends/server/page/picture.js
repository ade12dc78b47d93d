// The user's points among the learnwares'. An axis has a name, and a list of values for the user and for each learnware.

// Okabe and Ito's colours, which stay apart for the colour-blind.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const FRAME = { left: 62, right: 510, top: 10, bottom: 316 };

export const colourOf = (place) => COLOURS[place] ?? "#999";

const dot = (a, b) => a.reduce((sum, value, k) => sum + value * b[k], 0);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function standardised(values) {
  const centre = mean(values);
  const deviation = Math.sqrt(mean(values.map((value) => (value - centre) ** 2))) || 1;
  return values.map((value) => (value - centre) / deviation);
}

// The scores of the first principal component, by power iteration. It is then taken out of the columns.
function takeComponent(columns) {
  let scores = columns[0].map((_, i) => Math.sin(i + 1));
  for (let step = 0; step < 40; ++step) {
    const loadings = columns.map((column) => dot(column, scores));
    const length = Math.sqrt(dot(loadings, loadings)) || 1;
    scores = scores.map((_, i) => columns.reduce((sum, column, j) => sum + column[i] * loadings[j], 0) / length);
  }
  for (const column of columns) {
    const share = dot(column, scores) / (dot(scores, scores) || 1);
    scores.forEach((score, i) => (column[i] -= share * score));
  }
  return scores;
}

// Each argument maps columns to values. On a column that a learnware lacks it is not drawn, and for the components
// it takes the user's mean there.
export function axesOf(own, others) {
  const valuesIn = (points, name) => (Object.hasOwn(points, name) ? points[name] : []);
  const names = Object.keys(own).filter((name) => others.some((points) => Object.hasOwn(points, name)));
  const axes = names.map((name) => ({ name, sets: [own, ...others].map((points) => valuesIn(points, name)) }));
  if (axes.length <= 2) return axes;
  const sizes = [own, ...others].map((points) => Object.values(points)[0]?.length ?? 0);
  const columns = axes.map(({ sets }) =>
    standardised(sets.flatMap((values, k) => (values.length ? values : Array(sizes[k]).fill(mean(sets[0]))))),
  );
  const components = ["first", "second"].map((rank) => {
    const scores = takeComponent(columns);
    return { name: `${rank} principal component`, sets: sizes.map((size) => scores.splice(0, size)) };
  });
  return [...components, ...axes];
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// With ticks at multiples of 1, 2 or 5 times a power of ten.
function scaleOf(axis, from, to) {
  const values = axis.sets.flat();
  const [least, most] = [Math.min, Math.max].map((extreme) => values.reduce((a, b) => extreme(a, b)));
  const margin = (most - least || Math.abs(most) || 1) / 20;
  const [low, high] = [least - margin, most + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 6);
  const ticks = Array.from({ length: 7 }, (_, k) => (Math.ceil(low / step) + k) * step).filter((tick) => tick <= high);
  return { ticks, at: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

export function draw(svg, across, up) {
  const { left, right, top, bottom } = FRAME;
  const [x, y] = [scaleOf(across, left, right), scaleOf(up, bottom, top)];
  const label = (tick) => Number(tick.toPrecision(10));
  const pointsOf = (k, style) =>
    across.sets[k].slice(0, up.sets[k].length).map((value, i) => shape("circle", { cx: x.at(value), cy: y.at(up.sets[k][i]), ...style }));
  svg.replaceChildren(
    shape("rect", { x: left, y: top, width: right - left, height: bottom - top, fill: "none", stroke: "#8888" }),
    ...x.ticks.map((tick) => shape("text", { x: x.at(tick), y: bottom + 16, "text-anchor": "middle" }, label(tick))),
    ...y.ticks.map((tick) => shape("text", { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" }, label(tick))),
    shape("text", { x: (left + right) / 2, y: bottom + 36, "text-anchor": "middle" }, across.name),
    shape("text", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up.name),
    ...across.sets.slice(1).flatMap((_, k) => pointsOf(k + 1, { r: 3.5, fill: colourOf(k), opacity: 0.75 })),
    ...pointsOf(0, { r: 4.5, fill: "none", stroke: "currentColor", "stroke-width": 1.3, class: "own" }),
  );
}
