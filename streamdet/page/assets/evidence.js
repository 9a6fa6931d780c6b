// Evidence is free-form JSON. A few keys have a place of their own; any other is laid out by its shape.

const RATE_KEYS = ["observed", "peak", "expected"];
const LEADING_KEYS = ["top_peers", "top_ports", "top_hosts", "capture_filter"];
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
  if (/(^|_)share$/.test(key)) return percent(value);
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
  const keys = [...new Set(records.flatMap(Object.keys))];
  const cell = (record, key) => (Object.hasOwn(record, key) ? record[key] : null);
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
  if (value.every(isScalar)) return el("div", { class: "chips" }, value.map((item) => el("span", { class: "chip" }, scalar(key, item))));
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
  const columns = [[""], ...keys.map((key) => [words(key), "number"]), ["Change", "number"]];
  const rows = Object.keys(evidence.observed).map((measure) => [
    heading(measure.replace(/_per_second$/, "")),
    ...keys.map((key) => anyValue(measure, evidence[key][measure] ?? null)),
    change(evidence.observed[measure], evidence.expected[measure]),
  ]);
  return table(columns, rows);
}

function isWide(key, value) {
  if (isCode(key, value)) return true;
  if (isRecord(value)) return !Object.entries(value).every(([name, item]) => isBrief(name, item));
  return value.some((item) => !isScalar(item) && (Object.keys(item).length > 4 || !Object.values(item).every(isScalar)));
}

const part = (title, content, wide) => el("section", { class: wide ? "wide" : undefined }, el("h4", {}, title), content);

function evidenceParts(evidence) {
  const compared = isRecord(evidence.observed) && isRecord(evidence.expected);
  const rateKeys = compared ? RATE_KEYS.filter((key) => isRecord(evidence[key])) : [];
  const place = ([key]) => (LEADING_KEYS.includes(key) ? LEADING_KEYS.indexOf(key) : LEADING_KEYS.length);
  const entries = Object.entries(evidence)
    .filter(([key, value]) => !rateKeys.includes(key) && !isEmpty(value))
    .filter(([key]) => !Object.hasOwn(evidence, `${key}_toml`)) // the same thing twice
    .sort((a, b) => place(a) - place(b));
  const brief = entries.filter((entry) => isBrief(...entry));
  return [
    compared && part("Observed against expected", rateTable(evidence, rateKeys)),
    brief.length > 0 && part("Findings", facts(brief)),
    ...entries.filter((entry) => !brief.includes(entry)).map(([key, value]) => part(heading(key), anyValue(key, value), isWide(key, value))),
  ];
}
