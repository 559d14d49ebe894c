// How the page and the report show a figure: in the system's colours, with buttons to save it.
const darkMode = matchMedia("(prefers-color-scheme: dark)");
const DARK = {
  white: "#1A2430",
  "#1F2933": "#E1E7EE", // ink
  "#7B8794": "#93A1B0", // muted
  "#E9EDF1": "#2A3746", // grid
  "#0072B2": "#3D8BF2",
  "#332288": "#9585EE",
  "#882255": "#F0E442",
};
const LIGHT = Object.fromEntries(Object.entries(DARK).map(([light, dark]) => [dark, light]));

function recoloured(value, colours, key = "") {
  if (typeof value === "string") return (key.endsWith("color") && colours[value]) || value;
  if (Array.isArray(value)) return value.map((item) => recoloured(item, colours, key));
  if (value?.constructor !== Object) return value;
  const entries = Object.entries(value).filter(([name]) => !name.startsWith("_"));
  return Object.fromEntries(entries.map(([name, item]) => [name, recoloured(item, colours, name)]));
}

const themed = (value, key) => (darkMode.matches ? recoloured(value, DARK, key) : value);

// A saved figure is light, for print, and is named by its plot's `fileName`.
function saveButton(format) {
  const label = `<text y="13" font-size="13" font-weight="bold">${format.toUpperCase()}</text>`;
  return {
    name: `Save as ${format.toUpperCase()}`,
    icon: { svg: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 29 16">${label}</svg>` },
    click: (plot) =>
      Plotly.downloadImage(recoloured({ data: plot.data, layout: plot.layout }, LIGHT), {
        format,
        filename: plot.fileName.replace(/[^\p{L}\p{N}.+-]+/gu, "_").slice(-150),
        width: Math.max(plot.clientWidth, 800),
        height: Math.max(plot.clientHeight, 450),
        scale: format === "png" ? 2 : 1,
      }),
  };
}

const FIGURE_CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [[saveButton("png"), saveButton("svg"), "zoom2d", "pan2d", "autoScale2d"]],
};

function showFigure(plot, figure, config = {}) {
  const { data, layout } = themed(figure);
  const sized = { ...layout, width: undefined, height: undefined };
  return Plotly.react(plot, data, sized, { ...FIGURE_CONFIG, ...config });
}

darkMode.addEventListener("change", () => {
  for (const plot of document.querySelectorAll(".js-plotly-plot")) {
    if (!plot.data) continue;
    const light = recoloured({ data: plot.data, layout: plot.layout }, LIGHT);
    Plotly.react(plot, themed(light));
  }
});
