// The report of `streamdet analyze`.

const METHODS = { pca: "PCA", kpca: "Kernel PCA", kmeans: "k-means" };
const GROUP_COLOURS = ["#3b82f6", "#f59e0b", "#10b981", "#a855f7", "#06b6d4", "#ec4899", "#84a30d", "#b45309"];
const PLANES = [["x–y", [0, 1]], ["x–z", [0, 2]], ["y–z", [1, 2]]];

const analysis = embedded;
const { sample } = analysis;
const hasWebGl = Boolean(document.createElement("canvas").getContext("webgl"));
const chosen = { factor: 0, plane: hasWebGl ? null : PLANES[0][1] };

const topRows = new Set(analysis.top.map(({ row }) => row));
const points = sample.rows.map((row, index) => ({
  row: row + 1,
  score: sample.scores[index],
  place: sample.projection[index],
  group: sample.groups?.[index],
  top: topRows.has(row),
  name: `Row ${figure(row + 1)}${sample.ids ? `: ${label(sample.ids[index])}` : ""}`,
}));
const describePoint = ({ name, score, group }) => `${name}<br>Score ${figure(score)}${group === undefined ? "" : `<br>${label(group)}`}`;
const pluck = (items, field) => items.map((item) => item[field]);

function choose(choices) {
  Object.assign(chosen, choices);
  show();
}

function showHeading() {
  const { rows, columns, spectrum, choice_of_k: clusters, threshold } = analysis;
  const used = columns.filter(({ role }) => role === "number" || role === "category").length;
  document.title = `streamdet: ${analysis.table}`;
  fill(byId("title"), analysis.table);
  fill(byId("tiles"),
    tile("Rows", figure(rows), `${figure(used)} of ${counted(columns.length, "column")} used`),
    tile("Method", METHODS[analysis.method], `fitted on ${counted(analysis.training_rows, "row")} of ${analysis.training_table ?? "the same table"}`),
    spectrum && tile("Rank", figure(spectrum.rank), `relative error ${percent(spectrum.errors[spectrum.rank - 1])}`),
    clusters && tile("Clusters", figure(clusters.k), clusters.criterion === "given" ? "as given" : `chosen by ${clusters.criterion}`),
    threshold === null
      ? tile("Highest score", figure(analysis.top[0]?.score), analysis.top.length ? `in row ${figure(analysis.top[0].row + 1)}` : "")
      : tile("Over the threshold", counted(analysis.over_threshold, "row"), `score above ${figure(threshold)}`, "warning"));
}

function showScores() {
  const dots = (items, name, marker) =>
    ({ x: pluck(items, "row"), y: pluck(items, "score"), name, mode: "markers", marker, ...hover(items.map(describePoint)) });
  const traces = [
    dots(points.filter(({ top }) => !top), "Rows", { color: colour("accent"), size: 4, opacity: 0.6 }),
    dots(points.filter(({ top }) => top), "Strangest", { color: colour("critical"), size: 8, symbol: "diamond" }),
  ];
  if (analysis.threshold !== null) {
    const line = { color: colour("text"), width: 1.2, dash: "3px,3px" };
    traces.push({ x: [1, analysis.rows], y: [analysis.threshold, analysis.threshold], name: "Threshold", mode: "lines", line });
  }
  draw("scores", traces, { xaxis: titled("Row", { showgrid: false }), yaxis: titled("Score", { rangemode: "tozero" }) });
  fill(byId("scores-caption"), "Larger is stranger. Rows count from 1, without the header.",
    points.length < analysis.rows && ` The charts show ${figure(points.length)} rows: evenly spaced ones, and the strangest.`);
}

function showTopRows() {
  const optional = ["id", "label"].filter((field) => analysis.top.some((row) => row[field] !== null));
  const columns = [["Row", "number"], ...optional.map((field) => [words(field)]), ["Score", "number"], ["Why", "prose"]];
  const rows = analysis.top.map((top) =>
    [figure(top.row + 1), ...optional.map((field) => top[field]), figure(top.score), top.reasons.map((reason) => el("div", {}, reason))]);
  fill(byId("top-heading"), `Strangest rows (${figure(rows.length)})`);
  fill(byId("top"), rows.length ? table(columns, rows) : empty("No row is over the threshold."));
}

function showSpectrum({ singular_values: values, errors, knee, rank }) {
  const error = {
    x: ordinals(errors), y: errors, name: "Relative error at this rank", mode: "lines", line: { color: colour("warning"), width: 2 },
    ...hover(errors.map((value, index) => `Rank ${index + 1}: error ${percent(value)}`)),
  };
  const bars = { ...spectrumBars(values, rank, figure), name: "Singular value, relative", showlegend: true };
  draw("spectrum", [bars, error], { xaxis: titled("Component", wholeNumbers(values.length)), yaxis: axis({ rangemode: "tozero" }) });
  fill(byId("spectrum-caption"), `The knee is at ${knee}. The ${counted(rank, "component")} in colour describe what is normal.`);
}

