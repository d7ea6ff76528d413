// Draws each chart when its spec or its width has changed. Vega is fetched when the first one appears.
const drawn = new Map();

function fitted(spec, width) {
  if (spec.facet) {
    const columns = Math.min(spec.columns ?? Infinity, Math.max(1, Math.floor(width / (spec.spec.width + 90))));
    return spec.columns ? { ...spec, columns } : spec;
  }
  return { ...spec, width: Math.min(width, 760), autosize: { type: "fit-x", contains: "padding" } };
}

async function draw() {
  for (const [element, { finalize }] of drawn) {
    if (element.isConnected) continue;
    finalize();
    drawn.delete(element);
  }
  for (const element of document.querySelectorAll(".chart")) {
    const { embed } = await import("/static/charts.js");
    const { spec } = element.dataset;
    const width = element.clientWidth;
    const before = drawn.get(element);
    if (!width || (before?.spec === spec && before.width === width)) continue;
    element.style.minHeight = `${element.clientHeight}px`; // so that the page does not jump meanwhile
    before?.finalize();
    const { finalize } = await embed(element, fitted(JSON.parse(spec), width));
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
