// What all charts share: the theme, the options, and the way to hand over text.

const CHART_OPTIONS = { displayModeBar: false, showSendToCloud: false, showTips: false, responsive: true, doubleClick: false };
const narrowScreen = matchMedia("(max-width: 520px)");
const touchScreen = matchMedia("(pointer: coarse)").matches;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const faint = (name, opacity) => `rgba(${colour(name).match(/\w\w/g).map((hex) => parseInt(hex, 16))},${opacity})`;

/** plotly.js reads a subset of HTML in every label, so names from the data go through here. */
function label(text, longest = 80) {
  const short = text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
  return short.replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function axis(settings = {}) {
  const line = colour("line");
  return { gridcolor: colour("grid"), linecolor: line, zerolinecolor: line, automargin: true, fixedrange: true, ...settings };
}

const LEGEND = { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false };
const titled = (text, settings = {}) => axis({ title: { text, standoff: 8 }, ...settings });

/** `events` maps the library's event names to handlers; they are attached once for each chart. */
function draw(id, traces, layout, events = {}) {
  const node = byId(id);
  const fresh = !node.data;
  if (fresh) node.replaceChildren();
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") };
  Plotly.react(node, traces, {
    font,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: LEGEND,
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { ...font, color: colour("text") }, align: "left" },
    dragmode: touchScreen ? false : "zoom", // a finger must still scroll the page
    ...layout,
  }, CHART_OPTIONS);
  if (fresh) for (const [name, handler] of Object.entries(events)) node.on(name, handler);
}

function drawNothing(id, reason) {
  Plotly.purge(byId(id));
  fill(byId(id), empty(reason));
}

const hover = (texts) => ({ hovertext: texts, hoverinfo: "text" });
const ordinals = (values) => values.map((_, index) => index + 1);
const wholeNumbers = (count) => ({ dtick: count > 12 ? undefined : 1 });

/** A spectrum: the components within `rank` stand out from the rest. */
function spectrumBars(values, rank, describe) {
  return {
    type: "bar",
    x: ordinals(values),
    y: values,
    marker: { color: values.map((_, index) => (index < rank ? colour("accent") : faint("muted", 0.4))) },
    showlegend: false,
    ...hover(values.map((value, index) => `Component ${index + 1}: ${describe(value, index)}`)),
  };
}
