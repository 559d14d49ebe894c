// Follows the newest run, or the chosen one, by asking the server what is new.
import * as panels from "./panels.js";
import { draw, moveCursor, showCard, withCursor } from "./plots.js";
import { ask, Part } from "./server.js";

const { $ } = panels;
const POLL_MS = 250;
const STALE_MS = 5000;
const CURVES = ["pattern", "pdf"];
const model = new ClusterModel($("model"));
let runs = null;
let chosen = ""; // The run that the user has picked, if any.
let view = viewOf("");

// What is on show of one run. `frame` is null while the page follows the latest.
function viewOf(run) {
  return {
    run,
    name: "",
    frames: 0,
    frame: null,
    cursor: null,
    against: "auto",
    curve: "auto",
    shares: "auto",
    panels: null,
    maps: null,
    span: [],
    band: [],
  };
}

// While the user looks at one frame or one stretch, the page stays with that run.
const studying = () => view.frame !== null || view.span.length > 0;
const cursor = () => (view.frame === null ? null : view.cursor);
const nearest = (at) => ask("nearest", { run: view.run, at, against: view.against });
const complain = (error) => panels.showProblem(error.message);

async function showFrame(answer, { caked }) {
  const name = `${view.name} frame ${answer.frame}`;
  view.shown = answer;
  panels.showFindings(answer);
  panels.showPlace(view);
  if (view.frame === null) panels.showFrameNumber(answer.frame);
  for (const id of [...CURVES, "image", "model"]) {
    showCard(id, answer.cards.includes(id));
    $(id).closest(".card").classList.toggle("lead", id === answer.lead);
  }
  $("model-name").textContent = answer.model
    ? answer.model.name + (answer.model.found ? "" : ", best of poor fits")
    : "none in this frame";
  model.show(answer.model);
  $("parts").parentNode.hidden = !answer.has_parts;
  for (const id of CURVES) await draw(id, answer.figures[id], { revision: view.run, name });
  await draw("image", answer.figures.image, { revision: view.run + caked, name });
  view.cursor = answer.at;
  await moveCursor($("series"), cursor());
  document.body.dataset.frame = answer.frame;
}

async function showSeries(answer, { frames, span }) {
  const { series: figure, components } = answer.figures;
  const [first, last] = span.length ? span : [0, frames - 1];
  const name = `${view.name} frames ${first}-${last}`;
  for (const id of ["against", "curve", "shares"]) $(id).value = answer[id] ?? "";
  $("curve").hidden = answer.curves.length < 2;
  panels.showChoices("panels", answer.panels);
  showCard("components", Boolean(components));
  $("series").style.setProperty("--panels", answer.panel_count ?? 0);
  view.axis = figure?.layout.xaxis.title.text; // A new axis moves the cursor.
  if (figure) {
    figure.layout.legend.uirevision = view.run;
    figure.layout.shapes = withCursor(figure.layout.shapes, cursor());
  }
  await draw("series", figure, {
    name,
    onClick: (point) =>
      point.data.yaxis === "y2" ? goTo(point.customdata) : nearest(point.x).then(goTo, complain),
    onDoubleClick: () => change({ span: [], band: [] }),
    onZoom: (event) => zoomed(event).catch(complain),
  });
  await draw("components", components, { revision: view.run + answer.curve, name: view.name });
  document.body.dataset.series = frames;
}

async function showMaps({ figures, titles, frames }, { frame }) {
  const keys = Object.keys(figures);
  const shown = (view.maps ?? keys.slice(0, 2)).filter((key) => key in figures);
  const choices = keys.map((key) => ({ key, title: titles?.[key] ?? key, shown: shown.includes(key) }));
  view.frameOfPoint = frames;
  $("maps").hidden = !keys.length;
  panels.showChoices("map-choices", choices);
  panels.showMapCards(choices);
  for (const key of shown) {
    await draw(key, figures[key], {
      revision: view.run,
      name: `${view.name} frame ${frame ?? view.frames - 1}`,
      onClick: (point) => goTo(view.frameOfPoint[[point.customdata].flat()[0]]),
    });
  }
}

const part = (what, rest, wanted, show) => new Part(what, rest, () => view, wanted, show);
const of = (...keys) => Object.fromEntries(keys.map((key) => [key, view[key]]));
const parts = [
  part(
    "frame",
    0.5,
    () => ({
      ...of("run", "against"),
      frame: view.frame ?? view.frames - 1,
      axis: view.frame === null ? null : view.axis,
      caked: $("caked").checked,
      parts: $("parts").checked,
    }),
    showFrame,
  ),
  part(
    "series",
    2,
    () => of("run", "frames", "against", "curve", "shares", "span", "band", "panels"),
    showSeries,
  ),
  part("maps", 4, () => of("run", "frames", "frame", "decisions", "maps"), showMaps),
];

function change(values) {
  Object.assign(view, values);
  showAddress();
  panels.showPlace(view);
  for (const each of parts) each.update();
}

function goTo(number) {
  if (!Number.isFinite(number) || !view.frames) return;
  const frame = Math.min(Math.max(Math.round(number), 0), view.frames - 1);
  $("slider").value = $("number").value = frame;
  change({ frame });
}

// A zoom fetches that part of the run again, in more detail.
async function zoomed(event) {
  const range = (axis) =>
    `${axis}.range[0]` in event && [0, 1].map((end) => event[`${axis}.range[${end}]`]);
  const across = range("xaxis");
  const up = range("yaxis");
  if (event["xaxis.autorange"]) change({ span: [], band: [0, Number.MAX_SAFE_INTEGER] });
  else if (across || up)
    change({
      span: across ? await Promise.all(across.map(nearest)) : view.span,
      band: up || view.band,
    });
}

