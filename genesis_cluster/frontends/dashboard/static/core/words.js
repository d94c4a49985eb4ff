// The catalogues, and numbers and times in the user's language.

import { h } from "./dom.js";

export const LANGUAGES = { en: "English", de: "Deutsch", fr: "Français", es: "Español" };

let catalogue = {};
let formats = new Map();

export const language = () => document.documentElement.lang;

export async function loadLanguage() {
  const liked = [localStorage.language, ...navigator.languages.map((tag) => tag.slice(0, 2)), "en"];
  const code = liked.find((each) => Object.hasOwn(LANGUAGES, each));
  catalogue = await (await fetch(`/static/locales/${code}.json`)).json();
  document.documentElement.lang = code;
  formats = new Map();
}

const filled = (text, values) =>
  text.replace(/\{(\w+)\}/g, (_, name) => (typeof values[name] === "number" ? number(values[name]) : values[name]));

export const t = (key, values = {}) => filled(catalogue[key] ?? key, values);

/** For a name that the node chose. One that the catalogue lacks is shown as it is. */
export const named = (group, name) => catalogue[`${group}.${name}`] ?? String(name).replaceAll("_", " ");

/** Backticks mark code, as they do in the node's own messages. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));

// The node's advice names the command line's options. These have a field in the form for a new goal.
const FIELDS = { repo: "goal.repo", test: "goal.test", base: "goal.base", head: "goal.head", target: "goal.targets", allow: "goal.allow" };
const OPTION = `--(${Object.keys(FIELDS).join("|")})(?![\\w=-])`;
const fieldOf = (option) => `the field “${t(FIELDS[option])}”`;
const REWORDINGS = [
  [/, (?:or [^,.]* with --patch|and --project)/g, () => ""],
  [new RegExp(`\\b(?:with|in) ${OPTION}`, "g"), (_, option) => `in ${fieldOf(option)}`],
  [new RegExp(`(?<=\\b(?:leave|start) |; )${OPTION}`, "g"), (_, option) => fieldOf(option)],
  [new RegExp(`(?<=: )${OPTION} (\\S+)`, "g"), (_, option, value) => `${value} in ${fieldOf(option)}`],
];
const reworded = (text) => REWORDINGS.reduce((words, [pattern, other]) => words.replace(pattern, other), text);

/** A message of the node's, with fields in place of options. A command in backticks stays as it is. */
export const said = (text) => withCode(text).map((part) => (typeof part === "string" ? reworded(part) : part));

export const rich = (key, values) => withCode(t(key, values));

function format(kind, options) {
  const key = kind + JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl[kind](language(), options));
  return formats.get(key);
}

export const number = (value, digits = 1, options = {}) =>
  format("NumberFormat", { maximumFractionDigits: digits, ...options }).format(value);
export const percent = (share) => number(share, 0, { style: "percent" });
export const seconds = (value) => number(value, 1, { style: "unit", unit: "second", unitDisplay: "narrow" });
export const gigabytes = (bytes) => number(bytes / 1e9, 1, { style: "unit", unit: "gigabyte" });
export const dollars = (value) => number(value, value < 1 ? 4 : 2, { style: "currency", currency: "USD" });

const UNITS = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3600, minute: 60 };
const dateOf = (moment) => new Date(typeof moment === "number" ? moment * 1000 : moment);

/** "5 minutes ago", from an RFC 3339 time or seconds since 1970. */
export function when(moment) {
  const date = dateOf(moment);
  const ahead = (date - Date.now()) / 1000;
  const [unit, length] = Object.entries(UNITS).find(([, each]) => Math.abs(ahead) >= each) ?? ["second", Infinity];
  const title = format("DateTimeFormat", { dateStyle: "medium", timeStyle: "medium" }).format(date);
  const words = format("RelativeTimeFormat", { numeric: "auto" }).format(Math.round(ahead / length), unit);
  return h("time", { title }, words);
}

export const clock = (moment) => format("DateTimeFormat", { timeStyle: "medium" }).format(dateOf(moment));
export const lastPart = (path) => path.split("/").findLast(Boolean) ?? path;
