// Follows the newest run, or the chosen one, by asking the server what is new.
import { $, showEmpty, showFindings, showProblem, showRuns, showStatus } from "./panels.js";
import { draw, showCard, withCursor } from "./plots.js";

const POLL_MS = 250;
const PATIENCE_MS = 20000;
const model = new ClusterModel($("model"));
let runs = null;
let view = viewOf("");

// What is on show of one run. `frame` is null while the page follows the latest.
function viewOf(run) {
  return {
    run,
    frames: 0,
    frame: null,
    cursor: null,
    against: "auto",
    curve: "auto",
    shares: "auto",
    span: [],
    band: [],
  };
}

async function ask(what, parameters) {
  const pairs = Object.entries(parameters).flatMap(([key, value]) =>
    [value ?? []].flat().map((item) => [key, item]),
  );
  let response;
  try {
    response = await fetch(`api/${what}?${new URLSearchParams(pairs)}`, {
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
  } catch {
    throw new Error("No answer from phasewatch view, so this may be old. Trying again…");
  }
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw new Error(
    error
      ? error[0].toUpperCase() + error.slice(1)
      : `The server failed (HTTP ${response.status}); see its log.`,
  );
}

// A part of the page. It has one request under way at most, so that none pile up behind a fast
// scan or a dragged slider, and it asks again only when what it would ask for has changed.
// While it follows a scan it rests for `rest` times as long as it worked.
function part(what, rest, wanted, show) {
  const self = { done: "", busy: false, problem: "", restUntil: 0 };
  self.update = async () => {
    while (!self.busy && view.frames && self.done !== JSON.stringify(wanted())) {
      const [mine, frames, parameters, began] = [view, view.frames, wanted(), performance.now()];
      self.busy = true;
      try {
        const answer = await ask(what, parameters);
        if (mine === view) await show(answer, parameters);
        [self.done, self.problem] = [mine === view ? JSON.stringify(parameters) : "", ""];
      } catch (error) {
        self.problem = error.message;
        return;
      } finally {
        self.busy = false;
        self.restUntil = performance.now() + rest * (performance.now() - began);
      }
      if (frames !== view.frames) return;
    }
  };
  return self;
}

const frame = part(
  "frame",
  0.5,
  () => ({
    run: view.run,
    frame: view.frame ?? view.frames - 1,
    against: view.against,
    axis: view.frame === null ? null : view.axis,
    caked: $("caked").checked,
  }),
  async (answer, { caked }) => {
    showFindings(answer);
    if (view.frame === null) $("slider").value = $("number").value = answer.frame;
    for (const id of ["pattern", "pdf", "image", "model"]) showCard(id, answer.panels.includes(id));
    $("model-name").textContent = answer.model
      ? answer.model.name + (answer.model.found ? "" : ", best of poor fits")
      : "";
    model.show(answer.model || null);
    for (const id of ["pattern", "pdf"]) await draw(id, answer.figures[id], view.run);
    await draw("image", answer.figures.image, view.run + caked);
    document.body.dataset.frame = answer.frame;
    view.cursor = answer.at;
    const shapes = $("series").layout?.shapes ?? [];
    if (
      $("series").data &&
      (view.frame !== null || shapes.some((shape) => shape.name === "cursor"))
    ) {
      await Plotly.relayout($("series"), {
        shapes: withCursor(shapes, view.frame === null ? null : view.cursor),
      });
    }
  },
);

const series = part(
  "series",
  2,
  () =>
    (({ run, frames, against, curve, shares, span, band }) => ({
      run,
      frames,
      against,
      curve,
      shares,
      span,
      band,
    }))(view),
  async (answer, { frames }) => {
    const { series: figure, components } = answer.figures;
    for (const id of ["against", "curve", "shares"]) $(id).value = answer[id] ?? "";
    $("curve").hidden = answer.curves.length < 2;
    showCard("components", Boolean(components));
    view.axis = figure?.layout.xaxis.title.text; // a new axis moves the cursor
    if (figure) figure.layout.legend.uirevision = view.run;
    if (figure && view.frame !== null)
      figure.layout.shapes = withCursor(figure.layout.shapes, view.cursor);
    await draw("series", figure, undefined, {
      plotly_click: ({ points: [point] }) =>
        point.data.yaxis === "y9" ? goTo(point.customdata) : nearest(point.x).then(goTo, complain),
      plotly_doubleclick: () => change({ span: [], band: [] }),
      plotly_relayout: (event) => zoomed(event).catch(complain),
    });
    await draw("components", components, view.run + answer.curve);
    document.body.dataset.series = frames;
  },
);

const maps = part(
  "maps",
  1,
  () => ({ run: view.run, frame: view.decisions ? view.frame : null, decisions: view.decisions }),
  async ({ figures, frames }) => {
    view.frameOfPoint = frames;
    $("maps").hidden = !Object.keys(figures).length;
    for (const id of ["composition", "wafer"]) showCard(id, id in figures);
    for (const id of ["composition", "wafer"]) {
      await draw(id, figures[id], view.run, {
        plotly_click: ({ points: [point] }) =>
          goTo(view.frameOfPoint[[point.customdata].flat()[0]]),
      });
    }
  },
);

function change(values) {
  Object.assign(view, values);
  $("follow").ariaPressed = view.frame === null;
  for (const each of [frame, series, maps]) each.update();
}

function goTo(number) {
  if (!Number.isFinite(number)) return;
  const chosen = Math.min(Math.max(Math.round(number), 0), view.frames - 1);
  $("slider").value = $("number").value = chosen;
  change({ frame: chosen });
}

const nearest = (at) => ask("nearest", { run: view.run, at, against: view.against });
const complain = (error) => showProblem(error.message);

// A zoom fetches that part of the run again, in more detail.
async function zoomed(event) {
  const range = (axis) =>
    `${axis}.range[0]` in event && [0, 1].map((end) => event[`${axis}.range[${end}]`]);
  const [across, up] = [range("xaxis"), range("yaxis")];
  if (event["xaxis.autorange"]) change({ span: [], band: [0, Number.MAX_SAFE_INTEGER] });
  else if (across || up)
    change({
      span: across ? await Promise.all(across.map(nearest)) : view.span,
      band: up || view.band,
    });
}

async function listRuns(chosen) {
  const text = $("search").value.trim();
  // While a scan is on show, a newer one is unlikely, and Tiled has better things to do.
  const fresh =
    runs?.text === text && performance.now() - runs.at < (chosen || view.live ? 2000 : 0);
  const [newest] = fresh ? [runs.newest] : await ask("runs", {});
  if (runs?.text !== text || runs.newest?.uid !== newest?.uid) {
    runs = { text, newest, list: await ask("runs", { text, limit: 200 }) };
  }
  if (!fresh) runs.at = performance.now();
  showRuns(runs.list, chosen, newest);
  return newest?.uid;
}

async function poll() {
  const chosen = location.hash.slice(1);
  if (chosen) await Promise.all([listRuns(chosen), watch(chosen)]);
  else await watch(await listRuns(chosen));
}

async function watch(run) {
  if (!run) {
    $("state").textContent = "";
    return showEmpty("No results yet. The first scan will appear here by itself.");
  }
  if (run !== view.run) {
    view = viewOf(run);
    showEmpty("Loading…");
    for (const id of ["frames", "rate", "lag", "bad", "where", "found", "verdict", "remark"])
      $(id).textContent = "–";
    for (const id of ["series", "pattern", "pdf", "image", "components"]) draw(id, null);
    $("maps").hidden = true;
    model.show(null);
  }
  const status = await ask("status", { run });
  showStatus(status);
  showEmpty(
    status.frames
      ? ""
      : status.ended
        ? "This run ended with no frames."
        : "Waiting for the first frame…",
  );
  Object.assign(view, { frames: status.frames, decisions: status.decisions, live: !status.ended });
  $("slider").max = $("number").max = status.frames - 1;
  $("follow").ariaPressed = view.frame === null;
  // A part rests after its work, which keeps the page responsive and leaves Tiled to the scan.
  if ($("series").matches(":active")) return;
  for (const each of [frame, series, maps]) if (performance.now() > each.restUntil) each.update();
}

async function keepPolling() {
  const began = performance.now();
  try {
    await poll();
    showProblem(view.frames ? frame.problem || series.problem || maps.problem : "");
  } catch (error) {
    showProblem(error.message);
    if (!view.frames) showEmpty("Nothing to show.");
  }
  setTimeout(keepPolling, Math.min(Math.max(POLL_MS, performance.now() - began), 2000));
}

$("runs").onchange = () => (location.hash = $("runs").value);
$("caked").onchange = () => change({});
$("follow").onclick = () => (view.frame === null ? goTo(view.frames - 1) : change({ frame: null }));
$("slider").oninput = $("number").onchange = (event) => goTo(event.target.valueAsNumber);
$("against").onchange = () => change({ against: $("against").value });
$("curve").onchange = () => change({ curve: $("curve").value, band: [] });
$("shares").onchange = () => change({ shares: $("shares").value });
$("changes").onclick = $("bad-frames").onclick = (event) =>
  goTo(parseInt(event.target.closest("button")?.value));
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.altKey && !event.target.matches("input, select, canvas"))
    goTo((view.frame ?? view.frames - 1) + step);
};
keepPolling();
