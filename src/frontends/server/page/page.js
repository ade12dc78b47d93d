// Names and descriptions come from strangers, so they only ever become text nodes.
import { axesOf, colourOf, draw } from "./picture.js";

const MOST_ROWS = 200;
const MOST_VERSIONS = 50;
const byId = (id) => document.getElementById(id);
let token = "";
let learnwares = [];
let spec = null;
let searches = 0;
let mostEpsilon = null;

async function ask(route, query = {}, body = undefined) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/v1/${route}?${new URLSearchParams(query)}`, { method: body ? "POST" : "GET", headers, body });
  if (response.ok) return response;
  if (response.status === 401) {
    byId("market").hidden = true;
    byId("site").textContent = "";
  }
  const refusal = await response.json().catch(() => ({ error: `the server answered with the status ${response.status}` }));
  throw new Error(response.status === 401 && !token ? "This market needs a token. Give yours above." : refusal.error);
}

function reporting(action) {
  return async (event) => {
    event?.preventDefault();
    let problem = "";
    try {
      await action(event);
    } catch (error) {
      problem = error.message;
    }
    byId("problem").textContent = problem;
    byId("problem").hidden = !problem;
  };
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const rowOf = (...cells) => element("tr", ...cells.map((cell) => element("td", cell)));
const firstFew = (names, most = 6) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

function targetOf({ target, task, classes, target_unit: unit }) {
  const name = target ?? (task === "classification" ? "a class" : task ? "a number" : "?");
  return classes.length ? `${name}: ${firstFew(classes, 3)}` : unit ? `${name} in ${unit}` : name;
}

function holdingsOf({ model_format: format, rows_held: held, points, rows, least_support: least, epsilon }) {
  const model = held ? element("strong", `${held} training rows`) : held === 0 ? "no training row" : "contents unknown";
  const each = least ? ` (${least}+ each)` : "";
  const summary = epsilon ? `with privacy at ε = ${epsilon}` : `for ${rows || "?"} rows${each}`;
  return element("span", element("div", `Model (${format}): `, model), element("div", `Specification: ${points} points ${summary}`));
}

async function showHistory(name) {
  const latest = (await (await ask("history", { name })).json()).versions.reverse().slice(0, MOST_VERSIONS);
  const rows = [];
  for (const { version, owner, added, sha256 } of latest) {
    const listed = await ask("learnwares", { name: `${name}@${version}` }).then((response) => response.json(), () => null);
    const own = listed?.learnwares.find((each) => each.name === name);
    rows.push(rowOf(version, owner, element("time", added ?? "unknown"), own ? holdingsOf(own) : "?", element("code", sha256 ?? "")));
  }
  byId("history-title").textContent = `Versions of ${name}`;
  byId("versions").replaceChildren(...rows);
  byId("history").showModal();
}

function versionOf({ name, version }) {
  const button = element("button", version);
  button.title = "Show its versions";
  button.onclick = reporting(() => showHistory(name));
  return button;
}

function showLearnwares() {
  const [target, tag, column] = ["target", "tag", "column"].map((id) => byId(id).value);
  const chosen = learnwares.filter(
    (each) =>
      (!target || each.target === target) &&
      (!tag || each.tags.includes(tag)) &&
      each.columns.some((name) => name.toLowerCase().includes(column.trim().toLowerCase())),
  );
  byId("count").textContent =
    `${chosen.length} of ${learnwares.length}` + (chosen.length > MOST_ROWS ? `; the first ${MOST_ROWS} are shown` : "");
  byId("learnwares").replaceChildren(
    ...chosen.slice(0, MOST_ROWS).map((each) => {
      const about = each.description + (each.licence ? ` (${each.licence})` : "");
      return rowOf(each.name, each.owner, versionOf(each), targetOf(each), firstFew(each.columns), holdingsOf(each), firstFew(each.tags), about);
    }),
  );
}

function offer(id, values) {
  const distinct = [...new Set(values.filter(Boolean))].sort();
  byId(id).replaceChildren(new Option("any", ""), ...distinct.map((value) => new Option(value, value)));
}

async function open() {
  const site = await (await ask("whoami")).json();
  byId("site").textContent = site.name ? `${site.name} (${site.role})` : "";
  mostEpsilon = site.max_epsilon;
  byId("terms").textContent = mostEpsilon ? `This market takes only private specifications, of --epsilon ${mostEpsilon} or less.` : "";
  ({ learnwares } = await (await ask("learnwares")).json());
  offer("target", learnwares.map((each) => each.target));
  offer("tag", learnwares.flatMap((each) => each.tags));
  showLearnwares();
  byId("market").hidden = false;
}

const narrowing = () => Object.fromEntries(["target", "tag"].map((id) => [id, byId(id).value]).filter(([, value]) => value));

function showPicture(own, matches) {
  const axes = axesOf(own, matches.map((match) => match.points));
  byId("figure").hidden = axes.length === 0;
  if (axes.length === 0) return;
  const redraw = () => draw(byId("picture"), axes[byId("across").value], axes[byId("up").value]);
  ["across", "up"].forEach((id, place) => {
    byId(id).replaceChildren(...axes.map((axis, k) => new Option(axis.name, k)));
    byId(id).value = Math.min(place, axes.length - 1);
    byId(id).onchange = redraw;
  });
  redraw();
}

function matchRow(match, place) {
  const swatch = element("span");
  swatch.className = "swatch";
  swatch.style.background = colourOf(place);
  const missing = firstFew(match.missing_columns) || "none";
  return rowOf(element("span", swatch, match.name), match.version, match.weight.toFixed(3), firstFew(match.shared_columns), missing);
}

async function search() {
  if (spec === null) return;
  const number = ++searches;
  byId("result").hidden = true;
  const found = await (await ask("search", { ...narrowing(), points: true }, spec)).json();
  if (number !== searches) return;
  const matches = found.match ? found.learnwares : found.nearest;
  byId("verdict").textContent = found.match ? "Match:" : "No match:";
  byId("verdict").classList.toggle("match", found.match);
  byId("reason").textContent = `${found.reason}.`;
  byId("download").hidden = !found.match;
  byId("notes").replaceChildren(...found.notes.map((note) => element("li", note)));
  byId("kind").textContent = found.match ? "Learnware" : "Nearest learnware";
  byId("matches").replaceChildren(...matches.map(matchRow));
  byId("found").hidden = matches.length === 0;
  showPicture(found.points, matches);
  byId("result").hidden = false;
}

// A table that is dropped by mistake must not leave this machine.
async function take(file) {
  if (!file) return;
  spec = null;
  byId("result").hidden = true;
  const text = await file.text();
  const parsed = await new Response(text).json().catch(() => null);
  if (!Array.isArray(parsed?.z) || !Array.isArray(parsed.beta))
    throw new Error(`${file.name} is not a specification, so it was not sent; hetra spec create makes one`);
  if (mostEpsilon && !(parsed.privacy?.epsilon <= mostEpsilon))
    throw new Error(`${file.name} is not private enough for this market, so it was not sent`);
  spec = text;
  await search();
}

async function download() {
  const link = element("a");
  link.href = URL.createObjectURL(await (await ask("bundle", narrowing(), spec)).blob());
  link.download = "bundle.db";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

byId("login").onsubmit = reporting(() => {
  token = byId("token").value.trim();
  byId("token").value = "";
  return open();
});
byId("column").oninput = showLearnwares;
byId("target").onchange = byId("tag").onchange = reporting(() => {
  showLearnwares();
  return search();
});
byId("spec").onchange = reporting((event) => take(event.target.files[0]));
byId("download").onclick = reporting(download);
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = reporting((event) => {
  byId("drop").classList.remove("over");
  return take(event.dataTransfer.files[0]);
});
reporting(open)();
