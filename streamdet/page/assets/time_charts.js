// Traffic and scores over time. All time charts show the same span.

const MARKERS = { critical: "diamond", warning: "triangle-down", info: "circle" };
const SPANS = [[3600e3, "1 h"], [86400e3, "1 d"], [7 * 86400e3, "7 d"]];
const SCORE_TICKS = [0, 1, 3, 10, 30, 100, 300, 1000];

function shownSpan() {
  const { start, end } = state.stream;
  return state.zoom ?? [Math.max(start, end - state.last), end];
}

const timeAxis = () =>
  axis({ type: "date", range: shownSpan().map(wallTime), fixedrange: false, showgrid: false, showline: true, automargin: "height" });

const TIME_EVENTS = {
  plotly_relayout: (change) => {
    if (change["xaxis.range[0]"]) update({ zoom: [0, 1].map((end) => fromWallTime(change[`xaxis.range[${end}]`])) });
  },
  plotly_doubleclick: () => update({ zoom: null }),
  plotly_click: ({ points }) => points[0].customdata && selectIncident(points[0].customdata),
};

/** The points in view and one more on each side, with a break wherever the feed was silent. */
function pointsInView(series) {
  const [from, to] = shownSpan();
  const times = timesOf(series);
  const gaps = state.stream.gaps.map(([start]) => start).reverse();
  const points = [];
  times.forEach((time, index) => {
    if (times[index + 1] < from || times[index - 1] > to) return;
    while (gaps.at(-1) < time) points.push({ time: gaps.pop(), value: null, reference: null });
    points.push({ time, value: series.value[index], reference: series.reference[index] });
  });
  return points;
}

/** A slice is drawn at its middle, so that it lies within the incident that it belongs to. */
const middle = (time) => wallTime(time + state.stream.slice / 2);

function lines(points, names, describe, place = (value) => value) {
  const x = points.map((point) => middle(point.time));
  const y = (field) => points.map((point) => (point[field] === null ? null : place(point[field])));
  const texts = points.map(({ time, value, reference }) =>
    `${dateAndTime(time)}<br>${names[0]}: ${describe(value)}<br>${names[1]}: ${describe(reference)}`);
  return [
    { x, y: y("value"), name: names[0], mode: points.length < 3 ? "lines+markers" : "lines", line: { color: colour("accent"), width: 1.6 }, ...hover(texts) },
    { x, y: y("reference"), name: names[1], mode: "lines", line: { color: colour("text"), width: 1.2, dash: "3px,3px" }, opacity: 0.7, hoverinfo: "skip" },
  ];
}

function joined(spans) {
  const result = [];
  for (const [from, to] of spans.toSorted((a, b) => a[0] - b[0])) {
    if (from <= result.at(-1)?.[1]) result.at(-1)[1] = Math.max(to, result.at(-1)[1]);
    else result.push([from, to]);
  }
  return result;
}

/** One trace for any number of spans: thousands of separate shapes would be slow. */
function bands(overlapping, fillcolor, name) {
  const spans = joined(overlapping);
  return {
    x: spans.flatMap(([from, to]) => [...[from, from, to, to, from].map(wallTime), null]),
    y: spans.flatMap(() => [0, 1, 1, 0, 0, null]),
    mode: "none", fill: "toself", fillcolor, hoverinfo: "skip", name, showlegend: Boolean(name),
  };
}

function incidentMarks() {
  const { name, start, end, warmFrom, gaps } = state.stream;
  const [from, to] = shownSpan();
  const inView = ([first, last]) => first <= to && last > from;
  const incidents = listedIncidents().filter((incident) => incident.stream === name && inView(spanOf(incident)));
  const traces = [
    bands([[start, warmFrom ?? end]].filter(inView), faint("muted", 0.09), "Warm-up"),
    bands(gaps.filter(inView), faint("muted", 0.3), "No data"),
  ];
  for (const [severity, symbol] of Object.entries(MARKERS)) {
    const group = incidents.filter((incident) => incident.severity === severity);
    const selected = (incident) => incident.id === state.incidentId;
    traces.push(bands(group.map(spanOf), faint(severity, 0.08)), bands(group.filter(selected).map(spanOf), faint(severity, 0.12)), {
      x: group.map((incident) => middle(Math.max(spanOf(incident)[0], from))),
      y: group.map(() => 0.96),
      customdata: group.map((incident) => incident.id),
      name: words(severity), mode: "markers", cliponaxis: false,
      marker: { symbol, color: colour(severity), size: group.map((incident) => (selected(incident) ? 13 : 9)), opacity: 1, line: { width: 0 } },
      ...hover(group.map((incident) => `${label(words(incident.kind))}: ${label(incident.subject.value)}`)),
    });
  }
  return traces.filter((trace) => trace.x.length);
}

