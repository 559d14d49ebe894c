// The words and numbers of the page. Whatever comes from a run is set as text, never as markup.
export const $ = (id) => document.getElementById(id);

const LAG_LIMIT = 5; // seconds
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function duration(seconds) {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(1)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86400)} days`;
}

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function say(id, text, className = "") {
  Object.assign($(id), { textContent: text, className });
}

// Rebuilding a list that has not changed would swallow a click on it, and lose its scroll.
function fill(id, data, build) {
  const key = JSON.stringify(data);
  if ($(id).filled === key) return;
  $(id).filled = key;
  $(id).replaceChildren(...build());
}

function eventItem(frame, note, text) {
  const place = make("span", {}, [`frame ${frame}`, note].filter(Boolean).join(" · "));
  return make(
    "li",
    {},
    make("button", { value: frame, title: text }, place, make("span", {}, text)),
  );
}

const note = (text, className) => make("p", { className }, text);
const nameOf = (run) => run.sample || run.raw_uid.slice(0, 8);

function describeRun(run) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  const parts = [
    run.sample || "unnamed",
    run.scan_id && `scan ${run.scan_id}`,
    new Date(1000 * run.time).toLocaleString([], style),
    run.detector,
    run.stream !== "primary" && run.stream,
    run.uid.slice(0, 8),
  ];
  return parts.filter(Boolean).join(" · ");
}

export function showProblem(message) {
  $("problem").textContent = message;
  $("problem").hidden = !message;
  if (message) showStale();
}

export function showStale() {
  say("state", "Not updating", "pill alert");
}

export function showEmpty(message) {
  $("empty").textContent = message;
  $("empty").hidden = !message;
  $("main").hidden = $("place").hidden = Boolean(message);
}

// Nothing of the last run may stand under the next one's name.
export function clear() {
  showEmpty("Loading…");
  for (const id of ["frames", "rate", "lag", "bad"]) say(id, "–");
  for (const id of ["state", "where", "found", "verdict", "remark", "newest", "fit-quality"])
    say(id, "");
  $("maps").hidden = $("ending").hidden = true;
  delete document.body.dataset.frame;
  delete document.body.dataset.series;
}

export function showRuns(runs, chosen, newest) {
  fill("runs", [runs, chosen, newest], () => {
    const options = runs.map((run) => new Option(describeRun(run), run.uid));
    if (chosen && !runs.some((run) => run.uid === chosen)) options.push(new Option(chosen, chosen));
    return [new Option(newest ? `Newest run: ${nameOf(newest)}` : "Newest run", ""), ...options];
  });
  if ($("runs").value !== chosen) $("runs").value = chosen;
}

export function showOffer(newest) {
  $("offer").hidden = !newest;
  if (newest) fill("offer", newest.uid, () => [`Go to the newest scan: ${nameOf(newest)}`]);
}

export function showMatches(text, runs) {
  const item = (run) => make("li", {}, make("button", { value: run.uid }, describeRun(run)));
  const none = make("li", { className: "quiet" }, `None: no run matches “${text}”`);
  $("matches").hidden = !text;
  fill("matches", [text, runs], () => (runs.length ? runs.map(item) : [none]));
}

export function showChoices(id, choices) {
  const box = ({ key, title, shown }) =>
    make("label", {}, make("input", { type: "checkbox", value: key, checked: shown }), title);
  fill(id, choices, () => choices.map(box));
}

export function showMapCards(maps) {
  for (const card of $("map-cards").children) card.hidden = true;
  for (const { key, title, shown } of maps) {
    if (!$(key)) {
      const plot = make("div", { id: key, className: "plot" });
      $("map-cards").append(make("section", { className: "card" }, make("h2"), plot));
    }
    $(key).previousSibling.textContent = title;
    $(key).parentNode.hidden = !shown;
  }
}

export function showFrameNumber(frame) {
  $("slider").value = frame;
  if (document.activeElement !== $("number")) $("number").value = frame;
}

function stateOf({ ended, stalled, silence, newest }, following) {
  if (ended === "success") return ["Finished", ""];
  if (ended) return [{ fail: "Failed", abort: "Aborted" }[ended] ?? `Ended: ${ended}`, "alert"];
  if (stalled) return [`No frame for ${duration(silence)}`, "alert"];
  if (newest && newest.status !== "ok") return [`Live: ${newest.status}`, "alert"];
  return following ? ["● Live", "good"] : ["Live, not followed", ""];
}

// Which frame is on show, and how the newest one is.
export function showPlace({ status, shown, frame, span }) {
  const following = frame === null && !span.length;
  $("follow").ariaPressed = following;
  if (!status) return;
  const [state, tone] = stateOf(status, following);
  if ($("problem").hidden) say("state", state, `pill ${tone}`);
  if (!shown) return;
  const last = status.frames - 1;
  const old = frame !== null && shown.frame < last;
  const good = shown.status === "ok";
  const fine = status.newest.status === "ok";
  const verdict = good ? `${old ? "was" : "is"} good` : shown.status;
  say(
    "verdict",
    good ? `✓ Frame ${shown.frame} ${verdict}` : `⚠ Frame ${shown.frame}: ${verdict}`,
    `verdict ${good ? (old ? "" : "good") : "alert"}`,
  );
  const newest = `${status.ended ? "last" : "newest"}, ${last}`;
  const health = fine ? ", is good" : `: ${status.newest.status}`;
  const news = old ? `An old frame is on show. The ${newest}${health}.` : "";
  say("newest", news || (span.length ? "Zoomed in; double-click to zoom out." : ""), fine ? "" : "alert");
  $("place").classList.toggle("old", old && !status.ended);
}

function rateText(rate) {
  if (!rate) return "–";
  return rate < 0.5 ? `1 per ${duration(1 / rate)}` : `${rate.toFixed(rate < 10 ? 1 : 0)} /s`;
}

export function showStatus(status) {
  const { frames, lag, ended, reason, changes, bad_frames: badFrames } = status;
  const bad = Object.values(status.bad).reduce((sum, number) => sum + number, 0);
  const waiting = ended ? "This run ended with no frames." : "Waiting for the first frame…";
  showEmpty(frames ? "" : waiting);
  document.title = `${nameOf(status)} · phasewatch`;
  const ending = { success: "finished", fail: "failed", abort: "was aborted" }[ended] ?? "ended";
  say("ending", `The scan ${ending}: ${reason}`, ended === "success" ? "" : "failed");
  $("ending").hidden = !reason;
  say("frames", frames.toLocaleString("en"));
  say("rate", rateText(status.rate));
  say("lag", lag == null ? "–" : duration(lag), lag > LAG_LIMIT && !ended ? "alert" : "");
  say("bad", bad ? `⚠ ${bad.toLocaleString("en")}` : "0", bad ? "alert" : "");
  $("bad").title = Object.entries(status.bad)
    .map(([kind, number]) => `${kind}: ${number}`)
    .join(", ");
  say("change-count", changes.length ? `${status.change_count}, newest first` : "");
  const calm = status.seeks_changes ? "No change so far" : "Not looked for in this run";
  fill("changes", [changes, calm], () =>
    changes.length
      ? changes.map((change) => eventItem(change.frame, change.temperature, change.text)).reverse()
      : [make("li", { className: "quiet" }, calm)],
  );
  fill("bad-frames", badFrames, () =>
    badFrames.length
      ? badFrames.map((row) => eventItem(row.frame, row.status, row.reason)).reverse()
      : [make("li", { className: "quiet" }, "No bad frames")],
  );
}

const subscripted = (formula) =>
  formula.split(/([\d.]+)/).map((piece, i) => (i % 2 ? make("sub", {}, piece) : piece));

function foundItem({ name, formula, share, sigma, of, colour, cell, size, alternatives }) {
  const bar = make("i");
  Object.assign(bar.style, { width: percent(share ?? 1), background: themed(colour, "color") });
  const spread = sigma ? ` ± ${(100 * sigma).toFixed(1)}` : "";
  const amount = share == null ? "present" : percent(share) + spread;
  const details = [cell, size && `size ${size}`].filter(Boolean).join(" · ") || of;
  const others = alternatives.length ? `or ${alternatives.join(", ")}` : "";
  const doubt = others && `${others}: the data cannot tell`;
  return make(
    "div",
    { className: "found", title: [name, `${amount} ${of}`, details, doubt].join("\n").trim() },
    make("b", {}, ...subscripted(formula), " ", make("small", {}, name === formula ? "" : name)),
    make("span", {}, amount),
    make("span", { className: "track" }, bar),
    make("small", {}, details),
    ...(doubt ? [make("small", { className: "alert" }, doubt)] : []),
  );
}

function findingItems(frame) {
  const rows = frame.unknown.map((text) => note(`⚠ ${text}`, "warning"));
  rows.push(...frame.found.map(foundItem));
  if (frame.amorphous > 0) rows.push(note(`${percent(frame.amorphous)} amorphous`, "quiet"));
  rows.push(...frame.near_misses.slice(0, 3).map((text) => note(`Near miss, ${text}`, "quiet")));
  if (frame.candidates.length) {
    const ranked = frame.candidates
      .slice(0, 3)
      .map((each) => `${each.name} (Rw ${each.rw.toFixed(2)})`);
    rows.push(note(`Best single fits: ${ranked.join(", ")}`, "quiet"));
  }
  if (rows.length) return rows;
  if (frame.status !== "ok") return [note("Not analysed", "verdict alert")];
  if (frame.rwp != null) return [note("No crystalline phase", "verdict")];
  return [note("No phases or clusters were looked for in this frame.", "quiet")];
}

export function showFindings(frame) {
  const clock = new Date(1000 * frame.time).toLocaleTimeString([], { hourCycle: "h23" });
  say("where", [`frame ${frame.frame}`, frame.temperature, clock].filter(Boolean).join(" · "));
  const values = frame.values.map((text) => note(text, "quiet"));
  $("found").replaceChildren(...findingItems(frame), ...values);
  say("remark", frame.reason, frame.status === "ok" ? "quiet" : "alert");
  const fits = Object.entries({ Rwp: frame.rwp, Rw: frame.rw }).filter(([, r]) => r != null);
  say("fit-quality", fits.map(([name, value]) => `${name} ${value.toFixed(3)}`).join(" · "));
}
