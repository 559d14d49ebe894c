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

export function showProblem(message) {
  $("problem").textContent = message;
  $("problem").hidden = !message;
  if (message) say("state", "Not updating", "pill alert");
}

export function showEmpty(message) {
  $("empty").textContent = message;
  [$("empty").hidden, $("main").hidden] = [!message, Boolean(message)];
}

export function showRuns(runs, chosen, newest) {
  fill("runs", [runs, chosen, newest], () => {
    const options = runs.map((run) => {
      const when = new Date(1000 * run.time).toLocaleString([], {
        dateStyle: "medium",
        timeStyle: "short",
      });
      const parts = [
        run.sample || "unnamed",
        run.scan_id && `scan ${run.scan_id}`,
        when,
        run.detector,
      ];
      return new Option([...parts, run.uid.slice(0, 8)].filter(Boolean).join(" · "), run.uid);
    });
    if (chosen && !runs.some((run) => run.uid === chosen)) options.push(new Option(chosen, chosen));
    const name = newest ? `: ${newest.sample || newest.raw_uid.slice(0, 8)}` : "";
    return [new Option(`Newest run${name}`, ""), ...options];
  });
  if ($("runs").value !== chosen) $("runs").value = chosen;
}

export function showStatus(status) {
  const { frames, rate, lag, silence, ended, changes, bad_frames: badFrames } = status;
  const bad = Object.values(status.bad).reduce((sum, number) => sum + number, 0);
  const stalled = silence > 30 + (rate ? 5 / rate : 0);
  if (ended === "success") say("state", "Finished", "pill");
  else if (ended) say("state", `Ended: ${ended}`, "pill alert");
  else if (stalled) say("state", `No frame for ${duration(silence)}`, "pill alert");
  else say("state", "● Live", "pill good");
  document.title = `${status.sample || status.raw_uid.slice(0, 8)} · phasewatch`;
  say("frames", frames.toLocaleString("en"));
  say(
    "rate",
    !rate
      ? "–"
      : rate < 0.5
        ? `1 per ${duration(1 / rate)}`
        : `${rate.toFixed(rate < 10 ? 1 : 0)} /s`,
  );
  say("lag", lag == null ? "–" : duration(lag), lag > LAG_LIMIT && !ended ? "alert" : "");
  say("bad", bad ? `⚠ ${bad.toLocaleString("en")}` : "0", bad ? "alert" : "");
  $("bad").title = Object.entries(status.bad)
    .map(([kind, number]) => `${kind}: ${number}`)
    .join(", ");
  say("change-count", changes.length ? `${status.change_count}, newest first` : "");
  fill("changes", [changes, status.seeks_changes], () =>
    changes.length
      ? changes.map((change) => eventItem(change.frame, change.temperature, change.text)).reverse()
      : [
          make(
            "li",
            { className: "verdict" },
            status.seeks_changes ? "No change so far" : "Not looked for in this run",
          ),
        ],
  );
  fill("bad-frames", badFrames, () =>
    badFrames.length
      ? badFrames.map((row) => eventItem(row.frame, row.status, row.reason)).reverse()
      : [make("li", { className: "quiet" }, "No bad frames")],
  );
}

const subscripted = (formula) =>
  formula.split(/([\d.]+)/).map((piece, i) => (i % 2 ? make("sub", {}, piece) : piece));

function foundItem({ name, formula, share, sigma, of, colour, cell }) {
  const bar = make("i");
  Object.assign(bar.style, { width: percent(share ?? 0), background: colour });
  const amount =
    share == null ? "present" : percent(share) + (sigma ? ` ± ${(100 * sigma).toFixed(1)}` : "");
  const label = make(
    "b",
    {},
    ...subscripted(formula),
    " ",
    make("small", {}, name === formula ? of : name),
  );
  const title = [name, `${amount} ${of}`, cell].filter(Boolean).join("\n");
  return make(
    "div",
    { className: "found", title },
    label,
    make("span", { className: "track" }, bar),
    make("span", {}, amount),
  );
}

export function showFindings(view) {
  const clock = new Date(1000 * view.time).toLocaleTimeString();
  say("where", [`frame ${view.frame}`, view.temperature, clock].filter(Boolean).join(" · "));
  const note = (text, className) => make("p", { className }, text);
  const rows = [];
  if (view.unknown_phase)
    rows.push(note("⚠ Unknown phase: the library leaves peaks unexplained", "verdict alert"));
  if (view.unknown_cluster)
    rows.push(note("⚠ Unknown cluster: nothing in the catalogue fits", "verdict alert"));
  rows.push(...view.found.map(foundItem));
  if (view.amorphous > 0) rows.push(note(`${percent(view.amorphous)} amorphous`, "quiet"));
  if (view.candidates.length) {
    const ranked = view.candidates
      .slice(0, 3)
      .map((c) => `${c.formula} (Rw ${c.rw?.toFixed(2) ?? "–"})`);
    rows.push(note(`Best single fits: ${ranked.join(", ")}`, "quiet"));
  }
  if (!rows.length && view.status !== "ok") rows.push(note("Not analysed", "verdict alert"));
  if (!rows.length && view.rwp != null) rows.push(note("No crystalline phase", "verdict"));
  if (!rows.length)
    rows.push(note("No phases or clusters were looked for in this frame.", "quiet"));
  $("found").replaceChildren(...rows);

  const good = view.status === "ok";
  say(
    "verdict",
    good ? `✓ Frame ${view.frame} is good ` : `⚠ Frame ${view.frame}: ${view.status} `,
    `verdict ${good ? "good" : "alert"}`,
  );
  say("remark", view.reason, good ? "quiet" : "alert");
  const fits = [
    ["Rwp", view.rwp],
    ["Rw", view.rw],
  ].filter(([, value]) => value != null);
  say("fit-quality", fits.map(([name, value]) => `${name} ${value.toFixed(3)}`).join(" · "));
}
