// Where the data comes from: the file itself, or the server that sent the page.

async function fetchJson(path, query = {}) {
  const response = await fetch(`page/${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(15000) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

const source = embedded
  ? {
    live: false,
    overview: async () => embedded.overview,
    stream: async (key) => embedded.streams.find((stream) => stream.key === key),
    incident: async (id) => embedded.incidents[embedded.overview.incidents.findIndex((incident) => incident.id === id)],
  }
  : {
    live: true,
    overview: () => fetchJson("overview"),
    stream: (key) => fetchJson("stream", { key }),
    incident: (id) => fetchJson("incident", { id }),
  };

/** Times arrive as the step from each to the next. */
function timesOf(series) {
  let time = 0;
  return series.time.map((step) => (time += step));
}
