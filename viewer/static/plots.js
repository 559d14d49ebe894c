// Draws the figures that the server builds.
import { $ } from "./panels.js";

const CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "autoScale2d"]],
  toImageButtonOptions: { scale: 2 },
};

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
export async function draw(id, figure, revision, handlers = {}) {
  await loaded;
  const plot = $(id);
  if (!figure) return plot.data && Plotly.purge(plot);
  const fresh = !plot.data;
  showCard(id, true);
  if (fresh) plot.drawnAt = `${plot.clientWidth} ${plot.clientHeight}`;
  const layout = { ...figure.layout, uirevision: revision, width: undefined, height: undefined };
  await Plotly.react(plot, figure.data, layout, {
    ...CONFIG,
    ...(handlers.plotly_doubleclick && { doubleClick: false }),
  });
  if (!fresh) return;
  resized.observe(plot);
  for (const [name, handler] of Object.entries(handlers)) plot.on(name, handler);
}

// A line through the series at the frame on show.
export function withCursor(shapes, at) {
  const cursor = { name: "cursor", type: "line", yref: "paper", x0: at, x1: at, y0: 0, y1: 0.96 };
  const others = shapes.filter((shape) => shape.name !== "cursor");
  return at == null ? others : [...others, { ...cursor, line: { color: "#9AA5B1", width: 2.5 } }];
}
