// The present model of a view: its spectrum, and how its components matched earlier ones.

function showModel() {
  const fits = state.stream?.fits.filter((fit) => fit.spectrum.length) ?? [];
  const fit = fits.find(({ view }) => view === state.view) ?? fits.find(({ matching }) => matching.time.length) ?? fits[0];
  fill(byId("model-controls"), choice("View", fits.map(({ view }) => [view, words(view)]), fit?.view, (view) => update({ view })));
  if (!fit) {
    for (const id of ["spectrum", "matching"]) drawNothing(id, "No model has been fitted yet.");
    for (const id of ["spectrum-caption", "components"]) fill(byId(id));
    return;
  }
  showSpectrum(fit);
  showMatching(fit.matching);
  const rows = fit.labels.slice(0, fit.rank).map((text, index) => [index + 1, percent(fit.spectrum[index] ?? 0), text]);
  fill(byId("components"), rows.length > 0 && table([["Component", "number"], ["Variance", "number"], ["Consists of", "prose"]], rows));
}

function showSpectrum({ view, spectrum, rank, labels }) {
  const describe = (share, index) => `${percent(share)}<br>${label(labels[index] ?? "")}`;
  draw("spectrum", [spectrumBars(spectrum, rank, describe)], {
    xaxis: titled("Component", wholeNumbers(spectrum.length)),
    yaxis: titled("Share of variance", { tickformat: ".0%" }),
  });
  const explained = spectrum.slice(0, rank).reduce((sum, share) => sum + share, 0);
  fill(byId("spectrum-caption"), `The ${view} view keeps ${counted(rank, "component")}, with ${percent(explained)} of the variance.`);
}

function showMatching(matching) {
  const times = timesOf(matching);
  if (!times.length) return drawNothing("matching", "This view has not compared its components with earlier ones.");
  const components = [...Array(Math.max(...matching.drift.map((drift) => drift.length))).keys()];
  const cells = (value) => components.map((component) => times.map((_, index) => value(index, component)));
  const describe = (index, component) => {
    const [angle, match] = [matching.drift[index][component], matching.pairing[index][component]];
    const verdict = match < 0 ? "new" : `${figure(angle)}° from earlier component ${(match ?? component) + 1}`;
    return `${dateAndTime(times[index])}<br>Component ${component + 1}: ${verdict}<br>${label(matching.labels[index][component] ?? "")}`;
  };
  const unmatched = cells((index, component) => [index, component]).flat().filter(([index, component]) => matching.pairing[index][component] < 0);
  draw("matching", [
    {
      type: "heatmap",
      x: [...times, times.at(-1) + state.stream.slice].map(wallTime),
      y: ordinals(components),
      z: cells((index, component) => matching.drift[index][component] ?? null),
      zmin: 0, zmax: 90, hoverongaps: false, ygap: 2,
      colorscale: [[0, colour("selected")], [0.5, colour("accent")], [1, colour("critical")]],
      showscale: false,
      ...hover(cells(describe)),
    },
    {
      x: unmatched.map(([index]) => middle(times[index])),
      y: unmatched.map(([, component]) => component + 1),
      mode: "markers", marker: { symbol: "x-thin", size: 6, line: { width: 1.4, color: colour("text") } }, hoverinfo: "skip",
    },
  ], {
    xaxis: timeAxis(),
    yaxis: titled("Component", { range: [components.length + 0.5, 0.5], dtick: 1, showgrid: false, zeroline: false }),
    showlegend: false,
  }, TIME_EVENTS);
}