/** The marks take the first y axis so that the lines, on the second, are drawn over them. */
function drawOverTime(id, traces, yaxis) {
  const marks = incidentMarks();
  draw(id, [...traces.map((trace) => ({ ...trace, yaxis: "y2" })), ...marks, { x: [], y: [], showlegend: false }], {
    xaxis: timeAxis(),
    yaxis: axis({ range: [0, 1], visible: false }),
    yaxis2: axis({ overlaying: "y", tickmode: "auto", ticklabelstandoff: 4, ...yaxis }),
    hovermode: "closest",
    hoverdistance: 40,
    showlegend: !narrowScreen.matches,
  }, TIME_EVENTS);
}

/** Leaves room at the top for the incidents' markers. */
function valueRange(points, logarithmic) {
  const values = points.flatMap((point) => [point.value, point.reference]).filter((value) => value !== null);
  if (!logarithmic) return [Math.min(0, ...values), Math.max(0, ...values) * 1.14 || 1];
  const exponents = values.map(Math.log10).filter(Number.isFinite);
  const [low, high] = exponents.length ? [Math.min(...exponents), Math.max(...exponents)] : [0, 1];
  return [low - 0.05, high + 0.14 * (high - low) + 0.05];
}

const measureName = (name) => UNITS.get(name) ?? (name === "total" ? "All counters" : name.replace(/^counter:/, ""));
const shownMeasure = () => state.stream?.measures.find(({ name }) => name === state.measure) ?? state.stream?.measures[0];

function showTraffic() {
  const measure = shownMeasure();
  if (!measure) {
    fill(byId("traffic-controls"));
    fill(byId("traffic-caption"));
    return drawNothing("traffic", noChartsReason());
  }
  const { measures, start, end, slice } = state.stream;
  const spans = [...SPANS.filter(([span]) => span < end - start && span >= 10 * slice), [Infinity, "All"]];
  fill(byId("traffic-controls"),
    state.zoom && button("Reset zoom", () => update({ zoom: null })),
    choice("Measure", measures.map(({ name }) => [name, measureName(name)]), measure.name, (name) => update({ measure: name })),
    choice("Time span", spans, state.zoom ? null : state.last, (last) => update({ last, zoom: null })),
    button("Log scale", () => update({ logarithmic: !state.logarithmic }), { "aria-pressed": state.logarithmic }));
  fill(byId("traffic-caption"),
    `Slices of ${duration(slice)}, in ${zoneName()}. `,
    narrowScreen.matches && "The dashed line is what was expected. ",
    touchScreen ? "Tap a marker to open its incident." : "Drag to zoom; click a marker to open its incident.",
    measure.thinned && " Of older slices, the highs and lows are drawn.");

  const unit = UNITS.get(measure.name) ?? "";
  const points = pointsInView(measure);
  drawOverTime("traffic", lines(points, ["Observed", "Expected"], (value) => withPrefix(value, unit)), {
    type: state.logarithmic ? "log" : "linear",
    range: valueRange(points, state.logarithmic),
    tickformat: ".3~s",
    nticks: 6,
    title: { text: narrowScreen.matches ? "" : unit, standoff: 8 },
  });
}

function showScores() {
  if (!state.stream?.score.time.length) {
    fill(byId("tests"));
    return drawNothing("scores", state.stream ? "No scores yet: the detector is still learning what is normal." : noChartsReason());
  }
  const tests = new Map([
    ["All tests", state.stream.score],
    ...state.stream.tests.map((test) => [`${words(test.view)}: ${test.test.replaceAll("_", " ")}`, test]),
  ]);
  const chosen = tests.has(state.test) ? state.test : "All tests";
  const points = pointsInView(tests.get(chosen));
  const place = (score) => Math.asinh(Math.max(score, 0)); // a flood's score must not flatten the threshold
  drawOverTime("scores", lines(points, ["Score", "Threshold"], figure, place), {
    range: [0, place(valueRange(points, false)[1]) * 1.1],
    tickmode: "array",
    tickvals: SCORE_TICKS.map(place),
    ticktext: SCORE_TICKS.map(String),
    title: { text: label(chosen), standoff: 8 },
  });
  const columns = [["Test"], ["Latest", "number"], ["Highest", "number"], ["Threshold", "number"]];
  fill(byId("tests"), table(columns, [...tests].map(([name, series]) => testRow(name, series, name === chosen))));
}

function testRow(name, series, chosen) {
  const { value, reference } = series;
  const current = timesOf(series).at(-1) === timesOf(state.stream.score).at(-1); // not every test scores every slice
  const score = (index) => el(value[index] > reference[index] ? "strong" : "span", { class: "critical" }, value[index]?.toFixed(1) ?? "–");
  return [
    button(name, () => update({ test: name }), { class: "plain", "aria-pressed": chosen }),
    current ? score(value.length - 1) : "–",
    score(value.indexOf(Math.max(...value))),
    reference.at(-1)?.toFixed(1) ?? "–",
  ];
}
