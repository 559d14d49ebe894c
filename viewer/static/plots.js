// Draws the figures that the server builds.
import { $ } from "./panels.js";

const DOUBLE_CLICK_MS = 400;

// Plotly takes a while to load, so the page asks for its data in the meantime.
const loaded = new Promise((onload, reject) => {
  const onerror = () => reject(new Error("The page did not load fully; reload it."));
  document.head.append(
    Object.assign(document.createElement("script"), { src: "plotly.min.js", onload, onerror }),
  );
});

const resized = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const size = `${target.clientWidth} ${target.clientHeight}`;
    if (target.data && target.clientWidth && target.drawnAt !== size) Plotly.Plots.resize(target);
    target.drawnAt = size;
  }
});

export function showCard(id, shown) {
  $(id).closest(".card").hidden = !shown;
}

// The user's zoom lasts for as long as `revision` stays the same.
export async function draw(id, figure, { revision, name, onClick, onDoubleClick, onZoom } = {}) {
  await loaded;
  const plot = $(id);
  if (!figure) return plot.data && Plotly.purge(plot);
  const fresh = !plot.data;
  showCard(id, true);
  plot.fileName = `${name} ${id}`;
  if (fresh) plot.drawnAt = `${plot.clientWidth} ${plot.clientHeight}`;
  const config = { doubleClickDelay: DOUBLE_CLICK_MS, ...(onDoubleClick && { doubleClick: false }) };
  await showFigure(plot, { ...figure, layout: { ...figure.layout, uirevision: revision } }, config);
  if (!fresh) return;
  resized.observe(plot);
  if (onClick) listenForClicks(plot, onClick, onDoubleClick);
  if (onZoom) plot.on("plotly_relayout", onZoom);
}

// Plotly reports both halves of a double click as clicks too.
function listenForClicks(plot, onClick, onDoubleClick) {
  let pending;
  let doubleClicked = -Infinity;
  plot.on("plotly_click", ({ points: [point] }) => {
    clearTimeout(pending);
    if (performance.now() - doubleClicked > DOUBLE_CLICK_MS)
      pending = setTimeout(onClick, DOUBLE_CLICK_MS, point);
  });
  plot.on("plotly_doubleclick", () => {
    clearTimeout(pending);
    doubleClicked = performance.now();
    onDoubleClick?.();
  });
}

// A line through the series at the frame on show.
export function withCursor(shapes, at) {
  const cursor = { name: "cursor", type: "line", yref: "paper", x0: at, x1: at, y0: 0, y1: 0.96 };
  const others = shapes.filter((shape) => shape.name !== "cursor");
  return at == null ? others : [...others, { ...cursor, line: { color: "#9AA5B1", width: 2.5 } }];
}

export async function moveCursor(plot, at) {
  const shapes = plot.layout?.shapes ?? [];
  if (plot.data && (at !== null || shapes.some((shape) => shape.name === "cursor")))
    await Plotly.relayout(plot, { shapes: withCursor(shapes, at) });
}
