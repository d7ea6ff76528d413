// Draws each chart when its spec or its width has changed.
const library = import("/static/charts.js"); // Vega is large, so it loads while the data is read
const WIDEST = 760;
const NARROWEST_PLOT = 170;
const drawn = new Map();

async function embedFitted(embed, element, json, width) {
  const phone = width < 480;
  const spec = JSON.parse(json, (key, value) => (phone && key === "labelLimit" ? 135 : value));
  if (phone) spec.config.legend = { ...spec.config.legend, columns: 2 };
  if (spec.facet) {
    const room = Math.max(1, Math.floor(width / (spec.spec.width + 70)));
    return embed(element, spec.columns ? { ...spec, columns: Math.min(spec.columns, room) } : spec);
  }
  const autosize = { type: "fit-x", contains: "padding" };
  const fitted = await embed(element, { ...spec, width: Math.min(width, WIDEST), autosize });
  if (fitted.view.width() >= NARROWEST_PLOT) return fitted;
  fitted.finalize(); // long labels have left no room for the marks, so the chart scrolls sideways instead
  return embed(element, { ...spec, width: NARROWEST_PLOT });
}

async function draw() {
  for (const [element, { finalize }] of drawn) {
    if (element.isConnected) continue;
    finalize();
    drawn.delete(element);
  }
  for (const element of document.querySelectorAll(".chart")) {
    const { embed } = await library;
    const { spec } = element.dataset;
    const width = element.clientWidth;
    const before = drawn.get(element);
    if (!width || (before?.spec === spec && before.width === width)) continue;
    element.style.minHeight = `${element.clientHeight}px`; // so that the page does not jump meanwhile
    before?.finalize();
    const { finalize } = await embedFitted(embed, element, spec, width);
    element.style.minHeight = "";
    drawn.set(element, { spec, width, finalize });
  }
}

let queue = Promise.resolve();

export function drawCharts() {
  queue = queue.then(draw).catch(reportError);
  return queue;
}

window.addEventListener("resize", drawCharts);
