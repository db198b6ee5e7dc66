// Numbers and times as people read them.
"use strict";

const MULTIPLES = new Map([
  ["ns", ["ns", "µs", "ms", "s"]],
  ["bytes", ["B", "kB", "MB", "GB", "TB"]],
]);
const PREFIXES = ["", "k", "M", "G", "T"];

/** The divisor and the unit in which a value of this size reads best. */
function multipleFor(size, unit) {
  const [amount] = unit.split("/");
  const names =
    MULTIPLES.get(amount)?.map((name) => name + unit.slice(amount.length)) ??
    PREFIXES.map((prefix) => `${prefix} ${unit}`.trim());
  let step = 0;
  while (Math.abs(size) / 1000 ** step >= 999.5 && step + 1 < names.length) step += 1;
  return [1000 ** step, names[step]];
}

function formatNumber(value, digits) {
  if (value === 0) return "0";
  return Math.abs(value) >= 10 ** digits - 0.5 ? value.toFixed(0) : value.toPrecision(digits);
}

function formatValue(value, unit, digits = 3) {
  if (value == null) return "";
  const [divisor, name] = multipleFor(value, unit);
  return `${formatNumber(value / divisor, digits)}\u00a0${name}`.trim();
}

function formatInterval(interval, unit, digits = 3) {
  if (interval?.[0] == null) return "";
  const [divisor, name] = multipleFor(interval[1], unit);
  const [low, high] = interval.map((end) => formatNumber(end / divisor, digits));
  return `${low}–${high}\u00a0${name}`.trim();
}

/** Evenly spaced ticks in one multiple, with just enough decimals to tell them apart. */
function formatTicks(ticks, unit) {
  const [divisor, name] = multipleFor(Math.max(...ticks.map(Math.abs)), unit);
  const exact = (decimals) =>
    ticks.every(
      (tick) =>
        Math.abs((tick / divisor).toFixed(decimals) * divisor - tick) <= Math.abs(tick) * 1e-9,
    );
  const decimals = [0, 1, 2, 3, 4, 5, 6, 7, 8].find(exact) ?? 9;
  // Other units can be long, and stand beside the chart.
  const suffix = MULTIPLES.has(unit) ? name : PREFIXES[Math.round(Math.log10(divisor) / 3)];
  return ticks.map((tick) => `${(tick / divisor).toFixed(decimals)} ${suffix}`.trim());
}

function formatPercent(percent) {
  const size = Math.abs(percent);
  if (size < 0.05) return "0.0%";
  return `${percent < 0 ? "−" : "+"}${size.toFixed(size < 99.95 ? 1 : 0)}%`;
}

function formatCount(count, noun) {
  const number = String(count).replace(/\B(?=(\d{3})+$)/g, ",");
  if (!noun) return number;
  return `${number} ${noun}${count === 1 || noun.endsWith("s") ? "" : "s"}`;
}

/** From seconds since 1970. Always UTC, so that two readers see the same night. */
function formatDay(seconds) {
  return seconds == null ? null : new Date(seconds * 1000).toISOString().slice(0, 10);
}

function formatTime(seconds) {
  if (seconds == null || seconds % 86400 === 0) return formatDay(seconds);
  return `${formatDay(seconds)} ${new Date(seconds * 1000).toISOString().slice(11, 16)} UTC`;
}

const DIRECTIONS = {
  "lower-is-better": "lower is better",
  "higher-is-better": "higher is better",
  neither: "not judged",
};

const CHECKS = {
  expected: "Outputs were compared with expected files that the workload names.",
  reference: "Outputs were compared with an independent reference.",
  "cross-engine": "Outputs were compared with another engine's.",
  self: "Outputs were compared only with the engine's own earlier answers.",
  none: "Outputs were not checked.",
};

function formatCheck(checked) {
  if (checked === "none") return "not checked";
  return checked === "self" ? "≈ self only" : `✓ ${checked}`;
}