// The address ends in #run or #run/frame, unless the page follows the newest run.
function showAddress() {
  const place = [view.run, view.frame ?? []].flat().join("/");
  const hash = chosen || studying() ? `#${place}` : "";
  if (hash !== location.hash) history.replaceState(null, "", hash || location.pathname);
}

function openAddress(address) {
  const [run, frame] = new URL(address).hash.slice(1).split("/");
  chosen = run;
  if (run && run !== view.run) openRun(run);
  const last = view.frames ? view.frames - 1 : Infinity;
  change({ frame: /^\d+$/.test(frame) ? Math.min(Number(frame), last) : null, span: [] });
}

function pick(run) {
  history.pushState(null, "", run ? `#${run}` : location.pathname);
  openAddress(location.href);
}

function openRun(run) {
  view = viewOf(run);
  panels.clear();
  for (const each of parts) each.reset();
  for (const id of ["series", ...CURVES, "image", "components"]) draw(id, null);
  model.show(null);
}

async function listRuns() {
  // While a scan is on show, a newer one is unlikely, and Tiled has better things to do.
  if (!runs || performance.now() - runs.at > (chosen || view.live ? 2000 : 0)) {
    const [newest] = await ask("runs", {});
    const known = runs && runs.newest?.uid === newest?.uid;
    const list = known ? runs.list : await ask("runs", { limit: 200 });
    runs = { newest, list, at: performance.now() };
  }
  const behind = (chosen || studying()) && runs.newest?.uid !== view.run;
  panels.showRuns(runs.list, chosen || (behind ? view.run : ""), runs.newest);
  panels.showOffer(behind && runs.newest);
}

async function watch() {
  const mine = view;
  const status = await ask("status", { run: view.run });
  if (mine !== view) return;
  const { frames, decisions, ended } = status;
  Object.assign(view, { status, frames, decisions, live: !ended });
  view.name = status.sample || status.raw_uid.slice(0, 8);
  $("slider").max = $("number").max = frames - 1;
  if (frames && view.frame !== null) {
    view.frame = Math.min(view.frame, frames - 1);
    panels.showFrameNumber(view.frame);
  }
  panels.showStatus(status);
  panels.showPlace(view);
  // A part rests after its work, which keeps the page responsive and leaves Tiled to the scan.
  if (document.querySelector(".dragcover")) return;
  for (const each of parts) if (performance.now() > each.restUntil) each.update();
}

async function poll() {
  if (chosen) return Promise.all([listRuns(), watch()]);
  await listRuns();
  if (!chosen && !studying() && runs.newest && runs.newest.uid !== view.run)
    openRun(runs.newest.uid);
  if (view.run) return watch();
  $("state").textContent = "";
  panels.showEmpty("No results yet. The first scan will appear here by itself.");
}

async function keepPolling() {
  const began = performance.now();
  const late = setTimeout(panels.showStale, STALE_MS);
  try {
    await poll();
    panels.showProblem(parts.map((each) => each.problem).find(Boolean) ?? "");
  } catch (error) {
    complain(error);
    if (!view.frames) panels.showEmpty("Nothing to show.");
  }
  clearTimeout(late);
  setTimeout(keepPolling, Math.min(Math.max(POLL_MS, performance.now() - began), 2000));
}

async function search() {
  const text = $("search").value.trim();
  const found = text ? await ask("runs", { text, limit: 200 }) : [];
  if (text === $("search").value.trim()) panels.showMatches(text, found);
  return found;
}

function pickMatch(run) {
  $("search").value = "";
  $("search").blur();
  panels.showMatches("", []);
  pick(run);
}

const ticked = (id) => [...$(id).querySelectorAll(":checked")].map((box) => box.value);
const clicked = (event) => event.target.closest("button")?.value;

window.onhashchange = (event) => openAddress(event.newURL);
$("runs").onchange = () => pick($("runs").value);
$("offer").onclick = () => pick("");
$("search").oninput = () => search().catch(complain);
$("search").onkeydown = ({ key }) =>
  key === "Enter" && search().then(([first]) => first && pickMatch(first.uid), complain);
$("matches").onclick = (event) => clicked(event) && pickMatch(clicked(event));
$("caked").onchange = $("parts").onchange = () => change({});
$("follow").onclick = () =>
  studying() ? change({ frame: null, span: [] }) : goTo(view.frames - 1);
$("slider").oninput = $("number").onchange = (event) => goTo(event.target.valueAsNumber);
$("number").onfocus = () => $("number").select();
$("number").onkeydown = ({ key }) => {
  if (key !== "Enter") return;
  goTo($("number").valueAsNumber);
  $("number").blur();
};
$("against").onchange = () => change({ against: $("against").value });
$("curve").onchange = () => change({ curve: $("curve").value, band: [] });
$("shares").onchange = () => change({ shares: $("shares").value });
$("panels").onchange = () => change({ panels: ticked("panels").join() });
$("map-choices").onchange = () => change({ maps: ticked("map-choices") });
$("changes").onclick = $("bad-frames").onclick = (event) => goTo(parseInt(clicked(event)));
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.target.matches("#search, #number, canvas")) return;
  event.preventDefault(); // A list that has just been used would take it as its own.
  goTo((view.frame ?? view.frames - 1) + step);
};
openAddress(location.href);
keepPolling();
