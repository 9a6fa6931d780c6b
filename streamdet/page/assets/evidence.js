// Evidence is free-form JSON. A few keys have a place of their own; any other is laid out by its shape.

const RATE_KEYS = ["observed", "peak", "expected"];
const LEADING_KEYS = ["top_peers", "top_ports", "top_hosts", "capture_filter", "examples"];
const HEADINGS = new Map([
  ["src_addr", "Source"], ["dst_addr", "Destination"], ["src_port", "Port"], ["dst_port", "Port"],
  ["examples", "Example records"], ["region_toml", "To mark this region in the rules file"],
]);
const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isScalar = (value) => typeof value !== "object" || value === null;
const isCode = (key, value) => typeof value === "string" && (key.endsWith("filter") || value.includes("\n"));
const isBrief = (key, value) => !isCode(key, value) && [value].flat().every(isScalar);
const isEmpty = (value) => value === null || value === "" || (!isScalar(value) && !Object.keys(value).length);
// Keys may be names from the data, such as counters, and those are shown as they are.
const heading = (key) => HEADINGS.get(key) ?? UNITS.get(key) ?? (/^[a-z_]+$/.test(key) ? words(key) : key);

function scalar(key, value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "string") return TIMESTAMP.test(value) && Date.parse(value) ? dateAndTime(Date.parse(value)) : value;
  if (UNITS.has(key)) return withPrefix(value, UNITS.get(key));
  if (/(^|_)share(_|$)/.test(key)) return value < 0.001 ? "< 0.1%" : percent(value);
  return /(^|_)port$/.test(key) ? String(value) : figure(value);
}

function codeBlock(text) {
  const code = el("pre", {}, text.trimEnd());
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code); // all that can be done where the browser withholds the clipboard
    await navigator.clipboard?.writeText(text).then(() => (target.textContent = "Copied"), () => {});
  };
  return el("div", { class: "code" }, code, button("Copy", copy));
}

const facts = (entries) =>
  el("dl", { class: "facts" }, entries.flatMap(([key, value]) => [el("dt", {}, heading(key)), el("dd", {}, anyValue(key, value))]));

function recordTable(records) {
  const cell = (record, key) => (Object.hasOwn(record, key) ? record[key] : null);
  const keys = [...new Set(records.flatMap(Object.keys))].filter((key) => !records.every((record) => isEmpty(cell(record, key))));
  const kind = (key) => {
    const values = records.map((record) => cell(record, key));
    if (values.some((value) => typeof value === "number")) return "number";
    return values.some((value) => !isScalar(value) || value?.length > 45) ? "prose" : undefined;
  };
  return table(keys.map((key) => [heading(key), kind(key)]), records.map((record) => keys.map((key) => anyValue(key, cell(record, key)))));
}

function anyValue(key, value) {
  if (isCode(key, value)) return codeBlock(value);
  if (isScalar(value)) return scalar(key, value);
  if (isRecord(value)) return facts(Object.entries(value).filter(([, item]) => !isEmpty(item)));
  if (value.length && value.every(isRecord)) return recordTable(value);
  if (value.every(isScalar)) return value.map((item) => scalar(key, item)).join(", ");
  return el("div", {}, value.map((item) => el("div", {}, anyValue(key, item))));
}

function change(observed, expected) {
  if (typeof observed !== "number" || typeof expected !== "number") return "–";
  if (expected <= 0) return observed > 0 ? el("strong", {}, "new") : "–";
  const ratio = observed / expected;
  if (ratio >= 2) return el("strong", {}, `× ${figure(Number(ratio.toPrecision(2)))}`);
  return el(ratio <= 0.5 ? "strong" : "span", {}, `${ratio < 1 ? "−" : "+"}${percent(Math.abs(ratio - 1))}`);
}

function rateTable(evidence, keys) {
  const compared = keys.includes("expected");
  const measures = Object.keys(evidence.observed);
  const named = !measures.every((measure) => UNITS.has(measure)); // a unit says what is measured
  const columns = [named && ["Measure"], ...keys.map((key) => [words(key), "number"]), compared && ["Change", "number"]];
  const rows = measures.map((measure) => [
    named && heading(measure),
    ...keys.map((key) => anyValue(measure, evidence[key][measure] ?? null)),
    compared && change(evidence.observed[measure], evidence.expected[measure]),
  ].filter(present));
  return part(compared ? "Observed against expected" : "Observed", table(columns.filter(present), rows));
}

function isWide(key, value) {
  if (isCode(key, value)) return true;
  if (isRecord(value)) return !Object.entries(value).every(([name, item]) => isBrief(name, item));
  return value.some((item) => !isScalar(item) && (Object.keys(item).length > 4 || !Object.values(item).every(isScalar)));
}

const part = (title, content, wide) => el("section", { class: wide ? "wide" : undefined }, el("h4", {}, title), content);

/** The sections that an operator acts on, and the further ones that tell what the models saw. */
function evidenceParts(evidence) {
  const rateKeys = isRecord(evidence.observed) ? RATE_KEYS.filter((key) => isRecord(evidence[key])) : [];
  const entries = Object.entries(evidence)
    .filter(([key, value]) => !rateKeys.includes(key) && !isEmpty(value))
    .filter(([key]) => !Object.hasOwn(evidence, `${key}_toml`)); // the same thing twice
  const brief = entries.filter((entry) => isBrief(...entry));
  const long = entries.filter((entry) => !brief.includes(entry));
  const known = LEADING_KEYS.flatMap((name) => long.filter(([key]) => key === name));
  const leading = known.length ? known : long.filter(([key, value]) => !isCode(key, value));
  const section = ([key, value]) => part(heading(key), anyValue(key, value), isWide(key, value));
  return {
    leading: [rateKeys.length > 0 && rateTable(evidence, rateKeys), brief.length > 0 && part("Findings", facts(brief)), ...leading.map(section)],
    further: long.filter((entry) => !leading.includes(entry)).map(section),
  };
}
