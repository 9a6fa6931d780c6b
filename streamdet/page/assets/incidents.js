// The list of incidents, and the selected one in full.

const LIST_STEP = 100;

/** An open incident lasts to the end of what is known. */
function spanOf(incident) {
  const end = incident.open && incident.stream === state.stream?.name ? state.stream.end : 0;
  return [Date.parse(incident.started), Math.max(Date.parse(incident.time), end)];
}

/** Those that pass the filters: open ones first, then the newest. */
function listedIncidents() {
  const terms = byId("search").value.toLowerCase().split(/\s+/);
  const withInfo = byId("with-info").checked;
  const text = ({ kind, subject, summary, stream, severity, id }) => [kind, words(kind), subject.value, summary, stream, severity, id].join(" ").toLowerCase();
  return state.overview.incidents
    .filter((incident) => (withInfo || incident.severity !== "info") && terms.every((term) => !term || text(incident).includes(term)))
    .sort((a, b) => b.open - a.open || Date.parse(b.started) - Date.parse(a.started));
}

const selectedIncident = () => state.overview.incidents.find(({ id }) => id === state.incidentId);

async function selectIncident(id) {
  history.replaceState(null, "", `#${encodeURIComponent(id)}`);
  state.incidentId = id;
  await update({ streamKey: streamOf(selectedIncident())?.key ?? state.streamKey });
  byId("incident").scrollTop = 0;
}

function statusText(incident) {
  const [from, to] = spanOf(incident);
  if (!incident.open) return `lasted ${duration(to - from)}`;
  return source.live ? `open for ${duration(to - from)}` : "open at the end";
}

function incidentRow(incident, severalStreams) {
  const onclick = async () => {
    await selectIncident(incident.id);
    if (byId("incident").offsetTop > byId("incident-list").offsetTop) byId("incident").focus(); // stacked, as on a phone
  };
  const when = [dateAndTime(Date.parse(incident.started)), statusText(incident), severalStreams && incident.stream];
  return el("button", { type: "button", class: "row", "data-key": incident.id, "aria-current": incident.id === state.incidentId, onclick },
    el("span", { class: "line" },
      el("span", {}, el("b", {}, words(incident.kind)), " ", el("span", { class: "mono" }, incident.subject.value)),
      incident.open && pill("open", incident.severity),
      pill(incident.severity, incident.severity)),
    el("span", { class: "line muted" }, el("span", {}, when.filter(present).join(" · "))));
}

function noIncidentsReason(infos) {
  if (byId("search").value) return "No incident matches the filter.";
  if (infos) return `No warnings. ${counted(infos, "minor incident")} can be shown with “Include info”.`;
  if (state.stream && state.stream.warmFrom === null) return "No incidents: the detector is still learning what is normal.";
  return source.live ? "No incidents so far." : "No incidents were found.";
}

function showIncidentList() {
  const { incidents, forgotten } = state.overview;
  const infos = incidents.filter(({ severity }) => severity === "info").length;
  const severalStreams = streamNames().size > 1;
  const listed = listedIncidents();
  const rest = listed.length - state.listed;
  byId("info-count").textContent = `Include info (${figure(infos)})`;
  fill(byId("incident-list"),
    listed.slice(0, state.listed).map((incident) => incidentRow(incident, severalStreams)),
    !listed.length && empty(noIncidentsReason(infos)),
    rest > 0 && button(`Show more (${figure(rest)} left)`, () => update({ listed: state.listed + LIST_STEP }), { class: "more", "data-key": "more" }),
    forgotten > 0 && el("p", { class: "caption" }, `${counted(forgotten, "older incident")} no longer fit this page.`));
}

function zoomToIncident() {
  const incident = selectedIncident();
  const [from, to] = spanOf(incident);
  const { start, end, slice, measures } = state.stream;
  const margin = Math.max(12 * slice, (to - from) / 2);
  const counter = measures.find(({ name }) => name === `counter:${incident.subject.value}`);
  update({ zoom: [Math.max(start, from - margin), Math.min(end, to + margin)], measure: counter?.name ?? state.measure });
  byId("traffic").scrollIntoView({ block: "center" });
}

function messageList(messages) {
  return el("ol", { class: "messages" }, messages.map(({ time, status, severity, score, summary }) => el("li", {},
    el("span", { class: "muted" }, dateAndTime(Date.parse(time))),
    pill(status, status === "resolved" ? "good" : severity),
    el("span", { class: "muted" }, `${severity}, score ${figure(score)}`),
    el("p", {}, summary))));
}

function furtherEvidence(parts) {
  const ontoggle = ({ target }) => (state.further = target.open);
  return parts.length > 0 && el("details", { ontoggle, open: state.further ? "" : undefined },
    el("summary", { "data-key": "further" }, "More evidence"), el("div", { class: "evidence" }, parts));
}

function showIncident() {
  const [incident, details] = [selectedIncident(), state.details];
  if (!incident || !details) return fill(byId("incident"));
  const charted = incident.stream === state.stream?.name && spanOf(incident)[1] > state.stream.start;
  const { leading, further } = evidenceParts(details.evidence);
  const about = [
    `Started ${dateAndTime(Date.parse(incident.started))} ${zoneName()}`, statusText(incident),
    `highest score ${figure(incident.score)}`, `stream ${incident.stream}`, `id ${incident.id}`,
  ];
  fill(byId("incident"),
    el("header", {},
      el("div", { class: "controls" },
        el("h3", {}, `${words(incident.kind)}: ${incident.subject.value}`),
        pill(incident.severity, incident.severity),
        charted && button("Show in the charts", zoomToIncident, { class: "push" }),
        button("Back to the list", () => byId("incident-list").querySelector("[aria-current=true]")?.focus(), { class: "back" })),
      el("p", { class: "summary" }, incident.summary),
      el("p", { class: "caption" }, about.join(" · "))),
    el("div", { class: "evidence" }, leading),
    furtherEvidence(further),
    part("History", messageList(details.messages)));
}

function moveThroughList(event) {
  const row = event.target.closest(".row");
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (!next?.matches(".row")) return;
  event.preventDefault();
  next.focus();
  selectIncident(next.dataset.key);
}