function showChoiceOfK({ trials, k, criterion }) {
  const curve = (field, name, tone, yaxis) => ({
    x: pluck(trials, "k"), y: pluck(trials, field), name, yaxis, mode: "lines+markers", line: { color: colour(tone) },
    ...hover(trials.map((trial) => `k = ${trial.k}<br>${name}: ${figure(trial[field])}`)),
  });
  const labelled = trials.some((trial) => trial.label_entropy !== null);
  const traces = [curve("mean_distance", "Mean distance", "accent", "y"), labelled && curve("label_entropy", "Label entropy", "warning", "y2")];
  draw("k", traces.filter(present), {
    xaxis: titled("k"),
    yaxis: titled("Mean distance to the centre", { rangemode: "tozero" }),
    yaxis2: titled("Label entropy (nats)", { overlaying: "y", side: "right", showgrid: false, rangemode: "tozero", tickmode: "auto" }),
    shapes: [{ type: "line", x0: k, x1: k, yref: "paper", y0: 0, y1: 1, line: { color: colour("text"), width: 1.2, dash: "3px,3px" } }],
  });
  fill(byId("k-caption"), `The dashed line is k = ${k}, ${criterion === "given" ? "as given" : `chosen by ${criterion}`}.`);
}

/** [name, points, marker] for the largest groups, then the rest, then the strangest rows. */
function projectionGroups() {
  const groups = Map.groupBy(points.filter(({ top }) => !top), ({ group }) => group);
  const bySize = [...groups].sort((a, b) => b[1].length - a[1].length);
  const size = chosen.plane ? 5 : 2.5;
  return [
    ...bySize.slice(0, GROUP_COLOURS.length).map(([name, members], index) => [label(name ?? "Rows", 24), members, { color: GROUP_COLOURS[index], size }]),
    ["Others", bySize.slice(GROUP_COLOURS.length).flatMap(([, members]) => members), { color: colour("muted"), size }],
    ["Strangest", points.filter(({ top }) => top), { color: colour("critical"), size: size * 1.6, symbol: "diamond" }],
  ].filter(([, members]) => members.length);
}

function showProjection() {
  const views = [...(hasWebGl ? [[null, "3-D"]] : []), ...PLANES.map(([name, plane]) => [plane, name])];
  fill(byId("projection-controls"), choice("Direction of view", views, chosen.plane, (plane) => choose({ plane })));
  const traces = projectionGroups().map(([name, members, marker]) => {
    const [x, y, z] = (chosen.plane ?? [0, 1, 2]).map((direction) => members.map(({ place }) => place[direction]));
    return { type: z ? "scatter3d" : "scatter", x, y, z, name, mode: "markers", marker, ...hover(members.map(describePoint)) };
  });
  const side = { gridcolor: colour("line"), zerolinecolor: colour("line"), showticklabels: false, showspikes: false };
  const scene = { xaxis: side, yaxis: side, zaxis: side, aspectmode: "cube", dragmode: "turntable", camera: { eye: { x: 1.4, y: 1.4, z: 0.7 }, center: { x: 0, y: 0, z: -0.15 } } };
  const axes = chosen.plane ? { xaxis: axis(), yaxis: axis() } : { scene, uirevision: "kept" };
  draw("projection", traces, { legend: { ...LEGEND, itemsizing: "constant" }, ...axes });
  fill(byId("projection-caption"), "The rows along three random orthogonal directions, which roughly keep distances.", !chosen.plane && " Drag to turn.");
}

function showFactor() {
  const options = analysis.factors.map(({ share }, index) => [index, `Component ${index + 1} (${percent(share)})`]);
  fill(byId("factor-controls"), choice("Component", options, chosen.factor, (factor) => choose({ factor }), true));
  const { loadings, pattern } = analysis.factors[chosen.factor];
  const weights = loadings.map(([, weight]) => weight);
  if (loadings.length) {
    draw("loadings", [{
      type: "bar", orientation: "h", x: weights, y: ordinals(weights),
      marker: { color: weights.map((weight) => colour(weight < 0 ? "warning" : "accent")) },
      ...hover(loadings.map(([name, weight]) => `${label(name)}: ${figure(weight)}`)),
    }], {
      xaxis: titled("Weight"),
      yaxis: axis({ tickvals: ordinals(weights), ticktext: loadings.map(([name]) => label(name, 24)), autorange: "reversed", showgrid: false, ticklabelstandoff: 6 }),
    });
  } else {
    drawNothing("loadings", "This component is no weighted sum of columns.");
  }
  draw("pattern", [{
    x: pluck(points, "row"), y: pattern, mode: "lines", line: { color: colour("accent"), width: 1.2 },
    ...hover(points.map(({ name }, index) => `${name}<br>${figure(pattern[index])}`)),
  }], { xaxis: titled("Row", { showgrid: false }), yaxis: axis() });
}

function showColumns() {
  const alike = Map.groupBy(analysis.columns, ({ role, detail }) => (detail ? `${role}: ${detail}` : role));
  const rows = [...alike].map(([reading, columns]) => [reading, figure(columns.length), pluck(columns, "name").join(", ")]);
  fill(byId("columns"),
    el("ul", {}, analysis.notes.map((note) => el("li", {}, note))),
    table([["Read as"], ["Count", "number"], ["Columns", "prose"]], rows));
}

function show() {
  for (const part of [showHeading, showScores, showTopRows, showProjection, showColumns]) part();
  if (analysis.spectrum) showSpectrum(analysis.spectrum);
  if (analysis.choice_of_k) showChoiceOfK(analysis.choice_of_k);
  if (analysis.factors.length) showFactor();
}

byId("spectrum-card").hidden = !analysis.spectrum;
byId("k-card").hidden = !analysis.choice_of_k;
byId("factors-card").hidden = !analysis.factors.length;
startTheme(show);
