// The detection page: its state, its heading, and the loop that keeps a live page current.

const REFRESH_MS = 2000;

const state = {
  // What the source said
  overview: null, stream: null, details: null, detailsOf: null,
  // What the reader chose
  streamKey: null, incidentId: null, measure: null, test: null, view: null,
  last: Infinity, zoom: null, logarithmic: false, listed: LIST_STEP, further: false,
};

const streamNames = () => new Set([...state.overview.streams.map(({ name }) => name), ...state.overview.incidents.map(({ stream }) => stream)]);

/** Where traffic and count windows share a name, the subject tells them apart. */
function streamOf(incident) {
  const namesakes = state.overview.streams.filter(({ name }) => name === incident?.stream);
  return namesakes.find(({ counts }) => counts === (incident.subject.type === "counter")) ?? namesakes[0];
}

function noChartsReason() {
  if (!source.live) return "The input held no complete slice.";
  if (state.stream || !state.overview.incidents.length) return "Waiting for the first slice to close.";
  return "This worker has scored no slice. Charts are on the worker that runs a stream's detector; incidents are on all.";
}

function incidentTile() {
  const serious = state.overview.incidents.filter(({ severity }) => severity !== "info");
  const open = serious.filter((incident) => incident.open);
  const shown = source.live ? open : serious;
  const critical = shown.filter(({ severity }) => severity === "critical").length;
  const tone = critical ? "critical" : shown.length ? "warning" : state.stream?.warmFrom ? "good" : "";
  const others = source.live ? `${figure(serious.length - open.length)} resolved` : `${figure(open.length)} open at the end`;
  return tile(source.live ? "Open incidents" : "Incidents", figure(shown.length), `${figure(critical)} critical, ${others}`, tone);
}

function trafficTile() {
  const measure = shownMeasure();
  if (!measure || state.stream.missing) return tile("Latest slice", "–", "no data");
  const index = source.live ? measure.value.length - 1 : measure.value.indexOf(Math.max(...measure.value));
  const [value, expected] = [measure.value[index], measure.reference[index]].map((rate) => withPrefix(rate, UNITS.get(measure.name)));
  const name = `${source.live ? "Latest" : "Busiest"} slice${UNITS.has(measure.name) ? "" : `: ${measureName(measure.name)}`}`;
  return tile(name, value, measure.reference[index] === null ? "no forecast yet" : `${expected} expected`);
}

function detectorTile() {
  if (!state.stream) return tile("Detector", source.live ? "Waiting" : "Idle", "no slice has closed");
  const { missing, warmUp, slices, slice } = state.stream;
  const seen = `${counted(slices, "slice")} of ${duration(slice)}`;
  if (missing) return tile("Detector", "No data", "the feed is silent", "warning");
  if (warmUp < 1) return tile("Detector", `Warming up: ${percent(warmUp)}`, el("progress", { value: warmUp, "aria-label": "Warm-up" }));
  return tile("Detector", source.live ? "Scoring" : "Finished", seen, source.live ? "good" : "");
}

function timeTile() {
  if (!state.stream) return tile("Time covered", "–", "");
  const { start, end } = state.stream;
  return tile("Time covered", duration(end - start), `up to ${dateAndTime(end)} ${zoneName()}`);
}

function showHeading() {
  const { notice, streams, incidents } = state.overview;
  const title = state.overview.title === "streamdet" ? "" : state.overview.title; // a deployment's default name
  const open = source.live ? incidents.filter((incident) => incident.open && incident.severity !== "info").length : 0;
  document.title = `${open ? `(${open}) ` : ""}streamdet${title ? `: ${title}` : ""}`;
  fill(byId("title"), title);
  fill(byId("notice"), notice);
  byId("notice").hidden = !notice;
  const options = streams.map(({ key, name, counts }) => [key, `${counts ? "Counters" : "Traffic"}: ${name}`]);
  const switchZone = () => {
    clock.local = !clock.local;
    show();
  };
  fill(byId("top-controls"),
    choice("Stream", options, state.streamKey, (streamKey) => update({ streamKey }), true),
    button("Local time", switchZone, { "aria-pressed": clock.local }));
  fill(byId("tiles"), incidentTile(), trafficTile(), detectorTile(), timeTile());
}

function show() {
  if (!state.overview) return;
  for (const part of [showHeading, showIncidentList, showIncident, showTraffic, showScores, showModel]) part();
}

/** Fetches what the reader's choices need and the page does not hold yet. An answer that has been overtaken is dropped. */
async function load() {
  if (!selectedIncident()) state.incidentId = listedIncidents()[0]?.id ?? state.incidentId;
  const incident = selectedIncident();
  const { streams } = state.overview;
  const stream = streams.find(({ key }) => key === state.streamKey) ?? streamOf(incident) ?? streams[0];
  state.streamKey = stream?.key;
  const version = incident && `${incident.id}/${incident.sequence}`;
  const current = stream?.key === state.stream?.key && stream?.end === state.stream?.end;
  const [charts, details] = await Promise.all([
    current ? state.stream : stream && source.stream(stream.key),
    version === state.detailsOf ? state.details : incident && source.incident(incident.id),
  ]);
  if (stream?.key === state.streamKey) {
    if (charts?.key !== state.stream?.key) state.zoom = null;
    state.stream = charts;
  }
  if (incident?.id === state.incidentId) Object.assign(state, { details, detailsOf: version });
}

function showConnection(overview) {
  if (!source.live) return;
  const trouble = overview ? overview.trouble : "Connection lost";
  byId("connection").className = `pill ${trouble ? "critical" : "good"}`;
  fill(byId("connection"), trouble || "Live");
}

async function update(choices = {}) {
  Object.assign(state, choices);
  if (!state.overview) return;
  await load().catch(() => showConnection(null));
  show();
}

async function refresh() {
  const overview = await source.overview().catch(() => null);
  showConnection(overview);
  if (overview && JSON.stringify(overview) !== JSON.stringify(state.overview)) await update({ overview });
}

async function keepCurrent() {
  try {
    await refresh();
  } finally {
    if (source.live) setTimeout(keepCurrent, REFRESH_MS);
  }
}

const linkedIncident = () => [...new URLSearchParams(location.hash.slice(1)).keys()][0] ?? null;

state.incidentId = linkedIncident();
addEventListener("hashchange", () => selectIncident(linkedIncident()));
byId("search").addEventListener("input", () => update({ listed: LIST_STEP }));
byId("with-info").addEventListener("change", () => update());
byId("incident-list").addEventListener("keydown", moveThroughList);
startTheme(show);
keepCurrent();
