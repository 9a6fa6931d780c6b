// Numbers, times and names, as an operator reads them.

const UNITS = new Map([
  ["bits_per_second", "bit/s"],
  ["packets_per_second", "packet/s"],
  ["flows_per_second", "flows/s"],
]);
const ACRONYMS = /\b(syn|tcp|udp|icmp|dns|ntp|toml|pca|id)\b/g;
const PREFIXES = [["P", 1e15], ["T", 1e12], ["G", 1e9], ["M", 1e6], ["k", 1e3]];
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const clock = { local: false };

function figure(value) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return (size >= 100 ? WHOLE : THREE_DIGITS).format(value);
}

function withPrefix(value, unit = "") {
  if (value === null || value === undefined) return "–";
  const [prefix, size] = PREFIXES.find(([, size]) => Math.abs(value) >= size * 0.9995) ?? ["", 1];
  const number = figure(value / size);
  return (unit === "bit/s" ? `${number} ${prefix}${unit}` : `${number}${prefix} ${unit}`).trim();
}

const percent = (share) => `${share > 0 && share < 0.1 ? (100 * share).toFixed(1) : Math.round(100 * share)}%`;
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

/** `syn_flood` as `SYN flood`. */
function words(name) {
  const text = name.replaceAll("_", " ").replace(ACRONYMS, (word) => word.toUpperCase());
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function duration(milliseconds) {
  const seconds = Math.round(milliseconds / 100) / 10;
  if (seconds < 120 && seconds !== 60) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  const [large, small] = minutes < 2880
    ? [[Math.floor(minutes / 60), "h"], [minutes % 60, "min"]]
    : [[Math.floor(minutes / 1440), "d"], [Math.floor((minutes % 1440) / 60), "h"]];
  return [large, small].filter(([count]) => count).map((part) => part.join(" ")).join(" ");
}

/** `2025-03-17 09:00:00.000` in the chosen zone. The chart library knows no zones, so it is given the same. */
function wallTime(time) {
  const offset = clock.local ? new Date(time).getTimezoneOffset() * 60000 : 0;
  return new Date(time - offset).toISOString().replace("T", " ").replace("Z", "");
}

const fromWallTime = (text) => Date.parse(`${text.replace(" ", "T")}${"T00:00".slice(text.length - 10)}${clock.local ? "" : "Z"}`);
const dateAndTime = (time) => wallTime(time).slice(0, 19);
const zoneName = () => (clock.local ? "local time" : "UTC");
